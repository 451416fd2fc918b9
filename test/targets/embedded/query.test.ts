import { expect, test } from "vitest";
import { ITEM, Lake, put, rowsOf, TABLE } from "./lake.js";

test("takes three-part names in any spelling, and catalogs named like DuckDB's own", async () => {
  const { engine } = await Lake.with(ITEM, [put("1", "a")]);
  for (const catalog of ["main", "temp", "system", "memory"]) {
    await engine.create(`${catalog}.main.item`, ITEM);
    expect(await rowsOf(engine, `SELECT count(*) FROM ${catalog}.main.item`)).toEqual([["0"]]);
  }
  const sql = `-- no.such.table
    WITH b AS (FROM "BRONZE"."Shop".item) SELECT item.name, 'no.such.table', 9007199254740993, 0.10
    FROM bronze.shop.ITEM JOIN b USING (id) WHERE id IN (SELECT id FROM ${TABLE} AS c);`;
  expect(await rowsOf(engine, sql)).toEqual([["a", "no.such.table", "9007199254740993", "0.1"]]);
  expect((await rowsOf(engine, `DESCRIBE ${TABLE}`)).map(([name]) => name)).toEqual(["id", "name"]);
});

test("gives nested values as exact JSON", async () => {
  const { engine } = await Lake.open();
  const sql = `SELECT {'a"': [9007199254740993, NULL], d: 1.50, t: DATE '0001-01-01', n: 'NaN'::DOUBLE}, MAP {1: true}`;
  expect(await rowsOf(engine, sql)).toEqual([
    ['{"a\\"":[9007199254740993,null],"d":1.5,"t":"0001-01-01","n":"NaN"}', '{"1":true}'],
  ]);
});

test("keeps a U+FEFF at the start of a text, also within a nested value", async () => {
  const { engine } = await Lake.open();
  const sql = "SELECT v, [v, NULL], {s: v}, MAP {v: v} FROM (SELECT chr(65279) || 'a' AS v)";
  const v = "\ufeffa";
  expect(await rowsOf(engine, sql)).toEqual([[v, `["${v}",null]`, `{"s":"${v}"}`, `{"${v}":"${v}"}`]]);
});

test("streams a result that would not fit in memory, and can be left early", async () => {
  const { engine } = await Lake.open();
  for await (const row of (await engine.query("FROM range(1000000000000)")).rows) {
    expect(row).toEqual(["0"]);
    break;
  }
  expect(await rowsOf(engine, "SELECT 1")).toEqual([["1"]]);
});

test.each([
  [`DELETE FROM ${TABLE}`, "only reads"],
  [`WITH gone AS (DELETE FROM ${TABLE} RETURNING *) FROM gone`, "only reads"],
  [`SELECT 1; DROP TABLE ${TABLE}`, "only reads"],
  ["CREATE TABLE a.b.c AS SELECT 1", "only reads"],
  ["SELECT 1; SELECT 2", "one statement"],
  ["SHOW TABLES", "does not list tables"],
  ["FROM bronze.shop.nothing", "bronze.shop.nothing: it does not exist"],
  ["FROM shop.item", "no table shop.item"],
  ['FROM "..".shop.item', "no table ...shop.item"],
  [`SELECT nothing FROM ${TABLE}`, '"nothing" not found'],
  ["SELEC 1 2", "syntax error"],
  ["SELECT CASE WHEN range = 1000000 THEN error('late') END FROM range(1000001)", "late"],
])("refuses %s", async (sql, cause) => {
  const { engine } = await Lake.with(ITEM, []);
  await expect(rowsOf(engine, sql)).rejects.toMatchObject({ kind: "engine", message: expect.stringContaining(cause) });
});
