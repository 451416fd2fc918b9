import { describe, expect, test } from "vitest";
import type { SettingsInput } from "../../../src/index.js";
import { hasPostgres } from "../../support/postgres.js";
import { labOn, loaded, record, TABLE, verifyIn } from "../verify/support.js";
import { usePostgres } from "./support.js";

const AS_TEXT = { map: { types: { V: "string" } } };

describe.runIf(hasPostgres)("an initial load spells values as the stream does", () => {
  const postgres = usePostgres();
  const create = (type: string, values: string[]) =>
    postgres.query(`CREATE TABLE ${TABLE} ("ID" int PRIMARY KEY, "V" ${type});
      INSERT INTO ${TABLE} VALUES ${values.map((value, at) => `(${at}, '${value}')`)}`);
  const cellsOf = async (lab: ReturnType<typeof labOn>) => (await lab.rows()).map(({ V }) => V);

  test.each<[string, string[], unknown[], SettingsInput, string[]]>([
    ["bytea", ["\\x1234", "\\xfffe"], ["1234"], {}, ["1234", "fffe"]],
    ["bytea", ["\\xd76df8", "\\x00"], ["1234"], AS_TEXT, ["1234", "AA=="]],
    ["bytea", ["\\xfffe"], [], AS_TEXT, ["fffe"]],
    ["bytea", ["\\xfffe"], [], { format: { binaryHandlingMode: "hex" } }, ["//4="]],
    ["time", ["00:00:05", "00:00:07"], [5000], {}, ["5000", "7000"]],
    ["timestamp", ["1970-01-01 00:00:05", "1970-01-01 00:00:07"], [5000], {}, ["5000", "7000"]],
    ["interval", ["1 day", "2 days"], [86400000000], {}, ["86400000000", "172800000000"]],
    ["interval", ["1 day", "2 days"], ["P0Y0M1DT0H0M0S"], AS_TEXT, ["P0Y0M1DT0H0M0S", "P0Y0M2DT0H0M0S"]],
    ["interval", ["1 mon"], [], {}, ["P0Y1M0DT0H0M0S"]],
    ["interval", ["1 mon"], [], AS_TEXT, ["1 mon"]],
    ["interval", ["1 day"], [], { map: { types: { V: "bigint" } } }, ["86400000000"]],
    ["numeric[]", ["{1.5,NULL}"], [], {}, ["[1.5,null]"]],
    ["money", ["12.50"], [], {}, ["12.5"]],
    ["bit(1)", ["1"], [], {}, ["true"]],
    ["bit(10)", ["1000000010"], [], {}, ["AgI="]],
    ["jsonb", ['{"a": 1}'], [], {}, ['{"a": 1}']],
  ])("%s %j after %j, with %j", async (type, values, sent, settings, cells) => {
    await create(type, values);
    const lab = labOn(postgres, settings);
    await lab.load(...sent.map((V, ID) => record("I", { after: { ID, V } })));
    expect(await cellsOf(await loaded(lab))).toEqual(cells);
    expect(await verifyIn(lab)).toMatchObject({ differingRows: 0, notCompared: [] });
  });

  test("also where it closes the gap to a stream that began later", async () => {
    await create("interval", Array(300).fill("1 day"));
    const lab = await loaded(labOn(postgres));
    await lab.load(record("U", { after: { ID: 299, V: 86400000000 } }));
    expect(await cellsOf(await loaded(lab))).toEqual(Array(300).fill("86400000000"));
  });

  test("and so meets a key that the stream has in hex", async () => {
    await postgres.query(`CREATE TABLE ${TABLE} ("V" bytea PRIMARY KEY); INSERT INTO ${TABLE} VALUES ('\\x00ff')`);
    const lab = labOn(postgres, { map: { keys: ["V"], types: { V: "string" } } });
    await lab.load(record("I", { after: { V: "00ff" } }));
    expect(await cellsOf(await loaded(lab))).toEqual(["00ff"]);
  });

  test("or stops at a value whose spelling is not known, until the column is declared", async () => {
    await create("float8[]", ["{1}", "{{1}}", "{2}"]);
    const lab = labOn(postgres);
    await expect(loaded(lab)).rejects.toMatchObject({ fix: expect.stringContaining("Declare V as string") });
    Object.assign(lab.settings, AS_TEXT);
    expect(await cellsOf(await loaded(lab))).toEqual(["{1}", "{{1}}", "{2}"]);
  });
});
