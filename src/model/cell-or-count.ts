import type { Cell, ColumnType } from "./column.js";
import { formatTimestamp } from "./values/time.js";

/**
 * A `Cell`, or else a safe integer: the value of an integer column, or a timestamp's microseconds since 1970. Files and
 * databases both keep these as numbers, and spelling them out in between would be wasted work.
 */
export type CellOrCount = Cell | number;

export function spelledOut(value: string | number, type: ColumnType): string {
  if (typeof value === "string") return value;
  return type === "timestamp" ? formatTimestamp(value) : String(value);
}
