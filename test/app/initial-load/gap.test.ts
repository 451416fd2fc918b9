import { describe, expect, test } from "vitest";
import { ogg } from "../../support/lab.js";
import { hasPostgres } from "../../support/postgres.js";
import { ITEM, inSmallSteps, LoadLab, usePostgres } from "./support.js";

const change = (op: string, csn: number, ID: number) =>
  ogg(op, csn, { csn, [op === "D" ? "before" : "after"]: { ID, V: `at ${csn}` } });
const newLab = (settings = {}) => new LoadLab({ map: [{ keys: "ID", types: { ID: "bigint" } }], ...settings });
const exportOf = (lab: LoadLab, ids: number[], asOf: string) => ({
  exports: [lab.file("SHOP.ITEM.csv", `ID,V\n${ids.map((id) => `${id},exported\n`).join("")}`)],
  asOf,
});
const valuesOf = async (lab: LoadLab) => (await lab.rows()).map(({ ID, V }) => `${ID} ${V}`);

test.each(["U", "D"])("%s of a row that neither export nor stream has brought holds the table", async (op) => {
  const lab = newLab();
  await lab.snapshot(exportOf(lab, [1], "10"));
  const { errors } = await lab.tryLoad(change("U", 20, 1), change(op, 21, 2));
  expect(errors[0].message).toMatch(/is held: changes are missing .* as of 10, .* commit 21 is of the row ID = 2/);
  expect(await valuesOf(lab)).toEqual(["1 exported"]);
  await lab.load(change("I", 15, 2));
  expect(await valuesOf(lab)).toEqual(op === "U" ? ["1 at 20", "2 at 21"] : ["1 at 20"]);
});

test("a newer export ends that hold", async () => {
  const lab = newLab();
  await lab.snapshot(exportOf(lab, [1, 3], "10"));
  expect((await lab.tryLoad(change("U", 21, 2))).errors).toHaveLength(1);
  await lab.snapshot({ ...exportOf(lab, [1, 2], "20"), replace: [ITEM] });
  expect(await valuesOf(lab)).toEqual(["1 exported", "2 at 21"]);
});

test("an export that is older than the staged changes' start is refused, and a newer one is not", async () => {
  const lab = newLab();
  await lab.load(change("U", 300, 2));
  await expect(lab.snapshot(exportOf(lab, [1], "0/FF"))).rejects.toThrow(/as of 255, .* ID = 2/);
  await lab.snapshot(exportOf(lab, [1, 2], "299"));
  expect(await valuesOf(lab)).toEqual(["1 exported", "2 at 300"]);
});

test("an export that is older than afterScn is refused", async () => {
  const lab = newLab({ afterScn: 11 });
  await expect(lab.snapshot(exportOf(lab, [1], "10"))).rejects.toThrow("skips the changes up to 11");
});

test.each([0, 3, 7])(
  "a stream that begins before the export shows no gap, with %i changes staged first",
  async (first) => {
    const lab = newLab();
    const moved = ogg("U", 13, { csn: 13, before: { ID: 1 }, after: { ID: 4 } });
    const overlap = [change("U", 8, 2), change("D", 9, 2), change("I", 11, 3)];
    const stream = [...overlap, change("U", 12, 3), moved, change("U", 14, 4), change("D", 15, 3)];
    if (first > 0) await lab.load(...stream.slice(0, first));
    await lab.snapshot(exportOf(lab, [1], "10"));
    for (const record of [...stream.slice(first), moved]) await lab.load(record);
    expect(await valuesOf(lab)).toEqual(["4 at 14"]);
  },
);

describe.runIf(hasPostgres)("with a source database", () => {
  const postgres = usePostgres();
  const create = () =>
    postgres.query(`CREATE TABLE "SHOP"."ITEM" ("ID" bigint PRIMARY KEY, "V" text);
      INSERT INTO "SHOP"."ITEM" VALUES (1, 'at 1'), (2, 'at 21')`);

  test("the printed command repairs a gap after an export", async () => {
    await create();
    const lab = newLab(inSmallSteps(postgres));
    await lab.snapshot(exportOf(lab, [1, 3], "10"));
    expect((await lab.tryLoad(change("U", 21, 2))).errors[0].fix).toContain(`snapshot --replace ${ITEM}`);
    await lab.snapshot({ replace: [ITEM] });
    expect(await valuesOf(lab)).toEqual(["1 at 1", "2 at 21"]);
  });

  test("a past load is no running stream, so the table is compared once changes come again", async () => {
    await create();
    const lab = newLab(inSmallSteps(postgres));
    await lab.load(change("I", 1, 1));
    expect(await lab.snapshot()).toMatchObject([{ state: "awaits the stream" }]);
    await postgres.query(`DELETE FROM "SHOP"."ITEM" WHERE "ID" = 1; INSERT INTO "SHOP"."ITEM" VALUES (3, 'at 30')`);
    await lab.load(change("I", 30, 3));
    await lab.snapshot();
    expect(await valuesOf(lab)).toEqual(["2 at 21", "3 at 30"]);
  });

  test("a load does not stand in for a stream that is set up and has not started", async () => {
    await create();
    const lab = newLab(inSmallSteps(postgres, { source: { folder: "." } }));
    await lab.snapshot();
    await lab.load(change("I", 1, 1));
    expect(await lab.snapshot()).toMatchObject([{ state: "awaits the stream" }]);
  });
});
