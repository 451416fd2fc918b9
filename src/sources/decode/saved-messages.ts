import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value, ValueObject } from "../../model/values/value.js";
import { badRecord } from "./fields.js";

/** The members of a message as `kcat -J` and `rpk topic consume` print it, and as some storage sinks save it. */
const MEMBERS = new Set(
  `topic partition offset tstype ts timestamp broker headers key payload value
  key_schema_id value_schema_id key_error payload_error`.split(/\s+/),
);

/** Whether these member names are those of a saved Kafka message. */
export function namesSavedMessage(names: (Value | undefined)[]): boolean {
  return (names.includes("key") || names.includes("offset")) && names.every((name) => MEMBERS.has(name as string));
}

/** The key and the value of a Kafka message that was saved as one object. Either may be JSON within a string. */
export function openSavedMessage(record: ValueObject): { key: string; value: Value } | undefined {
  if ((record.key === undefined && record.offset === undefined) || !namesSavedMessage(Object.keys(record)))
    return undefined;
  // With an error, kcat prints a null payload, which would pass for a tombstone.
  if (record.payload_error !== undefined)
    throw badRecord(
      "kcat could not decode this message's value",
      "Check its schema registry, and save the topic again.",
    );
  // rpk leaves out a tombstone's value.
  if (record.payload === undefined && record.value === undefined && record.topic === undefined) return undefined;
  const { key = null, payload, value } = record;
  return { key: typeof key === "string" ? key : stringifyExact(key), value: payload ?? value ?? null };
}
