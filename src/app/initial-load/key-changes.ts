import type { Image } from "../../model/change.js";
import type { StagedChange } from "../../model/staged-change.js";
import { parseExact, stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";

/** Columns by their staged names. */
export interface KeyedColumns {
  all: string[];
  /** Those that say which row it is, or in which chunk it is read. */
  placing: string[];
}

/**
 * The row, as far as the change shows it, if the change moves it to another key without carrying every column.
 *
 * Such a change takes the other columns from the row at the old key. During a load that row may never be read, as it
 * has left for a range that was read before; or it may already be a later row that took the key.
 */
export function partlyMovedRow(change: StagedChange, columns: KeyedColumns): Image | undefined {
  const isNewHalf = change.half && change.operation === "insert";
  if (change.snapshot || !(isNewHalf || change.operation === "update")) return undefined;
  const after = parseExact(change.after ?? "{}") as Image;
  if (columns.all.every((name) => Object.hasOwn(after, name))) return undefined;
  const before = parseExact(change.before ?? "{}") as Image;
  const row = { ...before, ...after };
  const differs = (name: string): boolean =>
    Object.hasOwn(before, name) && stringifyExact(before[name] as Value) !== stringifyExact(row[name] as Value);
  return isNewHalf || columns.placing.some(differs) ? row : undefined;
}
