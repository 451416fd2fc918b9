// Reads back a typed file that parquet.ts has written. DuckDB's client would make an object of each value.

import { isAscii } from "node:buffer";
import type { CellOrCount } from "../../model/cell-or-count.js";
import { type ColumnType, decimalOf } from "../../model/column.js";
import { formatDate } from "../../model/values/calendar.js";
import { floatText, fromTwosComplement, fromUnscaled } from "../../model/values/decimal.js";
import { formatTimestamp } from "../../model/values/time.js";
import { longAt, reusingLast, smallDecimal } from "../number-cells.js";
import { footerOf, isSet, pagesOf, type StoredPage } from "./parquet-text.js";

const ROWS_AT_ONCE = 2048;
const WORD = 2 ** 32;
const DECIMAL_BYTES = 16;

/** The file's rows, a few thousand at a time. `types` are those with which its columns were written. */
export function* parquetCells(file: Buffer, types: ColumnType[]): Iterable<CellOrCount[][]> {
  for (const group of footerOf(file).row_groups) {
    const columns = types.map((type, index) => new ColumnCursor(pagesOf(file, group, index), type));
    for (let left = Number(group.num_rows); left > 0; left -= ROWS_AT_ONCE) {
      const rows = Array.from({ length: Math.min(left, ROWS_AT_ONCE) }, () => new Array<CellOrCount>(types.length));
      for (const [index, column] of columns.entries()) column.fill(rows, index);
      yield rows;
    }
  }
}

/** Walks through one column's pages, of which it holds one at a time. */
class ColumnCursor {
  private page: StoredPage = { rowCount: 0, defined: Buffer.alloc(0), values: Buffer.alloc(0) };
  private row = 0;
  private nextValue: () => string | number = String;

  constructor(
    private readonly pages: Iterator<StoredPage>,
    private readonly type: ColumnType,
  ) {}

  fill(rows: CellOrCount[][], index: number): void {
    for (const cells of rows) {
      if (this.row === this.page.rowCount) {
        this.page = this.pages.next().value;
        this.row = 0;
        this.nextValue = valueReader(this.type, this.page.values);
      }
      cells[index] = isSet(this.page.defined, this.row++) ? this.nextValue() : null;
    }
  }
}

/** Returns a function that reads a page's values, one after another. */
function valueReader(type: ColumnType, values: Buffer): () => string | number {
  const view = new DataView(values.buffer, values.byteOffset, values.length);
  let end = 0;
  /** Steps over a value of this many bytes, and returns where it starts. */
  const take = (length: number): number => {
    end += length;
    return end - length;
  };
  const takeBytes = (): number => take(view.getUint32(take(4), true));

  const scale = decimalOf(type)?.scale;
  if (scale !== undefined) return () => decimalAt(values, view, take(DECIMAL_BYTES), scale);
  switch (type) {
    case "string": {
      // Slicing one string is several times as quick as decoding each value.
      const whole = values.toString("latin1");
      if (isAscii(values)) return () => whole.slice(takeBytes(), end);
      return () => {
        const start = takeBytes();
        return isShortAscii(values, start, end) ? whole.slice(start, end) : values.toString("utf8", start, end);
      };
    }
    case "binary":
      return () => values.toString("base64", takeBytes(), end);
    case "bigint":
    case "timestamp": {
      const spell = type === "bigint" ? String : formatTimestamp;
      return () => {
        const long = longAt(view, take(8));
        return typeof long === "number" ? long : spell(long);
      };
    }
    case "date": {
      const format = reusingLast(formatDate);
      return () => format(view.getInt32(take(4), true));
    }
    case "float":
      return () => floatText(view.getFloat32(take(4), true));
    case "double":
      return () => String(view.getFloat64(take(8), true));
    case "boolean":
      return () => (isSet(values, take(1)) ? "true" : "false");
    default:
      return () => view.getInt32(take(4), true);
  }
}

/** A long text is quicker to decode than to look through. */
function isShortAscii(bytes: Buffer, start: number, end: number): boolean {
  if (end - start > 64) return false;
  for (let at = start; at < end; at++) if ((bytes[at] as number) > 0x7f) return false;
  return true;
}

function decimalAt(values: Buffer, view: DataView, at: number, scale: number): string {
  const unscaled = view.getInt32(at + 8) * WORD + view.getUint32(at + 12);
  const sign = unscaled < 0 ? -1 : 0;
  const isSmall = view.getInt32(at) === sign && view.getInt32(at + 4) === sign;
  return (
    (isSmall && smallDecimal(unscaled, scale)) ||
    fromUnscaled(fromTwosComplement(values.subarray(at, at + DECIMAL_BYTES)), scale)
  );
}
