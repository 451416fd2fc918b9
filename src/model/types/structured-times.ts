import type { Dialect } from "../change.js";
import { fromUnscaled } from "../values/decimal.js";
import { isValueObject, type Value } from "../values/value.js";
import type { Convert, FieldType } from "./logical-types.js";

/** Makes text of a struct's members, which are whole numbers. */
type Spell<Member extends string> = (parts: Record<Member, number>, digits: number, dialect?: Dialect) => string;

const DATE = ["year", "month", "day"] as const;
const TIME = ["hour", "minute", "second", "nanos"] as const;
const DURATION = ["years", "months", "days", "hours", "minutes", "seconds", "nanos"] as const;

const INFINITIES = new Map<Value | undefined, string>([
  ["POSITIVE_INFINITY", "infinity"],
  ["NEGATIVE_INFINITY", "-infinity"],
]);

/** The types of `time.precision.mode=structured`, spelled as in the other modes. */
const STRUCTS = {
  Date: struct("date", DATE, dateText),
  Time: struct("string", TIME, clockText),
  Timestamp: struct(
    "timestamp",
    [...DATE, ...TIME],
    (parts, digits) => `${dateText(parts)} ${clockText(parts, digits)}`,
  ),
  ZonedTime: struct("string", [...TIME, "offsetSeconds"], zonedClockText),
  ZonedTimestamp: struct(
    "timestamp",
    [...DATE, ...TIME, "offsetSeconds"],
    (parts, digits) => `${dateText(parts)}T${zonedClockText(parts, digits)}`,
  ),
  Duration: struct("string", DURATION, durationText),
};

export const STRUCTURED_TIMES: [string, FieldType][] = Object.entries(STRUCTS).map(([name, type]) => [
  `io.debezium.time.Structured${name}`,
  type,
]);

/** Decodes such a struct without a schema. It is recognized by having exactly the members of one of these types. */
export function structuredTime(value: Value, dialect: Dialect): Value | undefined {
  if (!isValueObject(value) || (value.nanos === undefined && value.specialValue === undefined)) return undefined;
  const names = Object.keys(value).filter((name) => !["specialValue", "precision", "zoneId"].includes(name));
  return Object.values(STRUCTS)
    .find(({ members }) => members.length === names.length && members.every((name) => names.includes(name)))
    ?.convert(value, dialect);
}

function struct<Member extends string>(type: FieldType["type"], members: readonly Member[], spell: Spell<Member>) {
  const convert: Convert = (value, dialect) => {
    if (!isValueObject(value)) return undefined;
    if (value.specialValue) return INFINITIES.get(value.specialValue);
    if (!members.every((name) => Number.isSafeInteger(value[name]))) return undefined;
    const { precision, nanos } = value;
    const stated = typeof precision === "number" && dialect !== "mysql" ? precision : 6;
    const fits = (digits: number): boolean => stated <= digits && Number(nanos) % 10 ** (9 - digits) === 0;
    return spell(value as Record<Member, number>, [3, 6].find(fits) ?? 9, dialect);
  };
  return { type, members, convert };
}

/** A date that no calendar has, such as MySQL's 0000-00-00, keeps its digits and fits only `string`. */
function dateText({ year, month, day }: Record<(typeof DATE)[number], number>): string {
  return `${year < 0 ? "-" : ""}${padded(year, 4)}-${padded(month)}-${padded(day)}`;
}

function clockText({ hour, minute, second, nanos }: Record<(typeof TIME)[number], number>, digits: number): string {
  return `${padded(hour)}:${padded(minute)}:${padded(second)}.${padded(nanos, 9).slice(0, digits)}`;
}

function zonedClockText(parts: Record<(typeof TIME)[number] | "offsetSeconds", number>, digits: number): string {
  const seconds = Math.abs(parts.offsetSeconds);
  const offset = `${padded(seconds / 3600)}:${padded((seconds / 60) % 60)}${seconds % 60 ? `:${padded(seconds % 60)}` : ""}`;
  return clockText(parts, digits) + (seconds === 0 ? "Z" : `${parts.offsetSeconds < 0 ? "-" : "+"}${offset}`);
}

/** MySQL's TIME comes as a duration. An interval is spelled as by `interval.handling.mode=string`. */
function durationText(parts: Record<(typeof DURATION)[number], number>, digits: number, dialect?: Dialect): string {
  const { years, months, days, hours, minutes, seconds, nanos } = parts;
  if (dialect === "mysql") {
    const sign = Math.min(hours, minutes, seconds, nanos) < 0 ? "-" : "";
    return sign + clockText({ hour: hours, minute: minutes, second: seconds, nanos }, digits);
  }
  return `P${years}Y${months}M${days}DT${hours}H${minutes}M${fromUnscaled(BigInt(seconds) * 10n ** 9n + BigInt(nanos), 9)}S`;
}

function padded(number: number, digits = 2): string {
  return String(Math.floor(Math.abs(number))).padStart(digits, "0");
}
