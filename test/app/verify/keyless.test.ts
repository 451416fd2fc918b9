import { describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/postgres.js";
import { until, WorkerLab } from "../../support/worker.js";
import { ITEM, inSmallSteps, LoadLab, usePostgres } from "../initial-load/support.js";
import { record, statusOf, TABLE } from "./support.js";

const change = (operation: string, fields: object, at?: Date) =>
  record(operation, { primary_keys: undefined, ...fields }, at);
const BOLT = { NAME: "bolt", N: 1 };
const AFTER_THE_LOAD = () => new Date(Date.now() + 120_000);

const contents = async (lab: { rows(): Promise<Record<string, string | null>[]> }) =>
  (await lab.rows()).map(({ NAME, N }) => `${NAME} ${N}`);

describe.runIf(hasPostgres)("a table without a key, beside its database", () => {
  const postgres = usePostgres();
  const create = () =>
    postgres.query(`CREATE TABLE ${TABLE} ("NAME" text, "N" int);
      INSERT INTO ${TABLE} VALUES ('bolt', 1), ('bolt', 1), ('bolt', 1), ('nut', NULL)`);
  const deleteOneBolt = () =>
    postgres.query(`DELETE FROM ${TABLE} WHERE ctid = (SELECT min(ctid) FROM ${TABLE} WHERE "NAME" = 'bolt')`);
  const loaded = async (settings = {}) => {
    await create();
    const lab = new LoadLab(inSmallSteps(postgres, settings));
    await lab.snapshot();
    return lab;
  };

  test("is loaded with no setting, follows its stream, and can be replaced", async () => {
    const lab = await loaded({ truncates: "ignore" });
    await deleteOneBolt();
    await lab.load(change("D", { before: BOLT }, AFTER_THE_LOAD()));
    expect(await contents(lab)).toEqual(["bolt 1", "bolt 1", "nut null"]);
    expect(await lab.verify()).toMatchObject({ sourceRows: 3, differences: [] });
    await deleteOneBolt();
    await lab.snapshot({ replace: [ITEM] });
    expect(await contents(lab)).toEqual(["bolt 1", "nut null"]);
  });

  test("is compared and repaired before it has had a row", async () => {
    await postgres.query(`CREATE TABLE ${TABLE} ("NAME" text, "N" int)`);
    const lab = new LoadLab(inSmallSteps(postgres));
    await lab.snapshot();
    expect(await lab.verify()).toMatchObject({ sourceRows: 0, differences: [] });
    await postgres.query(`INSERT INTO ${TABLE} VALUES ('bolt', 1), ('bolt', 1)`);
    expect(await lab.verify({ repair: true })).toMatchObject({ repairedRows: 2 });
    expect(await contents(lab)).toEqual(["bolt 1", "bolt 1"]);
  });

  test("an interrupted load neither loses nor doubles a copy", async () => {
    await postgres.query(
      `CREATE TABLE ${TABLE} AS SELECT 'bolt' AS "NAME", n % 2 AS "N" FROM generate_series(1, 60) n`,
    );
    const lab = new LoadLab(inSmallSteps(postgres));
    await lab.snapshotPart(2);
    await expect(lab.verify({ repair: true })).rejects.toThrow("before its load has ended");
    await lab.snapshot();
    expect(await lab.verify()).toMatchObject({ targetRows: 60, differences: [] });
  });

  test("verify counts the copies, and a repair adds and removes just the difference", async () => {
    const lab = await loaded({ map: [{ renameColumns: { N: "COUNT" } }] });
    await deleteOneBolt();
    await postgres.query(`INSERT INTO ${TABLE} VALUES ('nut', NULL), ('nut', NULL)`);
    const missing = { kind: "missing", key: { NAME: "nut", N: null } };
    expect(await lab.differences()).toEqual([{ kind: "extra", key: { NAME: "bolt", N: "1" } }, missing, missing]);
    expect(await lab.verify({ repair: true })).toMatchObject({ repairedRows: 3 });
    await lab.use((stagemerge) => stagemerge.remerge(ITEM));
    expect(await lab.verify()).toMatchObject({ targetRows: 5, differences: [] });
  });

  test("a repair removes rows while it adds a column that no record has had", async () => {
    const lab = await loaded();
    await deleteOneBolt();
    await postgres.query(`ALTER TABLE ${TABLE} ADD "SIZE" int; INSERT INTO ${TABLE} VALUES ('pin', 2, 7)`);
    expect(await lab.verify({ repair: true, yes: true })).toMatchObject({ repairedRows: 2 });
    expect(await contents(lab)).toEqual(["bolt 1", "bolt 1", "nut null", "pin 2"]);
    expect(await lab.verify()).toMatchObject({ differences: [] });
  });

  test("two repairs at once do not both add a row", async () => {
    const lab = await loaded();
    await postgres.query(`INSERT INTO ${TABLE} VALUES ('bolt', 1)`);
    await Promise.allSettled([lab.verify({ repair: true }), lab.verify({ repair: true })]);
    await lab.load();
    expect(await lab.verify()).toMatchObject({ targetRows: 5, differences: [] });
  });

  test("a change that the load has seen is taken back by a comparison, and until then the table is untrusted", async () => {
    const seen = change("I", { after: BOLT });
    const lab = await loaded({ map: [{ verify: "report" }] });
    await lab.tryLoad(seen);
    expect(await lab.use((stagemerge) => stagemerge.status())).toMatchObject([
      { doubt: { message: expect.stringContaining("may have counted twice") } },
    ]);
    await lab.verify({ repair: true });
    expect(await lab.use((stagemerge) => stagemerge.status())).toMatchObject([{ doubt: null, drift: null }]);
    expect(await contents(lab)).toHaveLength(4);
  });

  test("so is a change that comes after the repair which has seen it", async () => {
    const lab = new LoadLab({ map: [{ keys: "none" }], source: { database: { url: postgres.url } } });
    await create();
    await lab.load(...[1, 2].map(() => change("I", { after: BOLT })), change("I", { after: { NAME: "nut", N: null } }));
    const late = change("I", { after: BOLT });
    expect(await lab.verify({ repair: true })).toMatchObject({ repairedRows: 1 });
    await lab.load(late);
    expect(await contents(lab)).toEqual(["bolt 1", "bolt 1", "bolt 1", "nut null"]);
  });

  test("a default that no DDL has told of is repaired once a change misses its row", async () => {
    const lab = await loaded();
    await postgres.query(`ALTER TABLE ${TABLE} ADD "C" int DEFAULT 7`);
    await deleteOneBolt();
    await lab.load(change("D", { before: { ...BOLT, C: 7 } }, AFTER_THE_LOAD()));
    expect((await lab.rows()).map(({ C }) => C)).toEqual(["7", "7", "7"]);
  });

  test("a record that lacks a column no longer holds the table once that is loaded afresh", async () => {
    const lab = await loaded();
    await deleteOneBolt();
    const { errors } = await lab.tryLoad(change("D", { before: { NAME: "bolt" } }, AFTER_THE_LOAD()));
    expect(errors[0].fix).toContain(`stagemerge snapshot --replace ${ITEM}`);
    await lab.snapshot({ replace: [ITEM] });
    await lab.use((stagemerge) => stagemerge.remerge(ITEM));
    expect(await lab.verify()).toMatchObject({ targetRows: 3, differences: [] });
  });

  test("a table that was loaded by a key loses that by being dropped and loaded afresh", async () => {
    await postgres.query(`CREATE TABLE ${TABLE} AS SELECT 'bolt' AS "NAME", 1 AS "N"`);
    const lab = new LoadLab(inSmallSteps(postgres, { map: [{ keys: ["NAME"] }] }));
    await lab.snapshot();
    await lab.load(change("U", { after: BOLT }));
    await postgres.query(`INSERT INTO ${TABLE} VALUES ('bolt', 1)`);
    lab.settings.map = [{ keys: "none" }];
    expect((await lab.tryLoad(change("I", { after: BOLT }))).errors[0].fix).toContain("stagemerge drop");
    await lab.use((stagemerge) => stagemerge.drop(ITEM));
    await lab.snapshot({ replace: [ITEM] });
    expect(await contents(lab)).toEqual(["bolt 1", "bolt 1"]);
  });

  test("a value that the connector masks is neither copied nor shown", async () => {
    await postgres.query(`CREATE TABLE ${TABLE} AS SELECT 'secret' AS "NAME", 1 AS "N"`);
    const lab = new LoadLab({ map: [{ keys: "none" }], source: { database: { url: postgres.url } } });
    await lab.load(change("I", { after: { NAME: "*****", N: 1 } }));
    const result = await lab.verify({ repair: true });
    expect(result).toMatchObject({ repairedRows: 0, obstacle: { message: expect.stringContaining("looks masked") } });
    expect(JSON.stringify([result, await lab.use((stagemerge) => stagemerge.status())])).not.toContain("secret");
  });

  test("a worker that loads it beside a busy stream ends with the source's rows", async () => {
    await create();
    const database = { url: postgres.url, verify: { streamLag: "300ms" } };
    const lab = new WorkerLab({ source: { folder: "in", database } });
    const backlog = [change("I", { after: BOLT }), change("D", { before: BOLT }), change("I", { after: BOLT })];
    const worker = lab.start();
    await until(async () => (await contents(lab)).length === 4, 20_000);
    lab.drop("1.jsonl", ...backlog);
    await until(async () => (await statusOf(lab)).repairedRows === 1, 20_000);
    await until(async () => (await statusOf(lab)).doubt === null, 20_000);
    await worker.stop();
    expect(await contents(lab)).toEqual(["bolt 1", "bolt 1", "bolt 1", "nut null"]);
  });
});

describe("a table without a key, from exports", () => {
  const CSV = "NAME,N\nbolt,1\nbolt,1\n";
  const atScn = (operation: string, scn: number, fields: object) => change(operation, { csn: String(scn), ...fields });

  test("takes only the changes after --as-of, whether they came before the export or after it", async () => {
    const lab = new LoadLab({ map: [{ keys: "none" }] });
    await lab.load(atScn("I", 10, { after: BOLT }), atScn("I", 30, { after: { NAME: "nut", N: 2 } }));
    const exports = [lab.file("SHOP.ITEM.csv", CSV)];
    await lab.snapshot({ exports, asOf: "20" });
    await lab.load(atScn("D", 40, { before: BOLT }));
    expect(await contents(lab)).toEqual(["bolt 1", "nut 2"]);
    await expect(lab.snapshot({ exports, replace: [ITEM] })).rejects.toThrow("would count once more");
  });

  test("is untrusted after a change that an export without --as-of may have, until it is compared", async () => {
    const lab = new LoadLab({ map: [{ keys: "none", types: { N: "bigint" } }] });
    const exports = [lab.file("SHOP.ITEM.csv", CSV)];
    const seen = change("I", { after: BOLT }, new Date(Date.now() - 60_000));
    await lab.snapshot({ exports });
    await expect(lab.load(seen)).rejects.toThrow("may have counted twice");
    await lab.verify({ exports, repair: true, yes: true });
    expect(await contents(lab)).toEqual(["bolt 1", "bolt 1"]);
    await lab.load(change("D", { before: BOLT }, AFTER_THE_LOAD()));
    expect(await lab.use((stagemerge) => stagemerge.status())).toMatchObject([{ state: "merged" }]);
  });

  test("takes all changes after a truncate, even one from before the export", async () => {
    const lab = new LoadLab({ map: [{ keys: "none", types: { N: "bigint" } }] });
    await lab.snapshot({ exports: [lab.file("SHOP.ITEM.csv", CSV)], asOf: "20" });
    await lab.load(atScn("T", 10, {}), atScn("I", 11, { after: BOLT }));
    await lab.load(atScn("I", 12, { after: BOLT }));
    expect(await contents(lab)).toEqual(["bolt 1", "bolt 1"]);
  });

  test("is compared with one, and repaired from it", async () => {
    const lab = new LoadLab({ map: [{ keys: "none" }] });
    await lab.load(change("I", { after: BOLT }), ...[1, 2].map(() => change("I", { after: { NAME: "nut", N: 2 } })));
    const exports = [lab.file("SHOP.ITEM.csv", `${CSV}nut,2\n`)];
    expect((await lab.differences({ exports })).map(({ kind }) => kind)).toEqual(["extra", "missing"]);
    await lab.verify({ exports, repair: true, yes: true });
    expect(await contents(lab)).toEqual(["bolt 1", "bolt 1", "nut 2"]);
  });
});
