import type { SourceType } from "../../model/change.js";
import { decimalOf, isInteger } from "../../model/column.js";
import { plainDecimal } from "../../model/values/decimal.js";
import { exactNumber } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import type { SourceColumn } from "./source-rows.js";

/** PostgreSQL's. */
export const TIME_OF_DAY = /^time(\(\d\))? without time zone$/;

/** PostgreSQL's types whose text is a JSON number, or the name of one that is not finite. */
export const NUMBER_TYPES = /^(smallint|integer|bigint|numeric(\(.*\))?|real|double precision)$/;

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/** The numbers that are not finite, by Oracle's spelling. */
const NOT_FINITE = new Map([
  ["Nan", "NaN"],
  ["Inf", "Infinity"],
  ["-Inf", "-Infinity"],
]);

export function isNumeric(type: SourceType | undefined = "string"): boolean {
  return ["number", "float", "double"].includes(type) || isInteger(type) || decimalOf(type) !== undefined;
}

/** A number with every digit of its text. Text that is no number stays as it is, for the fold to judge. */
export function numberValue(text: string): Value {
  const number = JSON_NUMBER.test(text) ? text : plainDecimal(text);
  return number === undefined ? (NOT_FINITE.get(text) ?? text) : exactNumber(number);
}

/** How many digits after the point a time of day is read with. Undefined for a column of another type. */
export function timeOfDayDigits({ sqlType = "" }: SourceColumn): number | undefined {
  if (TIME_OF_DAY.test(sqlType)) return /\([0-3]\)/.test(sqlType) ? 3 : 6;
  return /^time(\(\d\))?$/.test(sqlType) ? 6 : undefined;
}

/** Turns a database's text for a value into the value that a change record would carry. */
export function spellerFor(column: SourceColumn, hexPrefix: string): (text: string) => Value {
  const { type, sqlType = "", spell } = column;
  if (spell) return spell;
  if (isNumeric(type)) return numberValue;
  if (type === "boolean") return (text) => text.startsWith("t");
  if (type === "binary") return (text) => Buffer.from(text.slice(hexPrefix.length), "hex").toString("base64");
  if (sqlType.endsWith(" with time zone")) return (text) => text.replace(/^(\d{4}\S+) (\S+)\+00$/, "$1T$2Z");
  const digits = timeOfDayDigits(column);
  if (!digits) return String;
  return (text) => `${text.slice(0, 8)}.${text.slice(9).padEnd(digits, "0")}`;
}
