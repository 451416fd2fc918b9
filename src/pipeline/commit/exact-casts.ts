// SQL that converts a whole column of loaded rows to what `CellReader` makes of each value.
//
// DuckDB's casts round, and read more spellings than a record may have. So a cast is used only for the spellings that
// its guard lets through, and only once the column's extreme values have passed `CellReader`. Those also widen the
// column as all values would. A column without a cast, or one value that fails, sends the rows to the fold.

import { decimalOf, isInteger } from "../../model/column.js";
import { capacityOf } from "../../model/types/widening.js";
import { deltaType, sqlType as sqlTypeOf } from "../../storage/delta/schema.js";
import { INSTANT } from "../../storage/duckdb/sql-text.js";
import type { SchemaColumn } from "../schema/schema.js";
import { isUnsignedBigint } from "../schema/unsigned-bigint.js";
import type { NamedColumn } from "../stage/loaded-changes.js";

/** Turns SQL for a local time into SQL for its instant, both in microseconds. That SQL fails at a skipped time. */
export type ZoneShift = (micros: string) => string;

const INTEGER = /^U?((TINY|SMALL|BIG)INT|INTEGER)$/;

const PLAIN_NUMBER = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?`;
const DAY = String.raw`\d{4}-\d\d-\d\d`;
const TIME = String.raw`${DAY}(?:[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6}0{0,3})?Z?)?`;

/** Base64 that a conversion may take for hex. */
const LIKE_HEX = "[0-9a-f]{24,}";

/** Aggregates for the values that must pass `CellReader` before `exactCast` holds. `column` may still widen. */
export function extremesOf({ stored: value, sqlType }: NamedColumn, column: SchemaColumn): string[] {
  // The first value makes it a string, as any other would.
  if (column.origin === "unknown") return [`any_value(${value})`];
  if (!capacityOf(column.type) || (sqlType === "VARCHAR" && isFixedInteger(column))) return [];
  const text = `${value}::VARCHAR`;
  const withFraction = (sql: string): string => `CASE WHEN contains(${text}, '.') THEN ${sql} END`;
  const longestFraction = `arg_max(${value}, ${withFraction(`strlen(rtrim(${text}, '0')) - strpos(${text}, '.')`)})`;
  if (sqlType !== "VARCHAR")
    return [`min(${value})`, `max(${value})`, ...(decimalOf(sqlType.toLowerCase()) ? [longestFraction] : [])];
  const isRespelled = `${value} = '-0' OR (ends_with(${value}, '0') AND contains(${value}, '.'))`;
  const longest = `arg_max(${value}, strlen(ltrim(split_part(${value}, '.', 1), '-0')))`;
  // In a type that cannot grow, a number that is too large fails its cast.
  return [longestFraction, `any_value(${value}) FILTER (${isRespelled})`, ...(column.digits ? [longest] : [])];
}

/** Undefined if there is no cast for these types. The SQL fails at a value for which it is not proven. */
export function exactCast(source: NamedColumn, column: SchemaColumn, shift: ZoneShift): string | undefined {
  if (isUnsignedBigint(column) || column.widenedFrom) return undefined;
  const { stored: value } = source;
  const cast = source.sqlType === "VARCHAR" ? fromText(source, column, shift) : fromTyped(source, column, shift);
  if (!cast?.guard) return cast?.value;
  return `CASE WHEN ${cast.guard} THEN ${cast.value} WHEN ${value} IS NOT NULL THEN error('not proven') END`;
}

/** SQL for the time that a clock shows, if the column may have times without a zone. */
export function wallClockOf({ stored, sqlType }: NamedColumn, { type }: SchemaColumn): string | undefined {
  const mayLackZone = type === "timestamp" && (sqlType === "VARCHAR" || sqlType === "TIMESTAMP");
  return mayLackZone ? `TRY_CAST(${stored} AS TIMESTAMP)` : undefined;
}

interface Cast {
  value: string;
  guard?: string;
}

function fromTyped(
  { stored: value, sqlType }: NamedColumn,
  { type }: SchemaColumn,
  shift: ZoneShift,
): Cast | undefined {
  const target = sqlTypeOf(deltaType(type));
  const isWhole = INTEGER.test(sqlType);
  if (capacityOf(type)) return isWhole || sqlType.startsWith("DECIMAL") ? { value: `${value}::${target}` } : undefined;
  if (type === "string")
    return isWhole || sqlType === "UUID" || sqlType === "TIMESTAMP" ? { value: `${value}::VARCHAR` } : undefined;
  if (type === "timestamp" && sqlType === "TIMESTAMP")
    return { guard: isInYears(value, "TIMESTAMP"), value: instantAt(shift(`epoch_us(${value})`)) };
  if (sqlType !== target) return undefined;
  if (type === "float" || type === "double") return { value: withoutNegativeZero(value) };
  if (type === "date") return { guard: isInYears(value, "DATE"), value };
  if (type === "timestamp") return { guard: isInYears(value, INSTANT), value };
  if (type === "binary") return { guard: `NOT ${matches(`base64(${value})`, LIKE_HEX)}`, value };
  return { value };
}

function fromText({ stored: text, spelling }: NamedColumn, column: SchemaColumn, shift: ZoneShift): Cast | undefined {
  const { type } = column;
  const target = sqlTypeOf(deltaType(type));
  if (isFixedInteger(column)) return { guard: `${text}::${target}::VARCHAR = ${text}`, value: `${text}::${target}` };
  if (capacityOf(type)) return { guard: matches(text, PLAIN_NUMBER), value: `${text}::${target}` };
  if (type === "boolean") return { guard: `${text} IN ('true', 'false')`, value: `${text} = 'true'` };
  if (type === "float" || type === "double")
    return { guard: isFloat(text, target), value: withoutNegativeZero(`${text}::DOUBLE::${target}`) };
  // In JSON, only a string is not its own text.
  if (type === "string")
    return { guard: spelling === "json" ? `NOT starts_with(${text}, '"')` : undefined, value: text };
  if (spelling === "json") return undefined;
  if (type === "date") return { guard: `${matches(text, DAY)} AND ${text} >= '0001'`, value: `${text}::DATE` };
  if (type === "binary") {
    const guard = `base64(from_base64(${text})) = ${text} AND NOT ${matches(text, LIKE_HEX)}`;
    return { guard, value: `from_base64(${text})` };
  }
  const micros = `epoch_us(${text}::TIMESTAMP)`;
  const shifted = shift(micros);
  const instant = shifted === micros ? micros : `CASE WHEN ends_with(${text}, 'Z') THEN ${micros} ELSE ${shifted} END`;
  return { guard: `${matches(text, TIME)} AND ${text} >= '0001'`, value: instantAt(instant) };
}

/** Its plain values change nothing about the column, so it needs no extremes. */
function isFixedInteger({ type, digits }: SchemaColumn): boolean {
  return isInteger(type) && !digits;
}

/** Any 6 digits come back from a float, and any 15 from a double. More must be the digits that the type prints. */
function isFloat(text: string, sqlType: string): string {
  const short =
    sqlType === "FLOAT" ? String.raw`[\d.]{1,6}(?:e[+-]?[0-2]?\d)?` : String.raw`[\d.]{1,15}(?:e[+-]?\d\d?)?`;
  const digitsOf = (number: string): string => `trim(replace(split_part(${number}, 'e', 1), '.', ''), '-0')`;
  const comesBack = `${digitsOf(`TRY_CAST(${text}::DOUBLE AS ${sqlType})::VARCHAR`)} = ${digitsOf(text)}`;
  const isNumber = matches(text, String.raw`${PLAIN_NUMBER}(?:e[+-]?[0-3]?\d?\d)?`);
  return `${text} IN ('NaN', 'Infinity', '-Infinity') OR (${isNumber} AND (${matches(text, `-?${short}`)} OR ${comesBack}))`;
}

function matches(text: string, pattern: string): string {
  return `regexp_full_match(${text}, '${pattern}')`;
}

function isInYears(time: string, sqlType: string): string {
  return `${time} >= '0001-01-01'::${sqlType} AND ${time} < '10000-01-01'::${sqlType}`;
}

function instantAt(micros: string): string {
  return `make_timestamptz(${micros})`;
}

/** A `Cell` has only one zero. */
function withoutNegativeZero(number: string): string {
  return `CASE WHEN ${number} = 0 THEN abs(${number}) ELSE ${number} END`;
}
