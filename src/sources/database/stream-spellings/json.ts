// JSON texts, which are equal if they hold the same values.
import { plainDecimal } from "../../../model/values/decimal.js";
import { parseExact } from "../../../model/values/exact-json.js";
import { isValueObject, numberText, type Value } from "../../../model/values/value.js";
import type { Spellings } from "./spelling.js";
import { withoutZeros } from "./times.js";

/** A number with more digits than MySQL's DECIMAL is a double. */
const MOST_DECIMAL_DIGITS = 65;
/** Up to this many digits, a double prints as it was written. */
const SHORT_DIGITS = 15;

const STRING_OR_SPACE = /"[^"\\]*(?:\\.[^"\\]*)*"| /g;
const TIME = /^(\d{4}-\d\d-\d\d |-?\d?)\d\d:\d\d:\d\d\.\d{6}$/;

/** Undefined for text that is no JSON. */
export function parseJson(text: string): Value | undefined {
  try {
    return parseExact(text);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** One text for a JSON value, whatever its spaces, escapes and order of members. `leaf` gives that of each scalar. */
export function jsonMeaning(text: string, leaf: (value: Value) => string = JSON.stringify): string | undefined {
  const meaningOf = (value: Value): string => {
    if (Array.isArray(value)) return `[${value.map(meaningOf).join(",")}]`;
    if (!isValueObject(value)) return leaf(value);
    const members = Object.entries(value).map(([name, member]) => `${JSON.stringify(name)}:${meaningOf(member)}`);
    return `{${members.sort().join(",")}}`;
  };
  const value = parseJson(text);
  return value === undefined ? undefined : meaningOf(value);
}

const fits = (cell: string): boolean => parseJson(cell) !== undefined;

/** Debezium sends MySQL's own text from a snapshot, and one without spaces from the log. */
export const MYSQL_JSON: Spellings = {
  all: [
    { spell: (text) => text.replace(STRING_OR_SPACE, (token) => token.trim()), fits },
    { spell: String, fits, isAsRead: true },
  ],
  meaning: (cell) => jsonMeaning(cell, mysqlScalar),
};

/** From the log, a time lacks its last zeros, bytes lack their type, and a double may have all its binary digits. */
function mysqlScalar(value: Value): string {
  if (typeof value === "string")
    return JSON.stringify(TIME.test(value) ? withoutZeros(value) : value.replace(/^base64:type\d+:/, ""));
  const text = numberText(value);
  if (text === undefined) return String(value);
  const plain = plainDecimal(text) ?? text;
  return plain.length > SHORT_DIGITS && isExactDouble(plain) ? (plainDecimal(String(Number(plain))) ?? plain) : plain;
}

function isExactDouble(plain: string): boolean {
  return (
    plain.replace(/\D/g, "").length > MOST_DECIMAL_DIGITS || plainDecimal(Number(plain).toPrecision(100)) === plain
  );
}
