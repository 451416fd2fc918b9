import { describe, expect, test } from "vitest";
import type { Value } from "../../../src/model/values/value.js";
import { databaseSettings } from "../../../src/settings/database-settings.js";
import { oracle } from "../../../src/sources/database/oracle.js";
import { SourceDatabase } from "../../../src/sources/database/source-database.js";
import { usePostgres } from "../../app/initial-load/support.js";
import { hasPostgres } from "../../support/postgres.js";
import { valuesOf, withTable } from "./support.js";

describe.runIf(hasPostgres)("looking up rows in PostgreSQL", () => {
  const postgres = usePostgres();
  const find = (width: number, keys: Value[][], keysOnly = false) =>
    withTable({ url: postgres.url }, "t", (table) =>
      valuesOf(table.rowsWithKeys(table.columns.slice(0, width), keys, { keysOnly })),
    );

  test("finds each row once, over several statements", async () => {
    await postgres.query(`CREATE TABLE "SHOP".t (id int PRIMARY KEY, name text);
      INSERT INTO "SHOP".t SELECT n, 'n' || n FROM generate_series(1, 3000) n`);
    const ids = Array.from({ length: 1200 }, (_, index) => 2 * index + 1);
    const keys = [...ids, "1", "1.0", 5000, "99999999999", 2.5, "x", null].map((id) => [id]);
    expect((await find(1, keys)).sort(([a], [b]) => Number(a) - Number(b))).toEqual(ids.map((id) => [id, `n${id}`]));
    expect(await find(1, [[7]], true)).toEqual([[7, null]]);
  });

  test("takes cells for keys, matches NULL, and skips what only the database can refuse", async () => {
    await postgres.query(`CREATE TYPE "SHOP".mood AS ENUM ('ok', 'sad');
      CREATE TABLE "SHOP".t (mood "SHOP".mood, at timestamp, bytes bytea, n int);
      INSERT INTO "SHOP".t VALUES ('ok', '2026-03-01 09:15:02', '\\x00ff', 1), ('sad', NULL, '\\x', 2), ('sad', now(), '\\x', 3)`);
    const rows = await find(3, [
      ["glad", null, ""],
      ["ok", "2026-03-01T09:15:02.000000Z", "AP8="],
      ["ok", "yesterday", ""],
      ["sad", null, ""],
    ]);
    expect(rows.map((row) => row[3])).toEqual([1, 2]);
  });

  test("reads the database's clock", async () => {
    const before = Date.now();
    const now = await SourceDatabase.use(databaseSettings.parse({ url: postgres.url }), (database) => database.now());
    expect(now / 1000).toBeGreaterThanOrEqual(before);
    expect(now / 1000).toBeLessThan(Date.now() + 1);
  });
});

test.each([
  ["DATE", "2026-03-01 09:15:02", true],
  ["DATE", "2026-03-01 09:15:02.500000", false],
  ["NUMBER", "-12.5", true],
  ["NUMBER", "NaN", false],
  ["NUMBER", "1".repeat(127), false],
])("whether Oracle's %s can be compared with %s", (sqlType, text, expected) => {
  expect(oracle.storedAs?.({ name: "K", type: undefined, sqlType }, text)).toEqual(expected ? [text] : []);
});
