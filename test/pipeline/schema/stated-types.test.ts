import { describe, expect, test } from "vitest";
import { Lab } from "../../support/lab.js";
import { dropTable, labWith, mysqlAlter, mysqlInsert, mysqlStatement, remerge, TABLE, takenOver } from "../records.js";

const create = (columns: string) => mysqlStatement(1, `CREATE TABLE item (id int PRIMARY KEY, ${columns})`);
const row = (pos: number, v: unknown) => mysqlInsert(pos, { id: pos, v });
const vOf = async (lab: Lab) => (await lab.rows()).map(({ v }) => v);
const typesOf = (lab: Lab) =>
  lab.use(async (stagemerge) => {
    const { columns } = await stagemerge.query(`SELECT * FROM ${TABLE}`);
    return Object.fromEntries(columns.map(({ name, type }) => [name, type]));
  });

const NINE = "2026-03-01T09:00:00.000000Z";
const NINE_MILLIS = 1772355600000;

test("records without schemas get the types and values that CREATE TABLE gives", async () => {
  const columns: [sql: string, sent: unknown, type: string, stored: string][] = [
    ["decimal(10,2)", "BOI=", "decimal(10,2)", "12.5"],
    ["decimal(10,2)", 12.5, "decimal(10,2)", "12.5"],
    ["decimal(65,2)", "/w==", "decimal(38,10)", "-0.01"],
    ["date", -1, "date", "1969-12-31"],
    ["date", "2026-03-01Z", "date", "2026-03-01"],
    ["datetime", NINE_MILLIS, "timestamp", NINE],
    ["datetime(4)", NINE_MILLIS * 1000, "timestamp", NINE],
    ["timestamp", "2026-03-01T09:00:00Z", "timestamp", NINE],
    ["time", -3_600_000_000, "string", "-01:00:00.000000"],
    ["blob", "AP8=", "binary", "AP8="],
    ["blob", "00ff00", "string", "00ff00"],
    ["bit(10)", "AgI=", "binary", "AgI="],
    ["float", 1.1, "float", "1.1"],
    ["double", 1e300, "double", "1e+300"],
    ["tinyint(1)", true, "boolean", "true"],
    ["varchar(9)", "BOI=", "string", "BOI="],
  ];
  const named = (part: number) => Object.fromEntries(columns.map((column, at) => [`c${at}`, column[part]]));
  const lab = new Lab();
  await lab.load(create(columns.map(([sql], at) => `c${at} ${sql}`).join()), mysqlInsert(2, { id: 1, ...named(1) }));
  expect(await lab.rows()).toEqual([{ id: "1", ...named(3) }]);
  expect(await typesOf(lab)).toMatchObject(named(2));
});

describe.each([
  ["decimal(10,2)", "decimal(12,4)", "BOI=", "AehI", ["12.5", "12.5"]],
  ["datetime", "datetime(6)", NINE_MILLIS, NINE_MILLIS * 1000, [NINE, NINE]],
  ["date", "datetime", 20513, NINE_MILLIS, ["2026-03-01T00:00:00.000000Z", NINE]],
  ["float", "double", 1.1, 1.1, ["1.100000023841858", "1.1"]],
])("from %s to %s, each record is read as of its position", (from, to, old, next, values) => {
  const [first, before, alter, after] = [
    create(`v ${from}`),
    row(2, old),
    mysqlAlter(3, `MODIFY v ${to}`),
    row(4, next),
  ];
  test.each([
    ["in order", "apply", [first, before, alter, after]],
    ["when it is late", "apply", [first, alter, after, before]],
    ["when it overtakes the DDL", "apply", [first, before, after, alter]],
    ["when the DDL is ignored", "ignore", [first, before, alter, after]],
  ] as const)("%s", async (_, ddl, records) => {
    const lab = new Lab({ ddl, map: [{ keys: "id" }] });
    for (const record of records) await lab.tryLoad(record);
    expect(await vOf(lab)).toEqual(values);
    await remerge(lab);
    expect(await vOf(lab)).toEqual(values);
  });
});

test("tableChanges give the types where the statement does not", async () => {
  const columns = [
    { name: "v", typeName: "DECIMAL UNSIGNED", length: 5, scale: 1, defaultValueExpression: "it's" },
    { name: "left_out", typeName: "DATE" },
  ];
  const tableChanges = [{ id: '"shop"."item"', table: { primaryKeyColumnNames: ["id"], columns } }];
  const lab = new Lab();
  await lab.load({ ...mysqlStatement(1, "CREATE TABLE item LIKE other"), tableChanges }, row(2, "BOI="));
  expect(await lab.rows()).toEqual([{ id: "2", v: "125" }]);
});

test.each([
  ["decimal(10,2)", ["1234"], ["-26588.24"]],
  ["decimal(10,0)", ["1234"], ["1234"]],
  ["decimal(10,0)", ["1234", "BOI="], ["-2658824", "1250"]],
  ["decimal(10,0)", ["7", "1234"], ["7", "1234"]],
  ["decimal(10,2)", ["1234", "1.50"], ["1234", "1.5"]],
  ["decimal(10,0)", ["BOI=", "1234", "7", "1234"], ["1250", "-2658824", "7", "1234"]],
])("a %s that may be Base64 or digits is read like its neighbours: %j", async (type, sent, values) => {
  const rows = sent.map((v, at) => row(2 + at, v));
  const [together, apart] = [new Lab(), new Lab()];
  await together.load(create(`v ${type}`), ...rows);
  for (const record of [create(`v ${type}`), ...rows]) await apart.load(record);
  expect([await vOf(together), await vOf(apart)]).toEqual([values, values]);
});

test("a decimal that is declared as text is decoded in every row of a large batch", async () => {
  const lab = labWith({ types: { v: "string", w: "decimal(10,0)" } });
  const rows = Array.from({ length: 600 }, (_, at) => mysqlInsert(2 + at, { id: at, v: "BOI=", w: "1234" }));
  await lab.load(create("v decimal(10,2), w decimal(10,0)"), ...rows);
  expect(new Set((await lab.rows()).map(({ v, w }) => `${Number(v)} ${w}`))).toEqual(new Set(["12.5 -2658824"]));
});

test("day counts do not join the numbers that a column had before", async () => {
  const lab = new Lab({ ddl: [{ operation: "alter", action: "report" }] });
  const { errors } = await lab.tryLoad(
    create("v int"),
    row(2, 20260301),
    mysqlAlter(3, "MODIFY v date"),
    row(4, 20513),
  );
  expect(errors[0].message).toContain("has had numbers");
});

test("a DDL that is released still gives the scale of the records after it", async () => {
  const lab = new Lab();
  const alter = mysqlAlter(3, "MODIFY v decimal(12,4), ADD at datetime DEFAULT now()");
  await lab.tryLoad(create("v decimal(10,2)"), row(2, "BOI="), alter, row(4, "AehI"));
  await lab.use((stagemerge) => stagemerge.release(TABLE));
  expect(await vOf(lab)).toEqual(["12.5", "12.5"]);
});

test("milliseconds in a column of microseconds hold the table until the unit is declared", async () => {
  const lab = new Lab();
  const { errors } = await lab.tryLoad(create("v datetime(6)"), row(2, NINE_MILLIS));
  expect(errors[0].fix).toContain("timestamp(millis)");
  lab.settings.map = [{ types: { v: "timestamp(millis)" } }];
  await lab.load();
  expect(await vOf(lab)).toEqual([NINE]);
});

test("a declared unit does not outlive the type that had it", async () => {
  const lab = labWith({ types: { v: "timestamp(millis)" } });
  const records = [create("v datetime"), row(2, 1000), mysqlAlter(3, "MODIFY v datetime(6)"), row(4, 1000)];
  expect((await lab.tryLoad(...records)).errors[0].fix).toContain("out of `types`");
  lab.settings.map = [{}];
  await lab.load();
  expect(await vOf(lab)).toEqual(["1970-01-01T00:00:01.000000Z", "1970-01-01T00:00:00.001000Z"]);
});

describe("a table that has a column as it was sent", () => {
  test.each([
    ["date", 20513, "2026-03-01"],
    ["time", 1, "00:00:00.000001"],
    ["decimal(10,2)", "BOI=", "12.5"],
    ["bigint unsigned", -1, "18446744073709551615"],
  ])("is filled again as a %s", async (type, sent, stored) => {
    const lab = labWith({ keys: "id" });
    await lab.load(row(2, sent));
    await lab.load(create(`v ${type}`), row(3, sent));
    expect(await vOf(lab)).toEqual([stored, stored]);
  });

  test("is not read in the unit of a statement that may have changed it", async () => {
    const lab = labWith({ keys: "id" });
    await lab.load(row(2, 1000));
    const { errors } = await lab.tryLoad(mysqlAlter(3, "MODIFY v datetime(6)"));
    expect(errors[0].message).toContain("another unit");
    await lab.use(async (stagemerge) => stagemerge.skipDdl((await stagemerge.ddlReports())[0].id));
    await lab.load();
    expect(await vOf(lab)).toEqual(["1000"]);
  });

  test("goes on as it is, and says so, if the kept batches lack rows", async () => {
    const first = labWith({ keys: "id" });
    await first.load(mysqlInsert(2, { id: 2, w: 1 }));
    const lab = await takenOver(first, { keys: "id" });
    await lab.load(row(3000, 20513));
    await lab.load(mysqlStatement(4000, "CREATE TABLE IF NOT EXISTS item (id int, v date)"), row(5000, 20514));
    expect(await vOf(lab)).toEqual([null, "20513", "20514"]);
    expect(JSON.stringify(lab.events)).toContain("v will go on having values as Debezium sends them");

    dropTable(lab);
    await remerge(lab, { partial: true });
    expect(await vOf(lab)).toEqual(["2026-03-01", "2026-03-02"]);
  });
});
