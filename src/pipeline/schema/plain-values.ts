import { isInteger } from "../../model/column.js";
import { capacityOf, type Digits } from "../../model/types/widening.js";
import { JSON_ESCAPED_TEXT } from "../../model/values/json-patterns.js";
import type { SchemaColumn } from "./schema.js";
import { isUnsignedBigint } from "./unsigned-bigint.js";

/** The values of a column that `CellReader` would take as they are: each converts, and none changes the column. */
export interface PlainValues {
  /** Regular expressions for their JSON: what is to be captured, and what stands around it. */
  value: string;
  prefix?: string;
  suffix?: string;
  /** Makes the cell of what was captured, unless that is the cell. */
  toCell?: (captured: string) => string;
}

const NO_VALUE: PlainValues = { value: "(?!)" };
const QUOTED = { prefix: '"', suffix: '"' };

/** Matches every day but February 29, which depends on the year. */
const DAYS = [
  String.raw`(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])`,
  "(?:0[13-9]|1[0-2])-(?:29|30)",
  "(?:0[13578]|1[02])-31",
];
const DATE = String.raw`(?!0000)\d{4}-(?:${DAYS.join("|")})`;
/** `09:15:02`, `09:15:02.5` or `09:15:02.123456000`. */
const CLOCK = String.raw`(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.(?:\d{6}0{0,3}|\d{1,5}))?`;

export function plainValuesOf(column: SchemaColumn, timeZone: string): PlainValues {
  if (column.origin === "unknown") return NO_VALUE;
  const capacity = capacityOf(column.type);
  if (capacity) return plainNumbers(column, capacity);
  if (isUnsignedBigint(column) || mayBeEncoded(column, timeZone)) return NO_VALUE;
  switch (column.type) {
    case "string":
      return { ...QUOTED, value: JSON_ESCAPED_TEXT, toCell: unescaped };
    case "timestamp":
      return { prefix: '"', value: `${DATE}[T :]${CLOCK}`, suffix: timeZone === "UTC" ? 'Z?"' : 'Z"', toCell: inUtc };
    case "date":
      return { ...QUOTED, value: DATE };
    case "boolean":
      return { value: "true|false" };
    case "double":
      // A double prints back any 15 digits.
      return { value: String.raw`-?\d{1,7}(?:\.\d{1,8})?`, toCell: (text) => String(Number(text)) };
    default:
      return NO_VALUE;
  }
}

/** Whether a value that looks plain may mean another one: Base64 in a `string`, a float in a `double`, a Z that is no zone. */
function mayBeEncoded({ type, origin, stated = [], widenedFrom }: SchemaColumn, timeZone: string): boolean {
  if (type === "double") return widenedFrom !== undefined || stated.some((one) => one.type === "float");
  const isScaled = stated.some(({ scale }) => scale !== undefined);
  return isScaled && (type === "string" ? origin !== "source" : type === "timestamp" && timeZone !== "UTC");
}

/** Matches numbers, in quotes or not, with no more digits than the column has had. Of `1.50`, `1.5` is captured. */
function plainNumbers(column: SchemaColumn, capacity: Digits): PlainValues {
  const { type, digits = capacity, mostFractionDigits = 0, isRespelled } = column;
  // An integer type holds only some of the numbers with its most digits.
  const whole = Math.min(digits.whole, capacity.whole - (isInteger(type) ? 1 : 0));
  const fraction = Math.min(digits.fraction, mostFractionDigits);
  const signUnlessZero = isUnsignedBigint(column) ? "" : "(?:-(?=[0.]*[1-9]))?";
  const wholePart = whole > 0 ? String.raw`(?:0|[1-9]\d{0,${whole - 1}})` : "0";
  const fractionPart = fraction > 0 ? String.raw`(?:\.\d{0,${fraction - 1}}[1-9])?` : "";
  const zerosAfterPoint = String.raw`(?:(?<=\.\d+)0+|(?<!\.\d+)\.0+)?`;
  return {
    // Digits in fours may be Base64.
    prefix: String.raw`(?:"(?=[-.\d]+")${column.stated ? String.raw`(?!(?:\d{4})+")` : ""})?`,
    value: signUnlessZero + wholePart + fractionPart,
    suffix: `${isRespelled ? zerosAfterPoint : ""}"?`,
  };
}

function unescaped(text: string): string {
  return text.includes("\\") ? JSON.parse(`"${text}"`) : text;
}

function inUtc(time: string): string {
  const clock = time.length >= 26 ? time.slice(11, 26) : `${time.slice(11, 19)}.${time.slice(20).padEnd(6, "0")}`;
  return `${time.slice(0, 10)}T${clock}Z`;
}
