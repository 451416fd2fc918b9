import { Kind } from "../../model/values/json-scanner.js";
import { isValueObject, type Value } from "../../model/values/value.js";

const PLACEHOLDER = "__debezium_unavailable_value";
const BYTES = Buffer.from(PLACEHOLDER);

/** The placeholder as text, as bytes in each `binary.handling.mode`, and as an hstore in JSON. */
const SPELLINGS = [
  PLACEHOLDER,
  BYTES.toString("base64"),
  BYTES.toString("hex"),
  JSON.stringify({ [PLACEHOLDER]: PLACEHOLDER }),
];

/** The name-based (version 3) UUID of the placeholder's bytes. */
const UUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

const JSON_LENGTHS = SPELLINGS.map((text) => text.length + 2);

/** An escape takes up to six bytes. */
const LONGEST_ESCAPED = 6 * Math.max(...JSON_LENGTHS);

/** Whether a string with this many bytes of JSON can be a placeholder. */
export function mayBeUnavailable(kind: number, length: number): boolean {
  if (length <= PLACEHOLDER.length) return false;
  return kind === Kind.escapedText ? length <= LONGEST_ESCAPED : JSON_LENGTHS.includes(length);
}

/** Whether Debezium sent this in place of a LOB or TOAST value that did not change. */
export function isUnavailable(value: Value | undefined): boolean {
  if (typeof value === "string") return value.length >= PLACEHOLDER.length && SPELLINGS.includes(value);
  if (isValueObject(value)) return value[PLACEHOLDER] === PLACEHOLDER;
  if (!Array.isArray(value)) return false;
  if (value.length === 1) return value[0] === UUID || isUnavailable(value[0]);
  return value.length === BYTES.length && value.every((item, index) => item === BYTES[index]);
}
