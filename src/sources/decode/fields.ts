import type { Image } from "../../model/change.js";
import { StagemergeError } from "../../model/errors.js";
import { isValueObject, textOf, type Value } from "../../model/values/value.js";

/** Makes the error for a record that cannot be decoded. Neither text may quote a column's value. */
export function badRecord(message: string, fix = "Fix the record, or remove it."): StagemergeError {
  return new StagemergeError("input", message, { fix });
}

/** A metadata field's value, short enough for a message. */
export function shown(value: Value | undefined): string {
  return JSON.stringify(textOf(value)?.slice(0, 80) ?? null);
}

const [ZERO, NINE] = [0x30, 0x39];

/** A whole number of any size, without leading zeros. */
export function wholeNumber(value: Value | undefined, field: string): string | undefined {
  if (value === undefined || value === null || value === "") return undefined;
  const text = textOf(value);
  if (text === undefined || !isDigits(text)) {
    throw badRecord(`${field} is ${shown(value)}, which is not a whole number`);
  }
  let start = 0;
  while (start < text.length - 1 && text.charCodeAt(start) === ZERO) start++;
  return text.slice(start);
}

/** A loop, as a regular expression takes longer to start than this takes to finish. */
function isDigits(text: string): boolean {
  for (let at = 0; at < text.length; at++) if (text.charCodeAt(at) < ZERO || text.charCodeAt(at) > NINE) return false;
  return true;
}

/** An image that is left out, null or empty is undefined. */
export function imageOf(value: Value | undefined, field: string): Image | undefined {
  if (value === undefined || value === null) return undefined;
  if (!isValueObject(value)) throw badRecord(`"${field}" is not an object of columns`);
  for (const _ in value) return value;
  return undefined;
}

/** A list of key columns. An empty one is undefined. */
export function keysOf(value: Value | undefined, field: string): string[] | undefined {
  if (value === undefined || value === null) return undefined;
  if (!Array.isArray(value) || !value.every((name) => typeof name === "string")) {
    throw badRecord(`"${field}" is not a list of column names`);
  }
  return value.length > 0 ? value : undefined;
}
