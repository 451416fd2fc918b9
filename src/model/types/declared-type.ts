import { type ColumnType, isColumnType, nearestDecimal } from "../column.js";

/** The option in a type such as `timestamp(truncate)`: permission to lose digits, or the unit of a numeric time. */
export type ConversionOption = "truncate" | "round" | "millis" | "micros" | "nanos" | "nanos,truncate";

/** An entry of the `types` setting. `reading` is its conversion option, under the name that plans store. */
export interface DeclaredType {
  type: ColumnType;
  reading?: ConversionOption;
}

const SYNONYMS: Record<string, ColumnType> = {
  long: "bigint",
  integer: "int",
  short: "smallint",
  byte: "tinyint",
  real: "float",
  bool: "boolean",
  text: "string",
};

export const TYPE_SPELLINGS =
  "string, boolean, tinyint, smallint, int, bigint, decimal(P,S), float, double, double(round), binary, date, " +
  "timestamp, timestamp(truncate), timestamp(millis), timestamp(micros) or timestamp(nanos)";

export function parseDeclaredType(text: string): DeclaredType | undefined {
  const spelled = text.toLowerCase().replace(/\s/g, "");
  const withOption =
    /^(timestamp)\((truncate|millis|micros|nanos|nanos,truncate)\)$/.exec(spelled) ??
    /^(float|double)\((round)\)$/.exec(spelled);
  if (withOption) return { type: withOption[1] as ColumnType, reading: withOption[2] as ConversionOption };

  const decimal = /^(?:decimal|numeric|number)\(([1-9]|[12]\d|3[0-8])(?:,(-?\d\d?))?\)$/.exec(spelled);
  if (decimal) return { type: nearestDecimal(Number(decimal[1]), Number(decimal[2] ?? 0)) };
  if (/^varchar2?(\(\d+\))?$/.test(spelled)) return { type: "string" };
  const type = Object.hasOwn(SYNONYMS, spelled) ? (SYNONYMS[spelled] as ColumnType) : spelled;
  return isColumnType(type) ? { type } : undefined;
}
