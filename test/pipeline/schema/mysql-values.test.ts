import { expect, test } from "vitest";
import { Lab } from "../../support/lab.js";
import { exactly, mysqlAlter, mysqlInsert, mysqlStatement, remerge, valuesOf } from "../records.js";

const INT64 = { type: "int64" };
const create = (type: string) => mysqlStatement(1, `CREATE TABLE item (id int PRIMARY KEY, v ${type})`);

test.each<[string, string, object | undefined, unknown[]]>([
  ["bigint unsigned", "as signed numbers", INT64, [7, -1, "#-9223372036854775808"]],
  ["bigint(20) unsigned zerofill", "as signed numbers without a schema", undefined, [7, -1, "#-9223372036854775808"]],
  ["serial", "as Base64 without a schema", undefined, ["Bw==", "AP//////////", "AIAAAAAAAAAA"]],
  ["bigint unsigned", "as text", undefined, ["7", "18446744073709551615", "9223372036854775808"]],
])("a %s that is sent %s has its own values", async (type, _, schema, values) => {
  const lab = new Lab();
  await lab.load(create(type));
  for (const [index, v] of values.entries()) await lab.load(exactly(mysqlInsert(2 + index, { id: index, v }, schema)));
  const rows = [
    ["0", "7"],
    ["1", "18446744073709551615"],
    ["2", "9223372036854775808"],
  ];
  expect(await valuesOf(lab)).toEqual(rows);
  await remerge(lab);
  expect(await valuesOf(lab)).toEqual(rows);
});

test("a signed bigint keeps its sign", async () => {
  const lab = new Lab();
  await lab.load(create("bigint"), mysqlInsert(2, { id: 1, v: -1 }, INT64));
  expect(await valuesOf(lab)).toEqual([["1", "-1"]]);
});

test.each([
  ["enum('Small','Large') DEFAULT 'large'", "Large"],
  ["enum('Small ','Large') NOT NULL", "Small"],
  ["set('a','b','c') DEFAULT 'c,A'", "a,c"],
  ["set('a','b') NOT NULL", ""],
])("a new %s gives old rows what MySQL stores", async (definition, stored) => {
  const lab = new Lab();
  await lab.load(create("int"), mysqlInsert(2, { id: 1, v: 5 }), mysqlAlter(3, `ADD w ${definition}`));
  expect(await valuesOf(lab)).toEqual([["1", "5", stored]]);
});

test("a type that may have changed values asks for the rows again", async () => {
  const { errors } = await new Lab().tryLoad(
    create("text"),
    mysqlInsert(2, { id: 1, v: "{ }" }),
    mysqlAlter(3, "MODIFY v json"),
  );
  expect(errors[0].fix).toMatch(/`stagemerge ddl skip \w+`.* incremental snapshot/);
});

test("a default that only the source can evaluate asks for the rows again", async () => {
  const lab = new Lab();
  const { errors } = await lab.tryLoad(
    create("int"),
    mysqlInsert(2, { id: 1, v: 5 }),
    mysqlAlter(3, "ADD made timestamp DEFAULT CURRENT_TIMESTAMP"),
  );
  const [, id] = /`stagemerge ddl skip (\w+)`.* incremental snapshot/.exec(errors[0].fix);
  await lab.use((stagemerge) => stagemerge.skipDdl(id));
  const row = mysqlInsert(4, { id: 1, v: 5, made: "2026-03-01T09:00:00Z" });
  await lab.load({ ...row, op: "r", source: { ...row.source, snapshot: "incremental" } });
  expect(await valuesOf(lab)).toEqual([["1", "5", "2026-03-01T09:00:00.000000Z"]]);
});
