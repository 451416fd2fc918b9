import { type ColumnType, decimalOf } from "../column.js";
import { formatDate } from "../values/calendar.js";
import { digitsOf, floatText, plainDecimal } from "../values/decimal.js";
import { stringifyExact } from "../values/exact-json.js";
import { dateDays, formatTimestamp, parseTimestamp, timestampMicros } from "../values/time.js";
import { numberText, type Value } from "../values/value.js";
import type { ConversionOption, DeclaredType } from "./declared-type.js";

/** Why a value cannot be stored as it is, and the `types` entries under which it could. */
export class ConversionError {
  constructor(
    readonly reason: string,
    readonly advice = "a wider type or string",
  ) {}
}

type Converted = string | ConversionError;

/** Turns a value that is not NULL into a `Cell` of one type. It never rounds, truncates or shifts unless asked to. */
export type Converter = (value: Value) => Converted;

const INTEGER_BITS: Partial<Record<ColumnType, number>> = { tinyint: 8, smallint: 16, int: 32, bigint: 64 };
const BOOLEANS = new Map([
  ["true", "true"],
  ["false", "false"],
  ["1", "true"],
  ["0", "false"],
]);
const EARLIEST = timestampMicros("0001-01-01T00:00:00.000000Z");
const LATEST = timestampMicros("9999-12-31T23:59:59.999999Z");
const NOT_A_NUMBER = new ConversionError("is not a number", "string");
const OUT_OF_YEARS = new ConversionError("is outside the years 1 to 9999", "string");
const NOT_A_DATE = new ConversionError("is not a date", "string");
const UNKNOWN_UNIT = new ConversionError(
  "is a number in an unknown unit",
  "timestamp(millis), timestamp(micros) or timestamp(nanos)",
);
const NOT_BASE64 = new ConversionError("is not Base64", "string");

/** Debezium's `isostring` ends a date in Z. */
const ISO_DATE_ZONE = /(?<=^.{10})Z$/;

/** Hex is valid Base64 too, of other bytes. Real Base64 of 24 characters looks like it once in 10^14 values. */
const LIKE_HEX = /^(?=[a-f]*\d)(?=\d*[a-f])[\da-f]+$/;

export function converterFor({ type, reading: option }: DeclaredType, timeZone: string): Converter {
  const bits = INTEGER_BITS[type];
  if (bits) return (value) => toInteger(value, bits);
  const decimal = decimalOf(type);
  if (decimal) return (value) => toDecimal(value, decimal.precision - decimal.scale, decimal.scale);
  switch (type) {
    case "float":
      return (value) => toFloat(value, Math.fround, option);
    case "double":
      return (value) => toFloat(value, Number, option);
    case "boolean":
      return (value) =>
        BOOLEANS.get(toText(value).toLowerCase()) ?? new ConversionError("is neither true nor false", "string");
    case "binary":
      return toBinary;
    case "date":
      return toDate;
    case "timestamp":
      return (value) => toTimestamp(value, timeZone, option);
    default:
      return toText;
  }
}

/** The canonical text of a number, or of a string that spells one. */
export function toPlainNumber(value: Value): string | undefined {
  const text = typeof value === "string" ? value : numberText(value);
  return text === undefined ? undefined : plainDecimal(text);
}

export function fitsInteger(plain: string, bits: number): boolean {
  if (plain.includes(".")) return false;
  return (bits === 64 && plain.length < 19) || BigInt.asIntN(bits, BigInt(plain)) === BigInt(plain);
}

function toText(value: Value): string {
  return typeof value === "string" ? value : stringifyExact(value);
}

function toInteger(value: Value, bits: number): Converted {
  const plain = toPlainNumber(value);
  if (plain === undefined) return NOT_A_NUMBER;
  if (fitsInteger(plain, bits)) return plain;
  return new ConversionError(plain.includes(".") ? "has a fraction" : "is too large");
}

function toDecimal(value: Value, wholeDigits: number, fractionDigits: number): Converted {
  const plain = toPlainNumber(value);
  if (plain === undefined) return NOT_A_NUMBER;
  const { whole, fraction } = digitsOf(plain);
  if (whole > wholeDigits) return new ConversionError(`has ${whole} digits before the point`);
  return fraction > fractionDigits ? new ConversionError(`has ${fraction} digits after the point`) : plain;
}

/**
 * A number fits a binary type if the nearest value, printed to as many digits as were sent, is that number. Java may
 * truncate the last digit where JavaScript would round it up.
 */
function toFloat(value: Value, nearest: (exact: number) => number, option?: ConversionOption): Converted {
  if (value === "NaN" || value === "Infinity" || value === "-Infinity") return value;
  const plain = toPlainNumber(value);
  if (plain === undefined) return NOT_A_NUMBER;
  const stored = nearest(Number(plain));
  if (!Number.isFinite(stored)) return new ConversionError("is too large");
  const sent = plain.replace(/\D/g, "").replace(/^0+|0+$/g, "") || "0";
  const exact =
    plainDecimal(String(stored)) === plain ||
    (sent.length <= 100 && plainDecimal(stored.toPrecision(sent.length)) === plain) ||
    plainDecimal(stored.toExponential(100).replace(/(?<=\.)\d+/, (rest) => rest.slice(0, sent.length - 1))) === plain;
  if (!exact && option !== "round")
    return new ConversionError("would be rounded", "a decimal, string or double(round)");
  return nearest === Number ? String(stored) : floatText(stored);
}

function toBinary(value: Value): Converted {
  if (typeof value !== "string") return NOT_BASE64;
  if (value.length >= 24 && LIKE_HEX.test(value)) return new ConversionError("is hex, not Base64", "string");
  const text = value.replace(/[\r\n]/g, "");
  const cell = Buffer.from(text, "base64").toString("base64");
  const padded = text.padEnd(cell.length, "=");
  return cell === padded || cell === padded.replaceAll("-", "+").replaceAll("_", "/") ? cell : NOT_BASE64;
}

function toDate(value: Value): Converted {
  // Debezium sends days since 1970.
  const days = Number(numberText(value));
  if (Number.isInteger(days)) {
    return days >= dateDays("0001-01-01") && days <= dateDays("9999-12-31") ? formatDate(days) : OUT_OF_YEARS;
  }
  if (typeof value !== "string") return NOT_A_DATE;
  const timestamp = toTimestamp(value.replace(ISO_DATE_ZONE, ""), "UTC");
  if (timestamp instanceof ConversionError) return timestamp;
  // A date has no zone, and converting one would move it to another day.
  if (value.length > 11 && parseTimestamp(value, "UTC")?.offset !== 0)
    return new ConversionError("has a time zone, so it is no date", "timestamp");
  return timestamp.endsWith("T00:00:00.000000Z")
    ? timestamp.slice(0, 10)
    : new ConversionError("has a time of day", "timestamp");
}

function toTimestamp(value: Value, timeZone: string, option?: ConversionOption): Converted {
  const text = typeof value === "string" ? value : wallClockOf(value, option);
  if (text instanceof ConversionError) return text;
  const instant = parseTimestamp(text, timeZone);
  if (!instant) return new ConversionError("is not a time of the form YYYY-MM-DD HH:MM:SS", "string");
  if (instant.skipped)
    return new ConversionError("is a time of day that the clocks of its time zone skipped", "string");
  if (instant.truncated && !option?.endsWith("truncate")) {
    const advice = `string, or timestamp(${option === "nanos" ? "nanos," : ""}truncate) to drop them`;
    return new ConversionError("has digits below a microsecond", advice);
  }
  return instant.micros < EARLIEST || instant.micros > LATEST ? OUT_OF_YEARS : formatTimestamp(instant.micros);
}

/** Debezium without schemas sends a zoneless time as a count since 1970, in a unit that only the user knows. */
function wallClockOf(value: Value, option?: ConversionOption): Converted {
  const plain = toPlainNumber(value);
  if (plain === undefined || plain.includes(".")) return new ConversionError("is not a time", "string");
  const nanosPerUnit = { millis: 1_000_000n, micros: 1000n, nanos: 1n, "nanos,truncate": 1n }[option as string];
  if (!nanosPerUnit) return UNKNOWN_UNIT;
  const nanos = BigInt(plain) * nanosPerUnit;
  const belowMicro = ((nanos % 1000n) + 1000n) % 1000n;
  const micros = (nanos - belowMicro) / 1000n;
  if (micros < EARLIEST || micros > LATEST) return OUT_OF_YEARS;
  return formatTimestamp(micros).slice(0, -1) + String(belowMicro).padStart(3, "0");
}
