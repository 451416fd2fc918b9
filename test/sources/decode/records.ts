import { expect } from "vitest";
import { type Change, parsedImage } from "../../../src/model/change.js";
import type { SourceRecord } from "../../../src/model/source.js";
import { createDecoder } from "../../../src/sources/decode/decoder.js";

export const decoder = createDecoder({ timeZone: "UTC" });

export function goldenGate(fields: object = {}): object {
  const metadata = { op_type: "I", op_ts: "2026-03-01 09:15:02.000001", pos: "00000000070000012345" };
  return { table: "SHOP.ITEM", ...metadata, after: { ID: 7 }, ...fields };
}

export function debezium(fields: object = {}, source: object = {}): object {
  const origin = { connector: "oracle", db: "PDB1", schema: "SHOP", table: "ITEM", ts_ms: 1772356502000, ...source };
  return { before: null, after: { ID: 7 }, source: origin, op: "c", ts_ms: 1772356503120, ...fields };
}

export function withSchema(columns: object[], payload: object): object {
  const fields = ["before", "after"].map((field) => ({ type: "struct", fields: columns, field }));
  return { schema: { type: "struct", fields }, payload };
}

export function decode(record: object | string): SourceRecord {
  return withParsedImages(decoder.decode(typeof record === "string" ? record : JSON.stringify(record), "here"));
}

export function withParsedImages(record: SourceRecord): SourceRecord {
  for (const change of record.changes)
    for (const image of ["before", "after"]) change[image] &&= parsedImage(change[image]);
  return { ...record, text: String(record.text) };
}

export function changeOf(record: object | string): Change {
  const { changes, fault } = decode(record);
  expect(fault).toBeUndefined();
  expect(changes).toHaveLength(1);
  return changes[0] as Change;
}

/** The message and the fix. */
export function faultOf(record: object | string): string {
  const { changes, fault } = decode(record);
  expect(changes).toEqual([]);
  expect(fault?.kind).toBe("input");
  return `${fault?.message} ${fault?.fix}`;
}
