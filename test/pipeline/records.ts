import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Lab, ogg } from "../support/lab.js";
import { scratchFolder } from "../support/scratch.js";

export const TABLE = "bronze.shop.item";

export const insert = (pos: number, after: object, fields = {}) => ogg("I", pos, { after, ...fields });
export const update = (pos: number, after: object, before?: object) => ogg("U", pos, { after, before });
export const statement = (pos: number, ddl: string) => ogg("DDL", pos, { ddl, primary_keys: undefined });
export const alter = (pos: number, clause: string) => statement(pos, `alter table SHOP.ITEM ${clause}`);

/** Writes "#1.50" as the bare number 1.50. */
export const exactly = (record: object) => JSON.stringify(record).replace(/"#([^"]*)"/g, "$1");

const mysql = (pos: number) => ({
  connector: "mysql",
  db: "shop",
  table: "item",
  file: "b.000001",
  pos,
  row: 0,
  ts_ms: pos,
});

export const mysqlStatement = (pos: number, ddl: string) => ({
  source: mysql(pos),
  databaseName: "shop",
  ddl,
  tableChanges: [],
});

export const mysqlAlter = (pos: number, clause: string) => mysqlStatement(pos, `ALTER TABLE item ${clause}`);

/** A Debezium insert; with `schemaOfV` it comes with a schema for `id` and `v`. */
export function mysqlInsert(pos: number, after: object, schemaOfV?: object) {
  const payload = { after, source: mysql(pos), op: "c" };
  const fields = [
    { field: "id", type: "int32" },
    { field: "v", optional: true, ...schemaOfV },
  ];
  return schemaOfV
    ? { schema: { type: "struct", fields: [{ field: "after", type: "struct", fields }] }, payload }
    : payload;
}

export const labWith = (rule: object) => new Lab({ map: [rule] });
export const remerge = (lab: Lab, options = {}) => lab.use((stagemerge) => stagemerge.remerge(TABLE, options));
export const dropTable = (lab: Lab) => rmSync(join(lab.folder, "lake/bronze/shop/item"), { recursive: true });
export const valuesOf = async (lab: Lab) => (await lab.rows()).map(Object.values);

/** A new stage over a copy of the tables of `first`. */
export async function takenOver(first: Lab, rule: object) {
  const lab = labWith(rule);
  cpSync(join(first.folder, "lake"), join(lab.folder, "lake"), { recursive: true });
  return lab;
}

/** Copies a folder of the lab, and answers with a function that puts the copy back. */
export function backUp(lab: Lab, name: "lake" | ".stagemerge") {
  const [folder, copy] = [join(lab.folder, name), scratchFolder()];
  cpSync(folder, copy, { recursive: true });
  return () => {
    rmSync(folder, { recursive: true });
    cpSync(copy, folder, { recursive: true });
  };
}
