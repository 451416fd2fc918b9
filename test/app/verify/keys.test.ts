import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DatabaseTable } from "../../../src/sources/database/database-table.js";
import { hasPostgres } from "../../support/postgres.js";
import { usePostgres } from "../initial-load/support.js";
import { afterPass, labOn, loaded, record, TABLE, verifyIn, withStream } from "./support.js";

describe.runIf(hasPostgres)("looking keys up at the source", () => {
  const postgres = usePostgres();
  const create = (type: string, keys: string[]) =>
    postgres.query(`CREATE TABLE ${TABLE} ("ID" ${type} PRIMARY KEY, "N" int);
      INSERT INTO ${TABLE} VALUES ${keys.map((key) => `('${key}', 1)`)}`);

  test.each([
    ["text", "bigint", ["007", "12"]],
    ["text", "timestamp", ["2026-01-01", "2026-01-02"]],
    ["numeric(20,2)", "double(round)", ["1.26", "2"]],
  ])("removes no row whose %s key is held as %s, and still compares it", async (type, declared, keys) => {
    await create(type, keys);
    const lab = await loaded(labOn(postgres, { map: { types: { ID: declared } } }));
    const before = await lab.rows();
    expect(await afterPass(lab)).toMatchObject({ equalAt: null, said: expect.stringContaining("cannot be looked up") });
    expect(await verifyIn(lab, { repair: true })).toMatchObject({ differingRows: 0 });
    await postgres.query(`UPDATE ${TABLE} SET "N" = 2`);
    const { differingRows, obstacle } = await verifyIn(lab, { repair: true, yes: true });
    expect([differingRows, obstacle.fix, await lab.rows()]).toEqual([2, expect.stringContaining("`types`"), before]);
  });

  test.each([
    ["timestamp", {}, ["2026-03-29 04:30", "2026-10-25 02:30", "2026-01-01"]],
    ["timestamp", { ID: "date" }, ["2026-01-01", "2026-01-02"]],
    ["date", { ID: "timestamp" }, ["2026-01-01", "2026-03-29"]],
    ["char(5)", {}, ["a", "bb", ""]],
    ["text", {}, ["a", "a ", "A"]],
  ])("finds a %s key under %o", async (type, types, keys) => {
    await create(type, keys);
    const lab = await loaded(labOn(postgres, { timeZone: "Europe/Berlin", map: { types } }));
    expect(await afterPass(lab)).toMatchObject({ equalAt: expect.any(String), repairedRows: 0 });
  });

  test("does not call a table equal whose source has a key that cannot be looked up", async () => {
    await create("date", ["2026-01-01"]);
    const lab = await loaded(labOn(postgres));
    await postgres.query(`INSERT INTO ${TABLE} VALUES ('infinity', 1)`);
    expect(await afterPass(lab)).toMatchObject({ equalAt: null, said: expect.stringContaining("found again") });
    expect(await verifyIn(lab)).toMatchObject({ unfoundRows: 1 });
  });

  test.each([
    ["char(5)", "k1", "kkkk2"],
    ["numeric(20,2)", "1.5", "2.25"],
  ])("neither replaces nor doubles a row whose %s key the stream spells otherwise", async (type, ...keys) => {
    await create(type, keys);
    const lab = labOn(postgres, { map: { types: { ID: "string" } } });
    await lab.load(...keys.map((ID) => record("I", { after: { ID, N: 1 } })));
    expect((await afterPass(lab)).said).toContain("spells or pads the key column ID");
    await expect(verifyIn(lab, { repair: true })).rejects.toThrow("spells or pads");
    expect((await lab.rows()).map(({ ID }) => ID).sort()).toEqual(keys);
  });

  test("raises no alarm about a row that is deleted between the scan and the look-up", async () => {
    await create("int", ["1"]);
    const lab = withStream(await loaded(labOn(postgres, { map: { verify: "off" } }, "1s")));
    await postgres.query(`INSERT INTO ${TABLE} VALUES (2, 1)`);
    const { rowsWithKeys } = DatabaseTable.prototype;
    const lookUp = vi.spyOn(DatabaseTable.prototype, "rowsWithKeys");
    onTestFinished(() => lookUp.mockRestore());
    lookUp.mockImplementationOnce(async function* (this: DatabaseTable, ...parameters) {
      await postgres.query(`DELETE FROM ${TABLE} WHERE "ID" = 2`);
      await lab.load(record("I", { after: { ID: 2, N: 1 } }), record("D", { before: { ID: 2 } }));
      yield* rowsWithKeys.apply(this, parameters);
    });
    expect(await verifyIn(lab)).toMatchObject({ sourceRows: 2, differingRows: 0, unfoundRows: 0 });
  });

  test("repairs by a key of two columns", async () => {
    await postgres.query(`CREATE TABLE ${TABLE} ("ID" int, "PART" text, "N" int, PRIMARY KEY ("PART", "ID"));
      INSERT INTO ${TABLE} VALUES (1, 'a', 1), (1, 'b', 2), (2, 'a', 3)`);
    const lab = await loaded(labOn(postgres));
    await postgres.query(`UPDATE ${TABLE} SET "N" = 0 WHERE "N" = 2; UPDATE ${TABLE} SET "PART" = 'b' WHERE "N" = 3`);
    expect(await afterPass(lab)).toMatchObject({ repairedRows: 3, drift: null });
    expect((await lab.rows()).map(({ ID, PART, N }) => `${ID}${PART}${N}`).sort()).toEqual(["1a1", "1b0", "2b3"]);
  });
});
