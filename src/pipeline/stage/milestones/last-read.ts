import type { Manifest, TableHead } from "../../../model/manifest.js";
import type { LastRead } from "../../../model/milestones.js";
import type { Progress } from "../../../model/source.js";
import type { TableName } from "../../../model/table-name.js";
import { isFilled, LOAD_SOURCE, type LoadState, loadNamed, loadSourceName, phaseOf } from "../load-state.js";
import type { RoutedChange } from "../routed-change.js";

/** Whether a stream's row may be newer than its position. SQL Server's snapshot reads each table at another moment. */
export function isReadAhead({ snapshot, initialSnapshot, migrated, ddl, sourcePosition }: RoutedChange): boolean {
  if (!snapshot || migrated || ddl) return false;
  return !initialSnapshot || initialSnapshot.mayBeFiltered || sourcePosition?.log.kind === "sqlserver";
}

/** Notes in the heads which tables a batch of an initial load, a repair or a sweep has read from their source. */
export function noteReads({ heads, entries, number }: Manifest, base: Manifest, source: string, now: Progress): void {
  if (!source.startsWith(LOAD_SOURCE)) return;
  const tables = entries.map(({ table }) => table);
  // The batch that ends a load or a comparison may have no rows, which also says something of the source.
  const states = [loadNamed(base, source), now.checkpoint as LoadState | undefined];
  const [before, after] = states.map((state) => state && phaseOf(state));
  const owner = source.slice(loadSourceName("" as TableName).length).split(" ")[0] as TableName;
  if (after && before !== after && !(before && isFilled(before))) tables.push(owner);
  const goesOn = (after && !isFilled(after)) || undefined;
  for (const table of tables) {
    const head: TableHead | undefined = heads[table];
    if (head) heads[table] = { ...head, read: { ...readNow(number), goesOn } };
  }
}

export function readNow(batch: number): LastRead {
  return { batch, time: Date.now() * 1000 };
}
