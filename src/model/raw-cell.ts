import type { Cell } from "./column.js";
import type { TextSlice } from "./values/text-slice.js";
import { formatTimestamp } from "./values/time.js";

/**
 * A `Cell` that need not have become a string. It may be a slice that holds the cell's text, or for a timestamp its
 * microseconds since 1970 as a safe integer. Files are written from these directly.
 */
export type RawCell = Cell | TextSlice | number;

/** A cell that is not NULL. */
export type PresentCell = NonNullable<RawCell>;

export function cellOf(raw: PresentCell): string;
export function cellOf(raw: RawCell): Cell;
export function cellOf(raw: RawCell | undefined): Cell | undefined;
export function cellOf(raw: RawCell | undefined): Cell | undefined {
  if (typeof raw === "number") return formatTimestamp(raw);
  return typeof raw === "object" && raw !== null ? raw.toString() : raw;
}
