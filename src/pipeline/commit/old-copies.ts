import { shardOf } from "../../model/shards.js";
import { WIDER_TYPES } from "../../model/types/widening.js";
import { needsCopies, type OldCopy } from "../fold/copies.js";
import { NoReplayBase } from "../fold/replay.js";
import type { TypedChange } from "../schema/change-converter.js";
import { defaultsSince } from "../schema/defaults.js";
import { cellsOfContent, contentByShard, contentKey } from "../schema/keyless.js";
import { type Key, keyOf } from "../schema/keys.js";
import { type Cells, type SchemaColumn, storedColumns } from "../schema/schema.js";
import { shardOfRow } from "../schema/shard-column.js";
import { versionAt } from "./base-version.js";
import type { FoldJob } from "./fold-into-files.js";
import type { DonePoint } from "./kept-batches.js";
import { readOldRows, type TableVersion } from "./old-rows.js";

/** The copies that a keyless mirror had at its replay bases, of each content that `changes` may remove. */
export async function oldCopiesFor(changes: TypedChange[], job: FoldJob): Promise<Map<Key, OldCopy[]>> {
  const { last, fold, replay, draft } = job;
  const copies = new Map<Key, OldCopy[]>();
  const keysByBase = new Map<DonePoint, Key[]>();
  for (const { key } of changes.filter(needsCopies)) {
    const base = replay.baseOf(key) as DonePoint | undefined;
    if (!base || copies.has(key)) continue;
    copies.set(key, []);
    if (!keysByBase.get(base)?.push(key)) keysByBase.set(base, [key]);
  }

  const [contentOf, shardOfCells] = [contentByShard(draft.after), shardOfRow(draft.after)];
  // One look-up serves all shards, so it goes by the columns that none of them has dropped.
  const shards = [...new Set(changes.map(({ rank }) => shardOf(rank)))];
  const content = draft.after.columns.filter((column) => shards.every((shard) => contentOf(shard).includes(column)));
  for (const [base, keys] of keysByBase) {
    const at = versionAt(base, job);
    const isReplayed = base.through < (last?.state.through ?? 0);
    for (const cells of at ? await readCandidates(job, at, content, keys) : []) {
      const key = contentKey(cells, contentOf(shardOfCells(cells)));
      if (replay.baseOf(key) !== base) continue;
      const [id, position] = [fold.own(cells, "_cdc_change_id"), fold.own(cells, "_cdc_position") ?? undefined];
      if (id == null) throw new NoReplayBase();
      copies.get(key)?.push({ id, position, cells, isReplayed });
    }
  }
  return copies;
}

/** Reads the rows that have these contents, and maybe others: a column that was added, filled or respelled since cannot be asked for. */
async function readCandidates(
  { context, log, plan, draft }: FoldJob,
  at: TableVersion,
  content: SchemaColumn[],
  contents: Key[],
): Promise<Cells[]> {
  const stored = storedColumns(at.schema);
  const isAsItWas = (column: SchemaColumn): boolean => {
    const old = stored.find(({ id }) => id === column.id);
    return old !== undefined && WIDER_TYPES[old.type] !== column.type && defaultsSince(old, column).size === 0;
  };
  const asked = content.filter(isAsItWas);
  const keys = contents.map(cellsOfContent).map((cells) => keyOf(asked.map(({ id }) => cells[id] ?? null)));
  // A look-up needs some column, and these two operations have made every row.
  const operation = stored.filter(({ source, name }) => source === undefined && name.toLowerCase() === "_cdc_op");
  const [columns, wanted] = asked.length > 0 ? [asked, [...new Set(keys)]] : [operation, ["I", "U"]];
  const today = { ...draft.after, keys: columns.map(({ id }) => id) };
  const rows = await readOldRows(context, log, { plan: plan.number, at, today, keys: wanted });
  if (!rows) throw new NoReplayBase();
  return rows.map(([, cells]) => cells);
}
