import type { Dialect, SourceType } from "../change.js";
import { formatDate } from "../values/calendar.js";
import { fromTwosComplement, withScale } from "../values/decimal.js";
import { exactNumber } from "../values/exact-json.js";
import { formatClock, SECONDS_PER_DAY } from "../values/time.js";
import { isValueObject, numberText, textOf, type Value } from "../values/value.js";
import { STRUCTURED_TIMES } from "./structured-times.js";

/** Decodes a value that is not NULL from the connector's encoding. Returns undefined if it is not of that form. */
export type Convert = (value: Value, dialect?: Dialect) => Value | undefined;

export interface FieldType {
  type: SourceType;
  convert?: Convert;
}

/** The largest scale that PostgreSQL allows. There must be a bound, because the digits are written out. */
const MAX_SCALE = 16_383;
const BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;

/** 0001-01-01 and 9999-12-31, in days since 1970. */
const FIRST_DAY = -719_162;
const LAST_DAY = 2_932_896;

/** The units in a day, by how many digits of a second they count. */
const UNITS_PER_DAY = Array.from({ length: 10 }, (_, digits) => BigInt(SECONDS_PER_DAY) * 10n ** BigInt(digits));

/** What Debezium sends for PostgreSQL's infinite timestamps, in any unit. It depends on the version. */
const INFINITIES = new Map([
  [2n ** 63n - 1n, "infinity"],
  [-(2n ** 63n), "-infinity"],
  [9223372036825200000n, "infinity"],
  [-9223372036832400000n, "-infinity"],
]);

const INFINITE_DATES = new Map([
  [2146033979n, "infinity"],
  [-2147472691n, "-infinity"],
]);

/** The same counts, as `time.precision.mode=isostring` spells them. */
const INFINITE_TEXTS = new Map([
  ["+5877611-06-21Z", "infinity"],
  ["-5877611-06-22Z", "-infinity"],
  ["+292278994-08-16T23:00:00Z", "infinity"],
  ["-292275055-05-16T23:00:00Z", "-infinity"],
]);

/** How to decode each logical type, by its `name` in a Kafka Connect schema. Decimal has parameters, so is not here. */
export const LOGICAL_TYPES = new Map<Value | undefined, FieldType>([
  ["io.debezium.data.VariableScaleDecimal", { type: "number", convert: variableScaleDecimal }],
  ["io.debezium.time.Date", date()],
  ["io.debezium.time.Timestamp", timestamp(3)],
  ["io.debezium.time.MicroTimestamp", timestamp(6)],
  ["io.debezium.time.NanoTimestamp", timestamp(9)],
  ["io.debezium.time.ZonedTimestamp", { type: "timestamp" }],
  ["io.debezium.time.IsoDate", { type: "date", convert: withoutZone }],
  ["io.debezium.time.IsoTimestamp", { type: "timestamp", convert: withoutZone }],
  ["io.debezium.time.IsoTime", { type: "string", convert: withoutZone }],
  ["io.debezium.time.Time", timeOfDay(3)],
  ["io.debezium.time.MicroTime", timeOfDay(6)],
  ["io.debezium.time.NanoTime", timeOfDay(9)],
  ["org.apache.kafka.connect.data.Date", date()],
  ["org.apache.kafka.connect.data.Timestamp", timestamp(3)],
  ["org.apache.kafka.connect.data.Time", timeOfDay(3)],
  ...STRUCTURED_TIMES,
]);

/** Decodes a decimal, which comes as a bare number or as the Base64 of its unscaled integer. */
export function decimal(value: Value | undefined, scale: number): Value | undefined {
  if (typeof value !== "string") return numberText(value) === undefined ? undefined : value;
  if (!Number.isInteger(scale) || Math.abs(scale) > MAX_SCALE) return undefined;
  if (value.length % 4 !== 0 || !BASE64.test(value)) return undefined;
  return exactNumber(withScale(fromTwosComplement(Buffer.from(value, "base64")), scale));
}

export function variableScaleDecimal(value: Value): Value | undefined {
  if (!isValueObject(value) || typeof value.value !== "string" || Object.keys(value).length !== 2) return undefined;
  return decimal(value.value, Number(textOf(value.scale)));
}

/** Debezium's ISO forms end in Z although the column has no zone. */
function withoutZone(value: Value): Value | undefined {
  return typeof value === "string" ? (INFINITE_TEXTS.get(value) ?? value.replace(/Z$/, "")) : undefined;
}

function counted(format: (count: bigint) => string): Convert {
  return (value) => {
    if (Number.isSafeInteger(value)) return format(BigInt(value as number));
    const text = numberText(value);
    return text !== undefined && /^-?\d{1,20}$/.test(text) ? format(BigInt(text)) : undefined;
  };
}

function date(): FieldType {
  return { type: "date", convert: counted((days) => INFINITE_DATES.get(days) ?? dateText(days)) };
}

function dateText(days: bigint): string {
  const count = Number(days);
  return count >= FIRST_DAY && count <= LAST_DAY ? formatDate(count) : `${days} days from 1970`;
}

function timestamp(digits: number): FieldType {
  return { type: "timestamp", convert: counted((count) => INFINITIES.get(count) ?? instantText(count, digits)) };
}

/** Formats a count since 1970, in units with this many fraction digits, as a date and time without a zone. */
export function instantText(count: bigint, digits: number): string {
  const perDay = UNITS_PER_DAY[digits] as bigint;
  const rest = count % perDay;
  const sinceMidnight = rest < 0n ? rest + perDay : rest;
  return `${dateText((count - sinceMidnight) / perDay)} ${clockText(sinceMidnight, digits)}`;
}

/** MySQL's TIME may be negative, or longer than a day. */
function timeOfDay(digits: number): FieldType {
  const format = (count: bigint): string => (count < 0n ? `-${clockText(-count, digits)}` : clockText(count, digits));
  return { type: "string", convert: counted(format) };
}

function clockText(count: bigint, digits: number): string {
  const text = String(count).padStart(digits + 1, "0");
  return `${formatClock(Number(text.slice(0, -digits)))}.${text.slice(-digits)}`;
}
