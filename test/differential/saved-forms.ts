import { type AvroRecord, avroContainer, avroJson, toAvro } from "./avro.js";
import type { Message } from "./capture.js";
import type { Form } from "./variant.js";

/** Undefined for a message that the form leaves out. */
type Print = (message: Message, offset: number) => string | undefined;

const orNothing = (json: string): string => (json === "null" ? "" : json);
const orNull = (json: string): string | null => (json === "null" ? null : json);
const asAvroJson = (json: string): string => avroJson(toAvro(json)?.datum ?? null);

const PRINT: Record<Exclude<Form, "avro">, Print> = {
  values: ({ value }) => value,
  // kafka-console-consumer with print.timestamp, print.offset and print.key
  console: ({ key, value }, offset) => `CreateTime:1767225600000\tOffset:${offset}\t${key}\t${value}`,
  // kcat -K '|'
  kcat: ({ key, value }) => `${orNothing(key)}|${orNothing(value)}`,
  // kcat -J
  "kcat-json": ({ key, value }, offset) =>
    JSON.stringify({ topic: "changes", partition: 0, offset, broker: 1, key: orNull(key), payload: orNull(value) }),
  unwrapped: ({ unwrapped }) => unwrapped || undefined,
  // kafka-avro-console-consumer with print.key
  "avro-json": ({ key, value }) => `${asAvroJson(key)}\t${asAvroJson(value)}`,
};

/** The contents of the files that hold these messages, in order. The first has the offset `start`. */
export function saveAs(form: Form, messages: Message[], start: number): (string | Buffer)[] {
  if (form !== "avro") {
    const lines = messages.flatMap((message, index) => PRINT[form](message, start + index) ?? []);
    return [lines.map((line) => `${line}\n`).join("")];
  }
  // A container has one schema.
  const runs: AvroRecord[][] = [];
  for (const record of messages.flatMap(({ value }) => toAvro(value) ?? [])) {
    if (runs.at(-1)?.[0]?.schema !== record.schema) runs.push([]);
    runs.at(-1)?.push(record);
  }
  return runs.map(avroContainer);
}
