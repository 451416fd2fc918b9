import { describe, expect, test } from "vitest";
import type { SettingsInput } from "../../../src/index.js";
import { hasPostgres } from "../../support/postgres.js";
import { usePostgres } from "../initial-load/support.js";
import { labOn, loaded, record, TABLE, verifyIn } from "./support.js";

const AS_TEXT = { map: { types: { V: "string" } } };

describe.runIf(hasPostgres)("the choice of a spelling", () => {
  const postgres = usePostgres();
  const insert = (values: string[], first = 0) =>
    postgres.query(`INSERT INTO ${TABLE} VALUES ${values.map((value, at) => `(${first + at}, '${value}')`)}`);

  /** The source has `values`, and the stream has sent the first of its rows as `sent`. */
  async function labWith(type: string, values: string[], sent: unknown[], settings: SettingsInput = {}) {
    await postgres.query(`CREATE TABLE ${TABLE} ("ID" int PRIMARY KEY, "V" ${type})`);
    await insert(values);
    const lab = labOn(postgres, settings);
    await lab.load(...sent.map((V, ID) => record("I", { after: { ID, V } })));
    return lab;
  }

  test.each<[string, string, string[], unknown[], SettingsInput, string]>([
    ["the rows that agree", "bytea", ["\\x1234", "\\xfffe"], ["1234"], {}, "fffe"],
    ["the rows that agree, though they look like hex", "bytea", ["\\xd76df8", "\\x00"], ["1234"], AS_TEXT, "AA=="],
    ["the unit of the counts", "time", ["00:00:05", "00:00:07"], [5000], {}, "7000"],
    ["the column's type", "interval", ["1 day"], [7], {}, "86400000000"],
    ["the form of a value", "interval", ["1 day"], ["P0Y0M9DT0H0M0S"], {}, "P0Y0M1DT0H0M0S"],
    ["nothing, as text that loses nothing", "interval", ["1 mon"], [null], {}, "P0Y1M0DT0H0M0S"],
    ["nothing, as Debezium's default", "bytea", ["\\xfffe"], [null], {}, "//4="],
    ["the declared type", "bytea", ["\\xfffe"], [null], AS_TEXT, "fffe"],
    ["the named mode", "bytea", ["\\xfffe"], [null], { ...AS_TEXT, format: { binaryHandlingMode: "base64" } }, "//4="],
  ])("goes by %s", async (_, type, values, sent, settings, last) => {
    const lab = await labWith(type, values, sent, settings);
    expect(await verifyIn(lab, { repair: true })).toMatchObject({ repairedRows: 1 });
    expect((await lab.rows()).at(-1).V).toBe(last);
  });

  test.each<[string, string, string[], unknown[], string]>([
    ["bytes that no row explains", "bytea", ["\\x01"], ["1234"], "format.binaryHandlingMode"],
    ["two kinds of Base64 that no row tells apart", "bytea", ["\\x00", "\\xfffe"], ["AA=="], "binaryHandlingMode"],
    ["counts in no known unit", "time", ["00:00:01", "00:00:02", "00:00:03"], [1, 2, 3], "format.timePrecisionMode"],
    ["a column in an unknown spelling", "interval", ["1 day", "2 days"], ["+01 00:00:00"], "as string under `types`"],
    ["an array of arrays", "float8[]", ["{{1}}"], [null], "as string under `types`"],
    ["an unknown type", "circle", ["<(0,0),1>", "<(0,0),2>"], [null], "as string under `types`"],
  ])("writes nothing for %s", async (_, type, values, sent, fix) => {
    const lab = await labWith(type, values, sent);
    const before = await lab.rows();
    expect((await verifyIn(lab, { repair: true })).obstacle.fix).toContain(fix);
    expect(await lab.rows()).toEqual(before);
  });

  test("prefers one row from the stream to those of an initial load, and leaves those alone", async () => {
    await postgres.query(`CREATE TABLE ${TABLE} ("ID" int PRIMARY KEY, "V" interval)`);
    await insert(["1 day", "2 days", "3 days"]);
    const lab = await loaded(labOn(postgres, AS_TEXT));
    await insert(["4 days", "5 days"], 3);
    await lab.load(record("I", { after: { ID: 3, V: "P0Y0M4DT0H0M0S" } }));
    await postgres.query(`UPDATE ${TABLE} SET "V" = '6 days' WHERE "ID" = 0`);
    expect(await verifyIn(lab, { repair: true })).toMatchObject({ repairedRows: 2, notCompared: [] });
    expect((await lab.rows()).map(({ V }) => V)).toEqual([
      "P0Y0M6DT0H0M0S",
      "2 days",
      "3 days",
      "P0Y0M4DT0H0M0S",
      "P0Y0M5DT0H0M0S",
    ]);
  });

  test("prefers the named mode to the Base64 of an initial load", async () => {
    await postgres.query(`CREATE TABLE ${TABLE} ("ID" int PRIMARY KEY, "V" bytea)`);
    await insert(["\\x00"]);
    const lab = await loaded(labOn(postgres, { ...AS_TEXT, format: { binaryHandlingMode: "base64" } }));
    lab.settings.format = { binaryHandlingMode: "hex" };
    await insert(["\\x01"], 1);
    await verifyIn(lab, { repair: true });
    expect((await lab.rows()).map(({ V }) => V)).toEqual(["AA==", "01"]);
  });

  describe("of a key", () => {
    async function labWithKeys(type: string, values: string[], sent: string[]) {
      await postgres.query(`CREATE TABLE ${TABLE} ("ID" ${type} PRIMARY KEY);
        INSERT INTO ${TABLE} VALUES ${values.map((value) => `('${value}')`)}`);
      const lab = labOn(postgres, { map: { types: { ID: "string" } } });
      await lab.load(...sent.map((ID) => record("I", { after: { ID } })));
      return lab;
    }

    test.each([
      ["bytea", ["\\x00ff", "\\xff00fe01"], ["00ff", "0102"], "ff00fe01"],
      ["time", ["09:00", "14:30"], ["09:00:00.000000000", "10:00:00.000000000"], "14:30:00.000000000"],
      ["interval", ["1 day", "1 mon"], ["P0Y0M1DT0H0M0S", "P0Y0M2DT0H0M0S"], "P0Y1M0DT0H0M0S"],
    ])(
      "of type %s keeps the right row, removes the extra one and adds the missing one",
      async (type, values, sent, added) => {
        const lab = await labWithKeys(type, values, sent);
        expect(await verifyIn(lab, { repair: true })).toMatchObject({ differingRows: 2, repairedRows: 2 });
        expect((await lab.rows()).map(({ ID }) => ID).sort()).toEqual([sent[0], added]);
      },
    );

    test.each([
      ["an unknown spelling", "bytea", ["\\xff00fe01"], ["FF00FE01"]],
      ["two spellings", "bytea", ["\\x00", "\\x01"], ["01", "AA=="]],
      ["a spelling that loses something", "timetz", ["14:30+02"], ["12:30:00Z", "13:00:00Z"]],
    ])("removes no row of %s", async (_, type, values, sent) => {
      const lab = await labWithKeys(type, values, sent);
      await expect(verifyIn(lab, { repair: true, yes: true })).rejects.toThrow("key column ID in its own way");
      expect((await lab.rows()).map(({ ID }) => ID).sort()).toEqual(sent);
    });
  });
});
