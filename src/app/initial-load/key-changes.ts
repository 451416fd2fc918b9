import { type Image, parsedImage } from "../../model/change.js";
import type { StagedChange } from "../../model/staged-change.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";

/** Columns by their staged names. */
interface KeyedColumns {
  all: string[];
  /** The columns that decide which row it is, or in which chunk it is read. */
  locating: string[];
}

/**
 * The row, as far as the change shows it, if the change moves it to another key without carrying every column.
 *
 * Such a change takes the other columns from the row at the old key. During an initial load that row may never be read, as it
 * has left for a range that was read before; or it may already be a later row that took the key.
 */
export function partlyMovedRow(change: StagedChange, columns: KeyedColumns): Image | undefined {
  const isNewHalf = change.half && change.operation === "insert";
  // An update shows a move only by its old image.
  if (change.snapshot || !(isNewHalf || (change.operation === "update" && change.before))) return undefined;
  const after = parsedImage(change.after);
  if (columns.all.every((name) => Object.hasOwn(after, name))) return undefined;
  const before = parsedImage(change.before);
  const row = { ...before, ...after };
  const differs = (name: string): boolean =>
    Object.hasOwn(before, name) && stringifyExact(before[name] as Value) !== stringifyExact(row[name] as Value);
  return isNewHalf || columns.locating.some(differs) ? row : undefined;
}
