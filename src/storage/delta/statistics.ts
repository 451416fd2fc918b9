import { decimalOf, isInteger } from "../../model/column.js";
import { plainDecimal } from "../../model/values/decimal.js";
import { parseExact, stringifyExact } from "../../model/values/exact-json.js";
import { formatTimestamp, parseTimestamp } from "../../model/values/time.js";
import { ExactNumber, type Value, type ValueObject } from "../../model/values/value.js";
import { type Field, typeName } from "./schema.js";

/** What DuckDB reports of a column that it wrote. It truncates long strings to bounds that still hold. */
export interface WrittenColumn {
  min?: string;
  max?: string;
  null_count?: string;
  has_nan?: string;
}

/** The `stats` of an `add` action. A bound that cannot be written so that every reader takes it right is left out. */
export function formatStatistics(numRecords: number, columns: [Field, WrittenColumn][]): string {
  const byName = (value: (type: string, written: WrittenColumn) => Value | undefined): Value =>
    Object.fromEntries(
      columns.flatMap(([field, written]) => {
        const member = value(typeName(field.type), written);
        return member === undefined ? [] : [[field.name, member]];
      }),
    );
  return stringifyExact({
    numRecords,
    minValues: byName((type, written) => boundsOf(type, written)?.[0]),
    maxValues: byName((type, written) => boundsOf(type, written)?.[1]),
    nullCount: byName((_, { null_count }) => (null_count === undefined ? undefined : Number(null_count))),
  });
}

/** The `stats` of a file that has a deletion vector. They tell readers that a bound may be that of a deleted row. */
export function withWideBounds(stats: string): string {
  return stringifyExact({ ...(parseExact(stats) as ValueObject), tightBounds: false });
}

export function isNumeric(type: string): boolean {
  return isInteger(type) || decimalOf(type) !== undefined;
}

function boundsOf(type: string, { min, max, has_nan }: WrittenColumn): [Value, Value] | undefined {
  if (min === undefined || max === undefined || has_nan === "true") return undefined;
  const [low, high] = [bound(type, min, 0n), bound(type, max, 999n)];
  return low === undefined || high === undefined ? undefined : [low, high];
}

/** Formats a bound. Delta keeps times to the millisecond, so `roundingMicros` are added before the rest is dropped. */
function bound(type: string, text: string, roundingMicros: bigint): Value | undefined {
  if (type === "string") return text;
  if (type === "boolean") return text === "true" || text === "1";
  if (type === "date") return /^\d{4}-\d\d-\d\d$/.test(text) ? text : undefined;
  if (type === "float" || type === "double") return Number.isFinite(Number(text)) ? Number(text) : undefined;
  if (isNumeric(type)) return new ExactNumber(plainDecimal(text) as string);
  const instant = type === "timestamp" || type === "timestamp_ntz" ? parseTimestamp(text, "UTC") : undefined;
  if (!instant) return undefined;
  const rounded = formatTimestamp(instant.micros + roundingMicros);
  // The last microseconds of the year 9999 cannot be rounded up.
  const time = rounded.startsWith("+") ? formatTimestamp(instant.micros).slice(0, -1) : rounded.slice(0, -4);
  return type === "timestamp" ? `${time}Z` : time;
}
