const PLAIN_TYPES = [
  "boolean",
  "tinyint",
  "smallint",
  "int",
  "bigint",
  "float",
  "double",
  "string",
  "binary",
  "date",
  "timestamp",
] as const;

/** A Delta type that stagemerge writes, spelled as in Spark SQL. */
export type ColumnType = (typeof PLAIN_TYPES)[number] | `decimal(${number},${number})`;

export interface Column {
  name: string;
  type: ColumnType;
}

/** Strips a column to its name and type, for a plan or a request. */
export function bareColumn({ name, type }: Column): Column {
  return { name, type };
}

/**
 * A typed value as canonical text, so that equal values are equal strings and none passes through a float.
 *
 * | Type | Text |
 * |---|---|
 * | integers, decimal | `-12.5`: no exponent, no `+`, no leading or trailing zeros |
 * | float, double | the shortest text that reads back, as JavaScript prints it; `NaN`, `Infinity`, `-Infinity` |
 * | boolean | `true`, `false` |
 * | binary | Base64 |
 * | date | `2026-03-01` |
 * | timestamp | `2026-03-01T09:15:02.000000Z` |
 */
export type Cell = string | null;

export const MAX_PRECISION = 38;

export function isColumnType(type: string): type is ColumnType {
  const decimal = decimalOf(type);
  if (!decimal) return (PLAIN_TYPES as readonly string[]).includes(type);
  return decimal.precision >= 1 && decimal.precision <= MAX_PRECISION && decimal.scale <= decimal.precision;
}

export function decimalOf(type: string): { precision: number; scale: number } | undefined {
  const match = /^decimal\((\d+),(\d+)\)$/.exec(type);
  return match ? { precision: Number(match[1]), scale: Number(match[2]) } : undefined;
}

/** The nearest legal decimal. A source's may have a negative scale, a scale above its precision, or too many digits. */
export function nearestDecimal(precision: number, scale: number): ColumnType {
  const fractionDigits = Math.min(Math.max(scale, 0), MAX_PRECISION);
  const wholeDigits = Math.max(precision - scale, 0);
  return `decimal(${Math.min(wholeDigits + fractionDigits, MAX_PRECISION)},${fractionDigits})`;
}

export function isInteger(type: string): boolean {
  return type === "bigint" || type === "int" || type === "smallint" || type === "tinyint";
}
