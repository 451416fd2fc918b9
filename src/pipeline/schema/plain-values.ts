import { isInteger } from "../../model/column.js";
import type { RawCell } from "../../model/raw-cell.js";
import { capacityOf, type Digits } from "../../model/types/widening.js";
import { smallUnscaled } from "../../model/values/decimal.js";
import { type JsonScanner, Kind, type Token } from "../../model/values/json-scanner.js";
import { TextSlice } from "../../model/values/text-slice.js";
import { daysIn, microsIn } from "../../model/values/time-bytes.js";
import type { SchemaColumn } from "./schema.js";
import { isUnsignedBigint } from "./unsigned-bigint.js";

const [MINUS, POINT, ZERO, NINE] = [0x2d, 0x2e, 0x30, 0x39];

/** A double prints back any 15 digits, and has no exponent down to a millionth. */
const DOUBLE: Digits = { whole: 9, fraction: 6 };

/**
 * Recognizes, in the bytes of an image, the values that `CellReader` would take as they are: each converts, and none
 * changes the column. Nearly all values are of this kind. It holds while the column's type and origin stay the same.
 */
export class PlainValues {
  private readonly form: "number" | "double" | "string" | "timestamp" | "date" | "boolean" | undefined;
  private readonly capacity: Digits;
  private readonly isUnsigned: boolean;
  private readonly madeFor: Pick<SchemaColumn, "type" | "origin">;

  constructor(
    private readonly column: SchemaColumn,
    private readonly timeZone: string,
  ) {
    const { type, origin, widenedFrom } = column;
    const capacity = capacityOf(type);
    this.madeFor = { type, origin };
    this.isUnsigned = isUnsignedBigint(column);
    // An integer type holds only some of the numbers with its most digits.
    this.capacity = capacity ? { ...capacity, whole: capacity.whole - (isInteger(type) ? 1 : 0) } : DOUBLE;
    if (origin === "unknown") this.form = undefined;
    else if (capacity) this.form = "number";
    else if (this.isUnsigned) this.form = undefined;
    // A column that was a float may still get floats, which stand for other digits.
    else if (type === "double") this.form = widenedFrom ? undefined : type;
    else if (type === "string" || type === "timestamp" || type === "date" || type === "boolean") this.form = type;
  }

  get isCurrent(): boolean {
    return this.column.type === this.madeFor.type && this.column.origin === this.madeFor.origin;
  }

  /** The cell of a value that is not NULL, or undefined if the value is not plain. */
  read(scanner: JsonScanner, token: Token): RawCell | undefined {
    const kind = scanner.kind(token);
    const quotes = kind === Kind.text ? 1 : 0;
    const text = new TextSlice(scanner.bytes, scanner.start(token) + quotes, scanner.end(token) - quotes);
    const isNumber = kind === Kind.integer || kind === Kind.decimal;
    switch (this.form) {
      case "string":
        return kind === Kind.text || isNumber ? text : undefined;
      case "number":
      case "double":
        return kind === Kind.text || isNumber ? this.readNumber(text) : undefined;
      case "timestamp":
        if (kind === Kind.integer) return this.readCount(text);
        return kind === Kind.text ? microsIn(text, this.timeZone !== "UTC") : undefined;
      case "date":
        return kind === Kind.text && daysIn(text) !== undefined ? text : undefined;
      case "boolean":
        return kind === Kind.true || kind === Kind.false ? text : undefined;
      default:
        return undefined;
    }
  }

  /** Takes a time that is a count since 1970, in a unit that the user has declared. */
  private readCount(text: TextSlice): number | undefined {
    const { reading } = this.column;
    if (this.timeZone !== "UTC" || (reading !== "micros" && reading !== "millis")) return undefined;
    return smallUnscaled(text, reading === "millis" ? 3 : 0) || undefined;
  }

  /** Takes a number with no more digits than the column has had. Of `1.50`, the cell is `1.5`. */
  private readNumber(text: TextSlice): TextSlice | undefined {
    const { bytes, start, end } = text;
    const isNegative = bytes[start] === MINUS;
    const first = isNegative ? start + 1 : start;
    const point = bytes[first] === ZERO ? first + 1 : afterDigits(bytes, first, end);
    if (point === first) return undefined;
    const hasFraction = bytes[point] === POINT && point + 1 < end && afterDigits(bytes, point + 1, end) === end;
    if (point !== end && !hasFraction) return undefined;
    let last = end;
    while (last > point && (bytes[last - 1] === ZERO || last === point + 1)) last--;
    const whole = bytes[first] === ZERO ? 0 : point - first;
    const fraction = Math.max(last - point - 1, 0);
    if (whole > this.capacity.whole || fraction > this.capacity.fraction) return undefined;
    if (isNegative && (this.isUnsigned || whole + fraction === 0)) return undefined;
    if (this.form === "number" && !this.hasSeen(whole, fraction, last !== end)) return undefined;
    return last === end ? text : new TextSlice(bytes, start, last);
  }

  private hasSeen(whole: number, fraction: number, hasTrailingZeros: boolean): boolean {
    const { digits, mostFractionDigits = 0, isRespelled } = this.column;
    if (digits && (whole > digits.whole || fraction > digits.fraction)) return false;
    return fraction <= mostFractionDigits && (!hasTrailingZeros || isRespelled === true);
  }
}

function afterDigits(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && (bytes[at] as number) >= ZERO && (bytes[at] as number) <= NINE) at++;
  return at;
}
