import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import type { SettingsInput } from "../../../src/index.js";
import { Lab, ogg } from "../../support/lab.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { backUp } from "../records.js";

async function labOn(engine: string, rule: object = {}, settings: SettingsInput = {}) {
  const table = `${uniqueSchema()}.item` as const;
  const lab = new Lab({
    ...settings,
    engine: engine === "embedded" ? undefined : { url: await sparkUrl() },
    map: [{ target: table, ...rule }],
  });
  return { lab, table };
}

const landing = { mode: "append", landing: "{schema}/{table}/day={date}", types: { ID: "bigint" } };

describe.runIf(hasSpark)("landing", { timeout: 600_000 }, () => {
  test.each([
    ["embedded", "parquet"],
    ["Spark", "parquet"],
    ["Spark", "avro"],
  ] as const)("on %s as %s: each change lands once, under a table that gains columns", async (engine, format) => {
    const { lab, table } = await labOn(engine, landing, { stage: { format } });
    const first = ogg("I", 1, { after: { ID: 1, AMT$: 1 } });
    await lab.load(first);
    await lab.load(ogg("U", 2, { after: { ID: 1, AMT$: 1.25, NOTE: "n" } }), first);
    expect(await lab.rows(table)).toEqual([
      { ID: "1", AMT_: "1", NOTE: null, optype: "I", scn: null, rsn: "1" },
      { ID: "1", AMT_: "1.25", NOTE: "n", optype: "U", scn: null, rsn: "2" },
    ]);
    const landed = readdirSync(join(lab.folder, ".stagemerge/landing", table.split(".")[1], "item"), {
      recursive: true,
    });
    expect(landed.filter((path) => new RegExp(`^day=\\d{4}-\\d\\d-\\d\\d/.*\\.${format}$`).test(path))).toHaveLength(2);
  });
});

test("a landing table's columns keep their types, and it cannot become a merged one", async () => {
  const { lab } = await labOn("embedded", landing);
  await lab.load(ogg("I", 1, { after: { ID: 1, V: 1 } }));
  lab.settings.map[0].types = { V: "int" };
  expect((await lab.tryLoad(ogg("I", 2, { after: { ID: 2, V: 2 } }))).errors[0].message).toContain("cannot become int");
  lab.settings.map[0].landing = undefined;
  expect((await lab.tryLoad()).errors[0].message).toContain("`landing`");
});

describe.runIf(hasSpark)("on Spark", { timeout: 600_000 }, () => {
  const run = (lab: Lab, sql: string) =>
    lab.use(async (stagemerge) => {
      for await (const _row of (await stagemerge.query(sql)).rows);
    });
  const statusOf = async (lab: Lab) => (await lab.use((stagemerge) => stagemerge.status()))[0];

  test("a late key change reads its old row from before a rewrite", async () => {
    const { lab, table } = await labOn("Spark");
    await lab.load(ogg("I", 1, { after: { ID: 1, V: 1 } }));
    await lab.load(ogg("I", 3, { after: { ID: 1, V: 0.5 } }));
    await lab.load(ogg("U", 2, { before: { ID: 1 }, after: { ID: 2 } }));
    expect(await lab.rows(table)).toEqual([
      { ID: "1", V: "0.5" },
      { ID: "2", V: "1" },
    ]);
  });

  test("a user's table is merged into, a refused plan does not block the next, and another writer is noticed", {
    tags: ["long"],
  }, async () => {
    const { lab, table } = await labOn("Spark");
    await run(lab, `CREATE SCHEMA ${table.replace(/\.item$/, "")}`);
    await run(lab, `CREATE TABLE ${table} (id INT, v STRING NOT NULL, tags ARRAY<STRING>) USING delta`);
    await lab.load(ogg("I", 1, { after: { ID: 1, V: "a" } }));

    expect((await lab.tryLoad(ogg("I", 2, { after: { ID: 2, V: null } }))).errors[0].message).toContain("NOT NULL");
    await run(lab, `ALTER TABLE ${table} ALTER COLUMN v DROP NOT NULL`);
    await lab.load();
    expect(await statusOf(lab)).toMatchObject({ state: "merged", otherWriter: null });

    await run(lab, `UPDATE ${table} SET v = 'theirs' WHERE id = 1`);
    await lab.load(ogg("D", 3, { before: { ID: 2 } }));
    expect((await statusOf(lab)).otherWriter).toMatchObject({ operation: "UPDATE" });
    expect((await lab.use((stagemerge) => stagemerge.previewRemerge(table))).steps.join()).toContain(
      "MERGE INTO `spark_catalog`",
    );

    await run(lab, `DROP TABLE ${table}`);
    await lab.use((stagemerge) => stagemerge.remerge(table));
    expect(await lab.rows(table)).toEqual([{ id: "1", v: "a" }]);
    expect((await statusOf(lab)).otherWriter).toBeNull();
  });

  test("a restored table, a restored stage and a lost data file are each put right", {
    tags: ["longest"],
  }, async () => {
    const { lab, table } = await labOn("Spark", { types: { ID: "int" } });
    const put = (pos: number, ID: number, V: string) => ogg("I", pos, { after: { ID, V } });
    const values = async () => (await lab.rows(table)).map(({ V }) => V).join();
    await lab.load(put(1, 1, "a"));
    const restoreStage = backUp(lab, ".stagemerge");
    await lab.load(put(2, 1, "b"), put(3, 2, "c"));

    await run(lab, `RESTORE TABLE ${table} TO VERSION AS OF 1`);
    await lab.load();
    expect(await values()).toBe("b,c");

    const location = await lab.use(async (stagemerge) => {
      for await (const [file] of (await stagemerge.query(`SELECT input_file_name() FROM ${table}`)).rows) return file;
    });
    rmSync(fileURLToPath(location));
    expect((await lab.tryLoad(put(4, 1, "d"), put(5, 2, "e"))).errors[0].message).toMatch(/data file .* is lost/);
    await lab.use((stagemerge) => stagemerge.remerge(table));
    expect(await values()).toBe("d,e");

    restoreStage();
    await lab.load(put(2, 1, "b"), put(6, 3, "f"));
    expect(await values()).toBe("d,e,f");
  });
});
