import { attemptId } from "../core/digest.js";
import type { SourceTable, TableName } from "../core/table-name.js";
import { unknownTable } from "../plan/table-merger.js";
import type { Stage } from "../stage/stage.js";

export interface EpochOptions {
  /** By default every table. */
  table?: TableName;
  /** The source table that fills `table` from now on. */
  source?: SourceTable;
}

/** From here on, positions start afresh: what comes next ranks above all that is staged. Returns the tables concerned. */
export async function beginEpoch(stage: Stage, { table, source }: EpochOptions): Promise<TableName[]> {
  for (;;) {
    const base = await stage.newest();
    if (table && !base.heads[table]) throw unknownTable(table);
    const chosen = Object.entries(structuredClone(base.heads)).filter(
      ([name]) => table === undefined || name === table,
    );
    for (const [, head] of chosen) {
      for (const epoch of head.epochs) epoch.closed = true;
      head.source = source ?? head.source;
    }
    const heads = { ...base.heads, ...Object.fromEntries(chosen) };
    const manifest = {
      ...base,
      number: base.number + 1,
      id: attemptId(),
      parent: base.id,
      at: new Date().toISOString(),
      heads,
      entries: [],
      notes: [],
    };
    if (chosen.length === 0 || (await stage.commit(manifest, base))) return chosen.map(([name]) => name as TableName);
  }
}
