import { type Column, type ColumnType, decimalOf, isInteger } from "../../model/column.js";
import type { KeyColumn } from "../../model/engine.js";
import { cellOf, type PresentCell, type RawCell } from "../../model/raw-cell.js";
import { smallUnscaled, toUnscaled } from "../../model/values/decimal.js";
import { TextSlice } from "../../model/values/text-slice.js";

const LONGEST_BOUND = 200;

/** Collects the range of each key column of a MERGE, so that the engine can skip files. */
export class KeyRanges {
  private readonly keys: KeyColumn[];
  private readonly ranges: (Range<number | bigint> | Range<TextSlice> | undefined)[];

  constructor(columns: Column[]) {
    this.keys = columns.map(({ name }) => ({ name, hasNull: false }));
    this.ranges = columns.map(({ type }) => rangeFor(type));
  }

  add(part: number, cell: RawCell | undefined): void {
    if (cell === null || cell === undefined) (this.keys[part] as KeyColumn).hasNull = true;
    else this.ranges[part]?.add(cell);
  }

  result(): KeyColumn[] {
    return this.keys.map((key, part) => ({ ...key, range: this.ranges[part]?.bounds() }));
  }
}

/** The lowest and the highest cell, each with the value by which it is compared. */
class Range<Value> {
  private ends: Record<"low" | "high", { cell: PresentCell; value: Value }> | undefined;

  constructor(
    private readonly sortValue: (cell: PresentCell) => Value,
    private readonly isBelow: (a: Value, b: Value) => boolean,
  ) {}

  add(cell: PresentCell): void {
    const value = this.sortValue(cell);
    if (!this.ends) this.ends = { low: { cell, value }, high: { cell, value } };
    else if (this.isBelow(this.ends.high.value, value)) this.ends.high = { cell, value };
    else if (this.isBelow(value, this.ends.low.value)) this.ends.low = { cell, value };
  }

  bounds(): KeyColumn["range"] {
    if (!this.ends) return undefined;
    const [low, high] = [cellOf(this.ends.low.cell), cellOf(this.ends.high.cell)];
    return Math.max(low.length, high.length) <= LONGEST_BOUND ? { low, high } : undefined;
  }
}

function rangeFor(type: ColumnType): Range<number | bigint> | Range<TextSlice> | undefined {
  const scale = isInteger(type) ? 0 : decimalOf(type)?.scale;
  if (scale !== undefined) {
    const unscaled = (cell: PresentCell): number | bigint =>
      (typeof cell === "object" ? smallUnscaled(cell, scale) : undefined) ?? toUnscaled(cellOf(cell), scale);
    return new Range(unscaled, (a, b) => a < b);
  }
  return type === "string" || type === "date" || type === "timestamp"
    ? new Range((cell) => (typeof cell === "object" ? cell : new TextSlice(Buffer.from(cellOf(cell)))), sortsBefore)
    : undefined;
}

/** Engines order text by its UTF-8 bytes. */
function sortsBefore(a: TextSlice, b: TextSlice): boolean {
  for (let at = 0; at < a.length && at < b.length; at++) {
    const difference = (a.bytes[a.start + at] as number) - (b.bytes[b.start + at] as number);
    if (difference !== 0) return difference < 0;
  }
  return a.length < b.length;
}
