import { objectEnd } from "./record-bounds.js";

/** A Kafka message as a console consumer or kcat prints it, on one line. A tombstone's value is `null`. */
export interface DumpLine {
  key: string;
  value: string;
}

/** Members that records have and keys do not. */
const OF_A_RECORD =
  /"(?:op|op_type|__op|ts_ms|ddl|\$schema|partition)"\s*:|"(?:before|after)"\s*:\s*[{n]|"status"\s*:\s*"(?:BEGIN|END)"/;

/** What `print.timestamp`, `print.partition`, `print.offset` and `print.headers` put before the key. */
const LABELS =
  /^(?:(?:(?:CreateTime|LogAppendTime|Partition|Offset):-?\d+|NO_TIMESTAMP|NO_HEADERS)[^\w{]+|(?!Struct\{)[\w.-]+:[^\t]*\t(?=[^\t]*\t))*/;

/** No key, or a struct as the StringConverter prints it. Any other text is a key only before a tab and a record. */
const TEXT_KEY = /^(?:[^\t"{}[\]]+(?=\t\{)|null|NULL|Struct\{.*?\}(?=\W)|(?=[:;|]))/;
const SEPARATOR = /^[^\w"{}[\]]+/;
const NO_VALUE = /^(?:null|NULL)?$/;

/** What the tools print on standard error, which is often saved along. */
const REMARK = /^(?:Processed a total of \d+ messages|% Reached end of topic \S+ \[\d+\] at offset \d+(?:: exiting)?)$/;

/** Whether this object, at the start of a line, may be followed by its message's value. */
export function mayBeKey(object: string): boolean {
  return !OF_A_RECORD.test(object);
}

/** Splits a line into key and value; undefined if nothing precedes the value. The value is not checked. */
export function splitDumpLine(line: string): DumpLine | undefined {
  if (REMARK.test(line.trimEnd())) return { key: "", value: "null" };
  const rest = line.replace(LABELS, "");
  const key = keyOf(rest);
  const separator = key === undefined ? undefined : SEPARATOR.exec(rest.slice(key.length))?.[0];
  const value = rest.slice((key ?? "").length + (separator ?? "").length).trim();
  // kcat prints nothing for a tombstone, but a record that ends in a space or a comma is none.
  if (key !== undefined && separator && (value === "" ? /[^ ,]/.test(separator) : /^[{nN]/.test(value)))
    return { key, value: NO_VALUE.test(value) ? "null" : value };
  return rest === line || !/^[{n]/.test(rest) ? undefined : { key: "", value: rest };
}

function keyOf(text: string): string | undefined {
  if (!text.startsWith("{")) return TEXT_KEY.exec(text)?.[0];
  const end = objectEnd(text, 0);
  return typeof end === "number" && mayBeKey(text.slice(0, end)) ? text.slice(0, end) : undefined;
}
