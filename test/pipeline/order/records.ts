// Debezium's records of shop.item, with the fields that its connectors really send.
import { Lab } from "../../support/lab.js";

export const TABLE = "bronze.shop.item";

/** In milliseconds, so many seconds after 2026-03-01T09:00:00Z. */
export const at = (second: number) => Date.UTC(2026, 2, 1, 9, 0, second);

export const insert = (id: number, v: string) => ({ op: "c", before: null, after: { id, v } });
export const update = (id: number, old: string, v: string) => ({ op: "u", before: { id, v: old }, after: { id, v } });
export const remove = (id: number, v: string) => ({ op: "d", before: { id, v }, after: null });
export const read = (id: number, v: string) => ({ op: "r", before: null, after: { id, v } });

export function mysql(change: object, second: number, source: object) {
  const usual = { connector: "mysql", name: "shop", db: "shop", table: "item", file: "bin.000001", row: 0 };
  return { ...change, source: { ...usual, server_id: 1, ts_ms: at(second), ...source } };
}

export function postgres(change: object, second: number, [lastCommit, lsn]: (number | null)[], source = {}) {
  const sequence = JSON.stringify([lastCommit && String(lastCommit), String(lsn)]);
  const usual = { connector: "postgresql", name: "shop", db: "db", schema: "shop", table: "item" };
  return { ...change, source: { ...usual, sequence, lsn, ts_ms: at(second), ...source } };
}

/** Stamps records as a connector does that sends them in one go, from this second on. */
export function sent(second: number, records: object[]) {
  return records.map((record, index) => ({ ...record, ts_us: at(second) * 1000 + 37 * index + 1 }));
}

export const keyed = (rule = {}, settings = {}) => new Lab({ map: [{ keys: ["id"], ...rule }], ...settings });

export async function rowsOf(lab: Lab, table = TABLE) {
  return (await lab.rows(table)).map(({ id, v }) => `${id} ${v}`);
}
