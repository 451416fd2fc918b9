// The binary format of COPY, which the server reads in half the time of text.
import { type ColumnType, decimalOf } from "../../../model/column.js";
import { daysOf } from "../../../model/values/calendar.js";
import { SECONDS_PER_DAY } from "../../../model/values/time.js";
import { reusingLast } from "../../../storage/number-cells.js";

/** Each COPY begins with this: a signature, no flags and no extension. It may end after any row. */
export const COPY_HEADER: Buffer = Buffer.from("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", "latin1");

const [PLUS, MINUS, ZERO, LAST_ASCII] = [0x2b, 0x2d, 0x30, 0x7f];
const WORD = 2 ** 32;

/** Up to this length, a loop copies a text faster than a call into Node does. */
const LONGEST_LOOPED = 100;

/** PostgreSQL counts days from 2000. Its years begin with 4713 BC, and a cell's year 0 is its 1 BC. */
const EPOCH_DAY = 10_957;
const EPOCH_MICROS = EPOCH_DAY * SECONDS_PER_DAY * 1e6;
const [FIRST_YEAR, LAST_DATE_YEAR, LAST_TIMESTAMP_YEAR] = [-4712, 5_874_897, 294_276];
const TIME_OF_DAY = "T09:15:02.123456Z".length;

/** Adds a cell as a field. If PostgreSQL cannot hold its value, it adds nothing and returns false. */
export type FieldWriter = (cell: string | number) => boolean;

/** Collects rows as bytes. A row is a count of fields, and a field is a length and a value. */
export class BinaryRows {
  private bytes = Buffer.allocUnsafeSlow(2 ** 16);
  private view = new DataView(this.bytes.buffer);
  private length = 0;

  beginRow(fields: number): void {
    const at = this.reserve(2);
    this.view.setInt16(at, fields);
  }

  addNull(): void {
    const at = this.reserve(4);
    this.view.setInt32(at, -1);
  }

  writerFor(type: ColumnType): FieldWriter {
    switch (type) {
      case "tinyint":
      case "smallint":
        return (cell) => this.addInteger(Number(cell), 2);
      case "int":
        return (cell) => this.addInteger(Number(cell), 4);
      case "bigint":
        return (cell) => this.addLong(typeof cell === "number" ? cell : longOf(cell));
      case "timestamp": {
        const read = reusingLast(microsOf);
        return (cell) => this.addLong(typeof cell === "number" ? microsSince2000(cell) : read(cell));
      }
      default:
        // No other type comes as a count.
        return this.textWriterFor(type) as FieldWriter;
    }
  }

  /** Hands over the rows that have been added since the last call. */
  take(): Buffer {
    const rows = Buffer.from(this.bytes.subarray(0, this.length));
    this.length = 0;
    return rows;
  }

  private textWriterFor(type: ColumnType): (cell: string) => boolean {
    if (decimalOf(type)) return (cell) => this.addNumeric(cell);
    switch (type) {
      case "boolean":
        return (cell) => this.addInteger(cell === "true" ? 1 : 0, 1);
      case "float":
        return (cell) => this.addFloat(Number(cell), 4);
      case "double":
        return (cell) => this.addFloat(Number(cell), 8);
      case "date":
        return (cell) => this.addInteger(daysAt(cell, cell.length, LAST_DATE_YEAR), 4);
      case "binary":
        return (cell) => this.addEncoded(cell, "base64");
      default:
        return (cell) => this.addAscii(cell) || (!cell.includes("\0") && this.addEncoded(cell, "utf8"));
    }
  }

  private addInteger(value: number, size: 1 | 2 | 4): boolean {
    if (Number.isNaN(value)) return false;
    const at = this.addField(size);
    if (size === 4) this.view.setInt32(at, value);
    else if (size === 2) this.view.setInt16(at, value);
    else this.view.setInt8(at, value);
    return true;
  }

  private addLong(value: number | bigint): boolean {
    if (Number.isNaN(value)) return false;
    const at = this.addField(8);
    if (typeof value === "bigint") this.bytes.writeBigInt64BE(value, at);
    else {
      this.view.setInt32(at, Math.floor(value / WORD));
      this.view.setUint32(at + 4, value);
    }
    return true;
  }

  private addFloat(value: number, size: 4 | 8): boolean {
    const at = this.addField(size);
    if (size === 4) this.view.setFloat32(at, value);
    else this.view.setFloat64(at, value);
    return true;
  }

  /** A numeric has its count of groups, the weight of the first, its sign and its scale, and then groups of four digits. */
  private addNumeric(cell: string): boolean {
    const start = cell.charCodeAt(0) === MINUS ? 1 : 0;
    const found = cell.indexOf(".");
    const [point, scale] = found < 0 ? [cell.length, 0] : [found, cell.length - found - 1];
    if (Number.isNaN(digitsAt(cell, start, point) + digitsAt(cell, point + 1, cell.length))) return false;
    const whole = (point - start + 3) >> 2;
    const groups = whole + ((scale + 3) >> 2);
    const at = this.addField(8 + 2 * groups);
    const { view } = this;
    view.setInt16(at, groups);
    view.setInt16(at + 2, whole - 1);
    view.setInt16(at + 4, start ? 0x4000 : 0);
    view.setInt16(at + 6, scale);
    for (let group = 0; group < groups; group++) {
      const first = point + 4 * (group - whole) + (group < whole ? 0 : 1);
      let value = 0;
      for (let place = first; place < first + 4; place++)
        value = value * 10 + (place >= start && place < cell.length ? cell.charCodeAt(place) - ZERO : 0);
      view.setInt16(at + 8 + 2 * group, value);
    }
    return true;
  }

  /** Takes only a short text of ASCII without a NUL. */
  private addAscii(text: string): boolean {
    const count = text.length;
    if (count > LONGEST_LOOPED) return false;
    const at = this.addField(count);
    const { bytes } = this;
    for (let index = 0; index < count; index++) {
      const code = text.charCodeAt(index);
      if (code === 0 || code > LAST_ASCII) {
        this.length = at - 4;
        return false;
      }
      bytes[at + index] = code;
    }
    return true;
  }

  private addEncoded(text: string, encoding: "utf8" | "base64"): boolean {
    const at = this.addField(Buffer.byteLength(text, encoding));
    this.bytes.write(text, at, encoding);
    return true;
  }

  /** Writes a field's length, and returns where its value belongs. */
  private addField(size: number): number {
    const at = this.reserve(4 + size);
    this.view.setInt32(at, size);
    return at + 4;
  }

  /** This may replace `bytes` and `view`. */
  private reserve(size: number): number {
    const at = this.length;
    this.length += size;
    if (this.length > this.bytes.length) {
      const larger = Buffer.allocUnsafeSlow(2 * this.length);
      larger.set(this.bytes);
      [this.bytes, this.view] = [larger, new DataView(larger.buffer)];
    }
    return at;
  }
}

function longOf(cell: string): number | bigint {
  return cell.length <= 15 ? signedAt(cell, cell.length) : BigInt(cell);
}

function microsSince2000(since1970: number): number | bigint {
  const micros = since1970 - EPOCH_MICROS;
  return Number.isSafeInteger(micros) ? micros : BigInt(since1970) - BigInt(EPOCH_MICROS);
}

/** NaN for a year that PostgreSQL does not have. */
function microsOf(cell: string): number | bigint {
  const at = cell.length - TIME_OF_DAY;
  const minutes = digitsAt(cell, at + 1, at + 3) * 60 + digitsAt(cell, at + 4, at + 6);
  const midnight = daysAt(cell, at, LAST_TIMESTAMP_YEAR) * SECONDS_PER_DAY;
  const seconds = midnight + minutes * 60 + digitsAt(cell, at + 7, at + 9);
  const fraction = digitsAt(cell, at + 10, at + 16);
  return Math.abs(seconds) > 9e9 ? BigInt(seconds) * 1_000_000n + BigInt(fraction) : seconds * 1e6 + fraction;
}

/** Reads the date that ends at `end`. NaN for a year that PostgreSQL does not have. */
function daysAt(cell: string, end: number, lastYear: number): number {
  const year = signedAt(cell, end - 6);
  if (!(year >= FIRST_YEAR && year <= lastYear)) return Number.NaN;
  return (daysOf(year, digitsAt(cell, end - 5, end - 3), digitsAt(cell, end - 2, end)) ?? Number.NaN) - EPOCH_DAY;
}

/** Reads the whole number with which a cell begins. */
function signedAt(cell: string, end: number): number {
  const first = cell.charCodeAt(0);
  return first === MINUS ? -digitsAt(cell, 1, end) : digitsAt(cell, first === PLUS ? 1 : 0, end);
}

/** NaN unless all are digits. */
function digitsAt(cell: string, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) {
    const digit = cell.charCodeAt(at) - ZERO;
    if (!(digit >= 0 && digit <= 9)) return Number.NaN;
    value = value * 10 + digit;
  }
  return value;
}
