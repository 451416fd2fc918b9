import { describe, expect, it } from "vitest";
import { ITEM, LoadLab, usePostgres } from "../../app/initial-load/support.js";
import { ogg } from "../../support/lab.js";
import { hasPostgres } from "../../support/postgres.js";

const COMBINED = { source: "SHOP.ITEM_*", target: "shop.item", combine: true };

async function liveLines(lab: LoadLab, table = ITEM) {
  const rows = await lab.rows(table, ["_cdc_source", "_cdc_valid_to"]);
  return rows
    .flatMap(({ ID, V, _cdc_source, _cdc_valid_to }) => (_cdc_valid_to ? [] : `${_cdc_source?.at(-1)} ${ID} ${V}`))
    .sort();
}

it("exports fill, replace and repair one shard each", async () => {
  const lab = new LoadLab({ map: [{ ...COMBINED, keys: ["ID"], types: { ID: "bigint", V: "string" } }] });
  await lab.load(ogg("U", 5, { table: "SHOP.ITEM_A", after: { ID: 1, V: "streamed" } }));
  const exports = [lab.file("shop.item_a.csv", "ID,V\n1,a\n2,a\n"), lab.file("SHOP.ITEM_B.csv", "ID,V\n1,b\n2,b\n")];
  expect((await lab.snapshot({ exports })).map(({ rows }) => rows)).toEqual([2, 2]);
  expect(await lab.snapshot({ exports })).toEqual([{ table: ITEM, state: "filled before" }]);
  expect(await liveLines(lab)).toEqual(["A 1 streamed", "A 2 a", "B 1 b", "B 2 b"]);

  await lab.snapshot({ exports: [lab.file("SHOP.ITEM_B.csv", "ID,V\n2,again\n")], replace: [ITEM] });
  expect(await liveLines(lab)).toEqual(["A 1 streamed", "A 2 a", "B 2 again"]);

  const repair = { exports: [lab.file("a.csv", "ID,V\n1,fixed\n")], repair: true, yes: true };
  await expect(lab.verify(repair)).rejects.toThrow("an export is of one of its sources");
  expect(await lab.verify({ ...repair, table: "SHOP.ITEM_A" })).toMatchObject({ repairedRows: 2 });
  expect(await liveLines(lab)).toEqual(["A 1 fixed", "B 2 again"]);
});

it("a doubt ends when each shard has been loaded again or compared, and not before", async () => {
  const entry = { ...COMBINED, keys: ["ID"], types: { ID: "bigint", V: "string" } };
  const lab = new LoadLab({ map: [entry] });
  const exportOf = (name: string) => [lab.file(`SHOP.ITEM_${name}.csv`, "ID,V\n1,x\n2,x\n")];
  const stateOf = async () => (await lab.use((one) => one.status()))[0]?.state;
  await lab.snapshot({ exports: [...exportOf("A"), ...exportOf("B")] });
  lab.settings = { map: [{ ...entry, where: "ID > 1" }] };
  await lab.snapshot({ exports: exportOf("A"), replace: [ITEM] });
  expect(await liveLines(lab)).toEqual(["A 2 x", "B 1 x", "B 2 x"]);
  expect(await stateOf()).toBe("untrusted");
  await lab.verify({ exports: exportOf("B"), table: "SHOP.ITEM_B", repair: true, yes: true });
  expect(await liveLines(lab)).toEqual(["A 2 x", "B 2 x"]);
  expect(await stateOf()).toBe("snapshot");
});

describe.runIf(hasPostgres)("a database", () => {
  const postgres = usePostgres();
  const HISTORY = "bronze.shop.history";

  async function loadedLab() {
    for (const name of ["A", "B", "'C"])
      await postgres.query(`CREATE TABLE "SHOP"."ITEM_${name}" ("ID" int PRIMARY KEY, "V" text);
        INSERT INTO "SHOP"."ITEM_${name}" VALUES (1, 'x'), (2, 'x')`);
    const history = { ...COMBINED, target: HISTORY, mode: "history", continue: true } as const;
    const lab = new LoadLab({ map: [history, COMBINED], source: { database: { url: postgres.url } } });
    expect(await lab.snapshot()).toHaveLength(6);
    return lab;
  }

  const equalAt = async (lab: LoadLab) =>
    (await lab.use((one) => one.status())).find(({ table }) => table === ITEM)?.equalAt;

  it("is loaded, compared and repaired shard by shard, in each target", async () => {
    const lab = await loadedLab();
    await postgres.query(
      `DELETE FROM "SHOP"."ITEM_A" WHERE "ID" = 1; UPDATE "SHOP"."ITEM_'C" SET "V" = 'c' WHERE "ID" = 2`,
    );
    expect(await lab.verify()).toMatchObject({ sourceRows: 5, targetRows: 6, differingRows: 2 });
    expect(await equalAt(lab)).toBeNull();
    for (const table of [ITEM, HISTORY]) {
      expect(await lab.verify({ repair: true, yes: true }, table)).toMatchObject({ repairedRows: 2 });
      expect(await liveLines(lab, table)).toEqual(["A 2 x", "B 1 x", "B 2 x", "C 1 x", "C 2 c"]);
    }
    expect(await equalAt(lab)).not.toBeNull();
    expect(lab.events).toContainEqual({
      type: "notice",
      message: expect.stringContaining("have rows with the same ID"),
    });
  });

  it("leaves alone the shards of other databases, and does not vouch for them", async () => {
    const lab = await loadedLab();
    await lab.load(
      ogg("I", 1, { table: "SHOP.ITEM_Z", after: { ID: 1, V: "z" } }),
      ogg("U", 2, { table: "SHOP.ITEM_B", after: { ID: 2, V: "wrong" } }),
    );
    await postgres.query(`DELETE FROM "SHOP"."ITEM_A"`);
    await lab.snapshot({ replace: [ITEM] });
    expect(await liveLines(lab)).toEqual(["B 1 x", "B 2 x", "C 1 x", "C 2 x", "Z 1 z"]);
    expect(await lab.verify({ repair: true })).toMatchObject({ differingRows: 0, skippedSources: ["SHOP.ITEM_Z"] });
    expect(await equalAt(lab)).toBeNull();
  });
});
