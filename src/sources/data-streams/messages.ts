import { isUtf8 } from "node:buffer";
import { isKind, type StagemergeError } from "../../model/errors.js";
import { isValueObject, type Value } from "../../model/values/value.js";
import { badRecord } from "../decode/fields.js";
import { parseRecord } from "../decode/parse-record.js";
import { splitRecords } from "../decode/record-bounds.js";

/** One record of a message: its parsed value, or its text with the reason why that cannot be parsed. */
export type Item = { value: Value } | { text: string; fault: StagemergeError };

/** The records of a message, out of their CloudEvents envelopes. */
export function itemsOf(message: Buffer): Item[] {
  const whole = parse(message);
  const items = "value" in whole ? [whole] : recordsOf(message).map(parse);
  return items.flatMap((item): Item[] => ("value" in item ? unwrap(item.value).map((value) => ({ value })) : [item]));
}

function parse(bytes: Buffer): Item {
  if (!isUtf8(bytes)) return { text: bytes.toString(), fault: badRecord("the record is not valid UTF-8") };
  try {
    return { value: parseRecord(bytes) };
  } catch (error) {
    if (!isKind(error, "input")) throw error;
    return { text: bytes.toString(), fault: error };
  }
}

/** Splits a message that does not parse as a whole, so that one bad record does not spoil its neighbours. */
function recordsOf(message: Buffer): Buffer[] {
  // Latin-1 gives one character for each byte, which is enough to find brackets and quotes.
  return splitRecords(message.toString("latin1")).map(([start, end]) => message.subarray(start, end));
}

function unwrap(value: Value): Value[] {
  if (Array.isArray(value)) return value.flatMap(unwrap);
  return isValueObject(value) && value.specversion !== undefined && value.data !== undefined
    ? unwrap(value.data)
    : [value];
}
