import type { StagemergeError } from "../../model/errors.js";
import { valueAt } from "../../model/values/exact-json.js";
import { JsonScanner, JsonSyntaxError, RefusedJsonError, ROOT } from "../../model/values/json-scanner.js";
import type { Value } from "../../model/values/value.js";
import { badRecord } from "./fields.js";

const COMMON_MISTAKES: [RegExp, string][] = [
  [/\0/, "NUL characters, as in UTF-16"],
  [/,\s*[}\]]/, "a comma before a closing bracket"],
  [/":\s*-?(?:NaN|Infinity)\s*[,}]/, "NaN or Infinity without quotes"],
];

const shared = new JsonScanner();

export function parseRecord(bytes: Buffer): Value {
  scanRecord(shared, bytes);
  return valueAt(shared, ROOT);
}

/** Scans UTF-8 that must be one record. The errors that it throws quote no value. */
export function scanRecord(scanner: JsonScanner, bytes: Buffer): void {
  try {
    scanner.scanWhole(bytes);
  } catch (error) {
    if (error instanceof RefusedJsonError) throw badRecord(`the record cannot be read: ${error.message}`);
    throw error instanceof JsonSyntaxError ? notJson(bytes, error) : error;
  }
  if (!scanner.hasLoneSurrogate) return;
  throw badRecord(
    "the record holds half of a Unicode character (a lone surrogate from \\ud800 to \\udfff), which UTF-8 cannot store",
    "Fix the text in the record and in the source. It was probably truncated in the middle of a character.",
  );
}

function notJson(bytes: Buffer, { at }: JsonSyntaxError): StagemergeError {
  const text = bytes.toString();
  const mistake = COMMON_MISTAKES.find(([pattern]) => pattern.test(text))?.[1];
  const where = `at its character ${bytes.toString("utf8", 0, at).length + 1}`;
  return badRecord(`the record is not valid JSON ${where}${mistake ? `: it seems to have ${mistake}` : ""}`);
}
