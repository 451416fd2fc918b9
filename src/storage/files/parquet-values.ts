import type { ParquetType, SchemaElement } from "hyparquet";
import { type ColumnType, decimalOf } from "../../model/column.js";
import { cellOf, type PresentCell } from "../../model/raw-cell.js";
import { smallUnscaled, toTwosComplement, toUnscaled } from "../../model/values/decimal.js";
import { roomForText, TextSlice, writeText, writeWord } from "../../model/values/text-slice.js";
import { timestampMicros } from "../../model/values/time.js";
import { daysIn, microsIn } from "../../model/values/time-bytes.js";

export type Element = Omit<SchemaElement, "name"> & { type: ParquetType };

/** Parquet's plain encoding of one type. A boolean gets a byte here, and a bit in the page. */
export interface Encoding {
  element: Element;
  /** Writes a cell at `at`, and returns where the value ends. `bytes` must have `roomFor(cell)` free. */
  write(cell: PresentCell, bytes: Buffer, at: number): number;
}

const WORD = 2 ** 32;
const DECIMAL_BYTES = 16;
const TIME_TEXT = 32;

/** Enough bytes to encode a cell. */
export function roomFor(cell: PresentCell): number {
  if (typeof cell !== "string") return DECIMAL_BYTES + (typeof cell === "number" ? TIME_TEXT : cell.length);
  return DECIMAL_BYTES + roomForText(cell);
}

export function encodingOf(type: ColumnType): Encoding {
  const decimal = decimalOf(type);
  if (decimal) {
    return {
      element: { type: "FIXED_LEN_BYTE_ARRAY", type_length: DECIMAL_BYTES, converted_type: "DECIMAL", ...decimal },
      write: (cell, bytes, at) => writeDecimal(cell, decimal.scale, bytes, at),
    };
  }
  switch (type) {
    case "string":
      return { element: { type: "BYTE_ARRAY", converted_type: "UTF8" }, write: writeString };
    case "binary":
      return { element: { type: "BYTE_ARRAY" }, write: writeBase64 };
    case "bigint":
      return { element: { type: "INT64" }, write: writeBigint };
    case "timestamp":
      return { element: { type: "INT64", converted_type: "TIMESTAMP_MICROS" }, write: writeTimestamp };
    case "date":
      return {
        element: { type: "INT32", converted_type: "DATE" },
        write: (cell, bytes, at) => writeWord(daysIn(asciiOf(cell)) as number, bytes, at),
      };
    case "float":
      return { element: { type: "FLOAT" }, write: (cell, bytes, at) => bytes.writeFloatLE(Number(cellOf(cell)), at) };
    case "double":
      return { element: { type: "DOUBLE" }, write: (cell, bytes, at) => bytes.writeDoubleLE(Number(cellOf(cell)), at) };
    case "boolean":
      return {
        element: { type: "BOOLEAN" },
        write: (cell, bytes, at) => bytes.writeUInt8(Number((cell as string | TextSlice).length === "true".length), at),
      };
    default:
      return {
        element: { type: "INT32" },
        write: (cell, bytes, at) => writeWord(smallUnscaled(asciiOf(cell), 0) as number, bytes, at),
      };
  }
}

const scratch = Buffer.alloc(64);

/** The text of a number or a time as bytes, which are valid until the next call. */
function asciiOf(cell: PresentCell): TextSlice {
  if (typeof cell === "object") return cell;
  const text = cellOf(cell);
  for (let at = 0; at < text.length; at++) scratch[at] = text.charCodeAt(at);
  return new TextSlice(scratch, 0, text.length);
}

function writeString(cell: PresentCell, bytes: Buffer, at: number): number {
  const end = typeof cell === "object" ? cell.copyTo(bytes, at + 4) : writeText(cellOf(cell), bytes, at + 4);
  writeWord(end - at - 4, bytes, at);
  return end;
}

function writeBase64(cell: PresentCell, bytes: Buffer, at: number): number {
  const length = bytes.write(cellOf(cell), at + 4, "base64");
  return writeWord(length, bytes, at) + length;
}

function writeBigint(cell: PresentCell, bytes: Buffer, at: number): number {
  const small = smallUnscaled(asciiOf(cell), 0);
  return small === undefined ? bytes.writeBigInt64LE(BigInt(cellOf(cell)), at) : writeLong(small, bytes, at);
}

function writeTimestamp(cell: PresentCell, bytes: Buffer, at: number): number {
  const small = typeof cell === "number" ? cell : microsIn(asciiOf(cell), true);
  return small === undefined ? bytes.writeBigInt64LE(timestampMicros(cellOf(cell)), at) : writeLong(small, bytes, at);
}

function writeDecimal(cell: PresentCell, scale: number, bytes: Buffer, at: number): number {
  const small = smallUnscaled(asciiOf(cell), scale);
  if (small === undefined) return at + toTwosComplement(toUnscaled(cellOf(cell), scale), DECIMAL_BYTES).copy(bytes, at);
  const sign = small < 0 ? -1 : 0;
  const high = writeWord(sign, bytes, writeWord(sign, bytes, at));
  return bytes.writeUInt32BE(small >>> 0, bytes.writeInt32BE(Math.floor(small / WORD), high));
}

function writeLong(safeInteger: number, bytes: Buffer, at: number): number {
  return writeWord(Math.floor(safeInteger / WORD), bytes, writeWord(safeInteger | 0, bytes, at));
}
