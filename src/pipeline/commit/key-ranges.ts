import { type Cell, type Column, type ColumnType, decimalOf, isInteger } from "../../model/column.js";
import type { KeyColumn } from "../../model/engine.js";
import { toUnscaled } from "../../model/values/decimal.js";

const LONGEST_BOUND = 200;

type Compare = (a: string, b: string) => number;

/** Collects the range of each key column of a MERGE, so that the engine can skip files. */
export class KeyRanges {
  private readonly keys: KeyColumn[];
  private readonly comparers: (Compare | undefined)[];

  constructor(columns: Column[]) {
    this.keys = columns.map(({ name }) => ({ name, hasNull: false }));
    this.comparers = columns.map(({ type }) => comparerFor(type));
  }

  add(part: number, cell: Cell | undefined): void {
    const key = this.keys[part] as KeyColumn;
    const compare = this.comparers[part];
    if (cell === null || cell === undefined) key.hasNull = true;
    else if (!compare) return;
    else if (!key.range) key.range = { low: cell, high: cell };
    else if (compare(cell, key.range.low) < 0) key.range.low = cell;
    else if (compare(cell, key.range.high) > 0) key.range.high = cell;
  }

  result(): KeyColumn[] {
    const isShort = ({ range }: KeyColumn): boolean =>
      !!range && Math.max(range.low.length, range.high.length) <= LONGEST_BOUND;
    return this.keys.map((key) => (isShort(key) ? key : { ...key, range: undefined }));
  }
}

function comparerFor(type: ColumnType): Compare | undefined {
  const scale = isInteger(type) ? 0 : decimalOf(type)?.scale;
  if (scale !== undefined)
    return (a, b) => Number(a) - Number(b) || Number(toUnscaled(a, scale) - toUnscaled(b, scale));
  return type === "string" || type === "date" || type === "timestamp" ? compareCodePoints : undefined;
}

/** Engines order text by its UTF-8 bytes, which is by code point. JavaScript's `<` puts 😀 before ￥. */
function compareCodePoints(a: string, b: string): number {
  let at = 0;
  while (a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}
