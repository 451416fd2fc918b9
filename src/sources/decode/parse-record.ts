import { parseExact, RefusedJsonError } from "../../model/values/exact-json.js";
import { isValueObject, type Value } from "../../model/values/value.js";
import { badRecord } from "./fields.js";

const ESCAPED_SURROGATE = /\\ud[89a-f]/i;

const COMMON_MISTAKES: [RegExp, string][] = [
  [/\0/, "NUL characters, as in UTF-16"],
  [/,\s*[}\]]/, "a comma before a closing bracket"],
  [/":\s*-?(?:NaN|Infinity)\s*[,}]/, "NaN or Infinity without quotes"],
];

/** Parses a record's JSON. Unlike V8's own errors, the ones thrown here quote no value. */
export function parseRecord(text: string): Value {
  let value: Value;
  try {
    value = parseExact(text);
  } catch (error) {
    if (error instanceof RefusedJsonError) throw badRecord(`the record cannot be read: ${error.message}`);
    if (!(error instanceof SyntaxError)) throw error;
    throw badRecord(`the record is not valid JSON${whereAndWhy(text, error)}`);
  }
  if (text.includes("\\") && ESCAPED_SURROGATE.test(text) && !isWellFormed(value)) {
    throw badRecord(
      "the record holds half of a Unicode character (a lone surrogate from \\ud800 to \\udfff), which UTF-8 cannot store",
      "Fix the text in the record and in the source. It was probably truncated in the middle of a character.",
    );
  }
  return value;
}

function whereAndWhy(text: string, { message }: SyntaxError): string {
  const offset = / in JSON at position (\d+)(?: \(line \d+ column \d+\))?$/.exec(message)?.[1];
  const mistake = COMMON_MISTAKES.find(([pattern]) => pattern.test(text))?.[1];
  return (offset ? ` at its character ${Number(offset) + 1}` : "") + (mistake ? `: it seems to have ${mistake}` : "");
}

function isWellFormed(value: Value): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (Array.isArray(value)) return value.every(isWellFormed);
  return !isValueObject(value) || Object.entries(value).every(isWellFormed);
}
