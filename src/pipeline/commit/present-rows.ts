import { StagemergeError } from "../../model/errors.js";
import type { OldRow } from "../fold/net-rows.js";
import type { TypedChange } from "../schema/change-converter.js";
import type { Key } from "../schema/keys.js";
import type { FoldJob } from "./fold-into-files.js";
import { readOldRows } from "./old-rows.js";

/**
 * The live row that each of the keys has before `changes`, or undefined where it has none.
 * A key is left out if that cannot be known, since the table has had some of its changes already.
 */
export async function presentRows(
  { context, log, last, table, draft, fold, plan, fromNothing }: FoldJob,
  keys: Key[],
  changes: TypedChange[],
  oldRows: Map<Key, OldRow | undefined>,
): Promise<Map<Key, OldRow | undefined>> {
  const rows = new Map<Key, OldRow | undefined>(keys.map((key) => [key, undefined]));
  if (rows.size === 0 || !table || fromNothing) return rows;
  for (const { batch, key, from, operation } of changes) {
    if (batch > (last?.state.through ?? 0)) continue;
    if (operation === "truncate") rows.clear();
    rows.delete(key);
    if (from !== undefined) rows.delete(from);
  }
  const at = { version: table.version, schema: draft.before };
  const unread = [...rows.keys()].filter((key) => !oldRows.has(key));
  const found = await readOldRows(context, log, { plan: plan.number, at, today: draft.after, keys: unread });
  if (!found) throw new StagemergeError("transient", `${log.table} changed while it was being read`);
  for (const [key, cells] of found) rows.set(key, fold.oldRow(cells) ?? rows.get(key));
  for (const key of keys) if (oldRows.has(key)) rows.set(key, oldRows.get(key));
  for (const [key, row] of rows) if (row?.deleted) rows.set(key, undefined);
  return rows;
}
