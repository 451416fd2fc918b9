import { describe, expect, test } from "vitest";
import { Lab } from "../../support/lab.js";
import {
  alter,
  insert,
  labWith,
  mysqlAlter,
  mysqlInsert,
  mysqlStatement,
  remerge,
  statement,
  valuesOf,
} from "../records.js";

const TEXT = { type: "string" };
const MILLIS = { type: "int64", name: "io.debezium.time.Timestamp" };

async function afterAlter(type: string, value: unknown, schema: object, ...clauses: string[]) {
  const lab = new Lab();
  const create = mysqlStatement(1, `CREATE TABLE item (id int PRIMARY KEY, v ${type})`);
  await lab.load(create, mysqlInsert(2, { id: 1, v: value }, schema));
  const before = await valuesOf(lab);
  const { errors } = await lab.tryLoad(...clauses.map((clause, index) => mysqlAlter(3 + index, clause)));
  return { hold: errors[0]?.message, before, after: await valuesOf(lab) };
}

test.each<[string, string, unknown, object]>([
  ["datetime", "MODIFY v DATETIME NOT NULL", 1000, MILLIS],
  ["datetime", "MODIFY v datetime(3)", 1000, MILLIS],
  ["datetime", "CHANGE v w datetime", 1000, MILLIS],
  ["char(2)", "MODIFY v char(9)", "a", TEXT],
  ["enum('a','b')", "MODIFY v enum('c','b','a')", "a", TEXT],
  ["set('a','b')", "MODIFY v set('a','c','b')", "a,b", TEXT],
  ["json", "CHANGE v w json", "{}", TEXT],
  ["time", "MODIFY v time COMMENT 'x'", "09:15:02", TEXT],
  ["boolean", "MODIFY v boolean NOT NULL", 1, { type: "int16" }],
  ["tinyint(1)", "MODIFY v bool NULL", 1, { type: "int16" }],
  ["bool", "CHANGE v w tinyint(1)", true, { type: "boolean" }],
  ["decimal(10,2)", "MODIFY v decimal(12,2)", "1.50", TEXT],
  ["decimal(10,2)", "MODIFY v decimal(12,2)", 1.5, { type: "double" }],
  ["float", "MODIFY v float NOT NULL", 1.1, { type: "float" }],
  ["float", "MODIFY v float NOT NULL", 1.5, { type: "double" }],
])("MySQL's %s keeps its values through %s", async (type, clause, value, schema) => {
  const { hold, before, after } = await afterAlter(type, value, schema, clause);
  expect({ hold, after }).toEqual({ hold: undefined, after: before });
});

test.each<[string, string[], unknown, object]>([
  ["datetime(3)", ["MODIFY v datetime"], 1001, MILLIS],
  ["datetime", ["MODIFY v datetime(3)", "MODIFY v datetime"], 1000, MILLIS],
  ["datetime", ["MODIFY v timestamp"], 1000, MILLIS],
  ["datetime", ["MODIFY v date"], 1000, MILLIS],
  ["varchar(9)", ["MODIFY v char(9)"], "a ", TEXT],
  ["varchar(9)", ["MODIFY v enum('A')"], "a", TEXT],
  ["enum('a','b')", ["MODIFY v enum('A','b')"], "a", TEXT],
  ["set('a','b')", ["MODIFY v set('b','a')"], "a,b", TEXT],
  ["text", ["MODIFY v json"], "{ }", TEXT],
  ["binary(2)", ["MODIFY v binary(4)"], "AAA=", { type: "bytes" }],
  ["decimal(10,2)", ["MODIFY v decimal(12,1)"], "1.55", TEXT],
  ["double", ["MODIFY v float"], 1.23456789012, { type: "double" }],
])("MySQL's %s is held at %j", async (type, clauses, value, schema) => {
  expect((await afterAlter(type, value, schema, ...clauses)).hold).toContain(clauses.at(-1));
});

test("a TINYINT(1) that MySQL restates as BOOLEAN takes true and false as 1 and 0", async () => {
  const lab = new Lab();
  await lab.load(
    mysqlStatement(1, "CREATE TABLE item (id int PRIMARY KEY, v tinyint(1))"),
    mysqlInsert(2, { id: 1, v: 1 }, { type: "int16" }),
    mysqlAlter(3, "MODIFY v boolean NOT NULL"),
    mysqlInsert(4, { id: 2, v: true }, { type: "boolean" }),
    mysqlInsert(5, { id: 3, v: false }, { type: "boolean" }),
  );
  expect((await valuesOf(lab)).map(String)).toEqual(["1,1", "2,1", "3,0"]);
});

test("Oracle's DATE and CHAR may be restated, but a CHAR may not grow", async () => {
  const lab = new Lab();
  await lab.load(
    statement(1, "create table shop.item (id number(9) primary key, d date, c char(1))"),
    insert(2, { ID: 1, D: "2026-03-01 09:15:02", C: "Y" }),
    alter(3, "modify (d date not null, c char(1) default 'N')"),
  );
  expect(await valuesOf(lab)).toEqual([["1", "2026-03-01T09:15:02.000000Z", "Y"]]);
  expect((await lab.tryLoad(alter(4, "modify (c char(2))"))).errors[0].message).toContain("may pad");
});

test("what happens to an excluded column holds nothing", async () => {
  const lab = labWith({ excludeColumns: "CARD" });
  await lab.load(insert(1, { ID: 1 }), alter(2, "add card date default sysdate"), alter(3, "modify (card char(20))"));
  expect(await valuesOf(lab)).toEqual([["1"]]);
});

test.each([
  "CHANGE card pan json",
  "CHANGE CARD pan text",
  "CHANGE COLUMN `card` `pan` text, ENGINE=BLACKHOLE",
  "DROP PRIMARY KEY, RENAME COLUMN card TO pan",
])("an excluded column stays out after %s, whatever the policy", async (clause) => {
  const lab = new Lab({ ddl: "report", map: [{ keys: "id", excludeColumns: "card" }] });
  const { errors } = await lab.tryLoad(
    mysqlInsert(1, { id: 1, card: "secret" }),
    mysqlAlter(2, clause),
    mysqlInsert(3, { id: 2, pan: "secret" }),
  );
  expect(errors[0].fix).toContain("Add pan to `excludeColumns`");
  expect(await lab.rows()).toEqual([{ id: "1" }]);
});

test("skipping the rename of an excluded column does not let it in", async () => {
  const lab = labWith({ excludeColumns: "CARD" });
  const file = lab.write([alter(1, "rename column card to pan"), insert(2, { ID: 1, PAN: "secret" })]);
  const { errors } = await lab.use(async (stagemerge) => {
    await stagemerge.load([file]);
    await stagemerge.skipDdl((await stagemerge.ddlReports())[0].id);
    return stagemerge.load([file]);
  });
  expect(errors[0].fix).toContain("Add PAN to `excludeColumns`");
});

test("a column that is renamed to an excluded name does not pass its values to a new one of its old name", async () => {
  const lab = labWith({ excludeColumns: "V_OLD" });
  await lab.load(insert(1, { ID: 1, V: "old" }), alter(2, "rename column v to v_old"), alter(3, "add v number"));
  expect(await lab.rows()).toEqual([{ ID: "1", V: null }]);
});

const DAYS = { type: "int32", name: "io.debezium.time.Date" };

describe.each([
  ["in one batch", (lab: Lab, records: object[]) => lab.load(...records)],
  [
    "one by one",
    async (lab: Lab, records: object[]) => {
      for (const record of records) await lab.load(record);
    },
  ],
])("a column that only schemas widen, %s", (_, load) => {
  test.each<[string, string, [unknown, object], [unknown, object], string[]]>([
    ["a float", "UTC", [1.1, { type: "float" }], [1.1, { type: "double" }], ["1.100000023841858", "1.1"]],
    ["a date", "UTC", [1, DAYS], [1000, MILLIS], ["1970-01-02T00:00:00.000000Z", "1970-01-01T00:00:01.000000Z"]],
    ["a date", "Asia/Tokyo", [1, DAYS], [0, MILLIS], ["1970-01-01T15:00:00.000000Z", "1969-12-31T15:00:00.000000Z"]],
  ])("%s in %s has the source's values", async (_type, timeZone, [old, narrow], [v, wide], values) => {
    const lab = new Lab({ timeZone, map: [{ keys: "id" }] });
    await load(lab, [mysqlInsert(1, { id: 1, v: old }, narrow), mysqlInsert(2, { id: 2, v }, wide)]);
    expect((await lab.rows()).map((row) => row.v)).toEqual(values);
    await remerge(lab);
    expect((await lab.rows()).map((row) => row.v)).toEqual(values);
  });
});

test("a DATE that becomes a DATETIME is at midnight", async () => {
  const { hold, after } = await afterAlter("date", 20513, DAYS, "MODIFY v datetime");
  expect({ hold, after }).toEqual({ hold: undefined, after: [["1", "2026-03-01T00:00:00.000000Z"]] });
});

test.each([
  [null, "NOT NULL"],
  [5, undefined],
])("MySQL's NOT NULL over the value %j holds for %j", async (value, reason) => {
  const { hold } = await afterAlter("int", value, { type: "int32" }, "MODIFY v int NOT NULL DEFAULT 7");
  expect(hold?.match(/(?<=makes v )NOT NULL/)?.[0] ?? hold).toBe(reason);
});

test.each([
  ["in the batch that has a date", 0],
  ["before a key change takes a date along", 1],
])("a schema widens a date to a timestamp %s", async (_, cut) => {
  const [day, time] = [
    { type: "int32", name: "io.debezium.time.Date" },
    { type: "int64", name: "io.debezium.time.Timestamp" },
  ];
  const moved = mysqlInsert(2, { id: 2, v: "__debezium_unavailable_value" }, { type: "int64" });
  const removed = { ...moved.payload, op: "d", before: { id: 1 }, after: null };
  const records = [mysqlInsert(1, { id: 1, v: 1 }, day), removed, moved.payload, mysqlInsert(3, { id: 3, v: 5 }, time)];
  const lab = labWith({ keys: "id" });
  await lab.load(...records.slice(0, cut));
  await lab.load(...records.slice(cut));
  expect((await lab.rows()).map(({ v }) => v)).toEqual(["1970-01-02T00:00:00.000000Z", "1970-01-01T00:00:00.005000Z"]);
});
