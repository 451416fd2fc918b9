import { cpSync, existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { maintainJob } from "../../../jobs/maintain.js";
import type { EngineName } from "../../../src/model/engines.js";
import type { TableName } from "../../../src/model/table-name.js";
import { commitPath } from "../../../src/storage/delta/log-listing.js";
import { listed } from "../../../src/storage/stores/bulk.js";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { tablesNamedIn } from "../../../src/targets/named-tables.js";
import { Binlog } from "../../pipeline/migrate/binlog.js";
import { freePort } from "../../support/free-port.js";
import { startGateway } from "../../support/gateway.js";
import { Lab, ogg } from "../../support/lab.js";
import { createOciIdentity } from "../../support/oci-identity.js";
import { hasS3 } from "../../support/s3.js";
import { s3Place } from "../../support/s3-in-tests.js";
import { scratchFolder } from "../../support/scratch.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { insert, until, WorkerLab } from "../../support/worker.js";
import { examine } from "../doctor/support.js";

const ITEM = "bronze.shop.item";

const notices = (lab: Lab) => lab.events.flatMap((event) => (event.type === "notice" ? event.message : []));
const deadUrl = async () => `jdbc:hive2://127.0.0.1:${await freePort()}`;

test("a query's tables are found in either engine's quotes, and not in texts or comments", () => {
  expect(tablesNamedIn(`SELECT 'x.y.z' FROM "A".b."c" /* d.e.f */ JOIN \`g\` . h.i -- j.k.l`)).toEqual([
    "a.b.c",
    "g.h.i",
  ]);
});

test("`engine: spark` needs a URL", async () => {
  await expect(new Lab({ map: [{ engine: "spark" }] }).open()).rejects.toThrow("`engine.url`");
});

test("another engine for a table stops with the fix, and a cluster that is down stops no embedded table", async () => {
  const lab = new Lab();
  await lab.load(insert(1));
  const url = await deadUrl();
  for (const settings of [{ engine: { url } }, { engine: { url, default: "embedded" }, map: [{ engine: "spark" }] }]) {
    lab.settings = settings as Lab["settings"];
    await expect(lab.load(insert(2))).rejects.toMatchObject({
      fix: expect.stringContaining(`stagemerge move ${ITEM} --to spark`),
    });
  }
  lab.settings = { engine: { url, default: "embedded" }, stage: { format: "avro" } };
  await lab.load(insert(2));
  expect(await lab.rows()).toHaveLength(2);
  expect(notices(lab)).toEqual([expect.stringContaining("The catalog is not up to date")]);
});

describe.runIf(hasSpark)("on Spark", { timeout: 900_000 }, () => {
  /** A lab whose tables go to a schema of its own, through a gateway that counts the calls. */
  async function setUp(usual: EngineName) {
    const gateway = await startGateway(await sparkUrl(), createOciIdentity(scratchFolder()));
    onTestFinished(() => gateway.close());
    const schema = uniqueSchema();
    const lab = new WorkerLab({
      lake: "my é lake",
      map: [{ target: `${schema}.*` }],
      monitor: { port: "off", freshness: "off", refresh: "1s" },
    });
    lab.settings.engine = { url: gateway.hiveUrl, ca: lab.write([gateway.ca], "ca.pem"), default: usual };
    const analyst = await new Lab({ engine: { url: await sparkUrl() } }).open();
    const ask = async (sql: string) => listed((await analyst.query(sql)).rows);
    const choose = (engine: EngineName) => (lab.settings.map = [{ target: `${schema}.*`, engine }]);
    return { lab, gateway, schema, item: `${schema}.item`, ask, choose };
  }

  test("only a new or dropped table wakes the cluster, and a slow one holds up no merge", async () => {
    const { lab, gateway, schema, item, ask } = await setUp("embedded");
    let answer = (): void => {};
    const slow = new Promise<503>((resolve) => (answer = () => resolve(503)));
    gateway.fault = () => slow;
    const worker = lab.start();
    lab.drop("1.jsonl", insert(1));
    await until(() => gateway.calls.length > 0);
    lab.drop("2.jsonl", insert(2));
    await lab.merged(2);
    gateway.fault = () => undefined;
    answer();
    await until(() => worker.events.length > 0 && existsSync(join(lab.folder, ".stagemerge/catalog")), 600_000);
    await worker.stop();
    expect(notices(lab)).toEqual([expect.stringContaining("tried again later")]);

    const calls = gateway.calls.length;
    await lab.load(insert(3, { after: { ID: 3, NAME: "new column" } }));
    expect(await lab.ids(item)).toEqual([1, 2, 3]);
    expect(gateway.calls).toHaveLength(calls);
    expect(await ask(`SELECT max(NAME), count(*) FROM ${item}`)).toEqual([["new column", "3"]]);

    await lab.use((stagemerge) => stagemerge.drop(item));
    expect(await ask(`SHOW TABLES IN ${schema}`)).toEqual([]);
    await ask(`CREATE VIEW ${item} AS SELECT 7 AS Location`);
    await lab.use((stagemerge) => stagemerge.remerge(item));
    expect(notices(lab).at(-1)).toContain("another table has that name");
    await expect(lab.use((s) => s.move({ table: item, to: "spark" }))).rejects.toThrow("another table has that name");
    await lab.load(insert(4));
    expect(await ask(`SELECT * FROM ${item}`)).toEqual([["7"]]);
    await ask(`DROP VIEW ${item}`);
    expect(await lab.use((stagemerge) => stagemerge.register())).toEqual({ registered: [item], errors: [] });

    await lab.use((stagemerge) => stagemerge.move({ lake: "other" }));
    renameSync(join(lab.folder, "my é lake"), join(lab.folder, "gone"));
    expect(await ask(`SELECT count(*) FROM ${item}`)).toEqual([["4"]]);
  });

  test("a managed table moves to the lake and keeps its original, its history and its name", async () => {
    const { lab, schema, item, ask, choose } = await setUp("spark");
    await lab.load(ogg("I", 1, { after: { ID: 1, NAME: "lamp", PRICE: 20 } }));
    const { changes } = await lab.use((stagemerge) => stagemerge.move({ table: item, to: "embedded" }));
    expect(changes).toEqual([expect.stringContaining("engine: embedded")]);
    await expect(lab.load()).rejects.toThrow("This stage merges into the embedded engine's lake");
    const [original] = /\S+__moved_\w+/.exec(notices(lab).join()) ?? [];
    expect(await ask(`SELECT NAME FROM ${original}`)).toEqual([["lamp"]]);
    await ask(`DROP TABLE ${original}`);

    choose("embedded");
    lab.events.length = 0;
    await lab.load(ogg("U", 3, { after: { ID: 2, PRICE: 25 } }));
    choose("spark");
    expect(await lab.use((stagemerge) => stagemerge.move({ to: "spark" }))).toEqual({ tables: [item], changes: [] });
    await lab.load(ogg("U", 2, { before: { ID: 1 }, after: { ID: 2 } }));
    expect(await ask(`SELECT ID, NAME, PRICE FROM ${item}`)).toEqual([["2", "lamp", "25"]]);
    expect(notices(lab)).toEqual([]);

    await lab.use((stagemerge) => stagemerge.drop(item));
    expect(await ask(`SHOW TABLES IN ${schema}`)).toEqual([]);
    expect(existsSync(join(lab.folder, "my é lake", ...item.split(".")))).toBe(false);
  });

  test("a table whose commits have no labels, as in version 0.1.0, moves to Spark", { tags: ["long"] }, async () => {
    const { lab, item, choose } = await setUp("embedded");
    await lab.load(insert(1));
    const commit = join(lab.folder, "my é lake", ...item.split("."), commitPath(1));
    const labelled = readFileSync(commit, "utf8");
    expect(labelled).toContain("userMetadata");
    writeFileSync(commit, labelled.replace(/,"userMetadata":".*?"/, ""));
    await lab.use((stagemerge) => stagemerge.move({ table: item, to: "spark" }));
    choose("spark");
    await lab.load(insert(2));
    await lab.use(async (stagemerge) => maintainJob(await stagemerge.withEngine(), item as TableName));
    expect((await lab.use((stagemerge) => stagemerge.status()))[0].state).toBe("merged");
    expect([notices(lab), await lab.ids(item)]).toEqual([[], [1, 2]]);
  });

  test.runIf(hasS3)("a table on S3 is registered, merged by Spark, and taken back", { tags: ["longest"] }, async () => {
    const [{ lab, item, ask, choose }, { url }] = [await setUp("embedded"), await s3Place()];
    lab.settings.lake = url;
    for (const [at, to] of (["spark", "embedded"] as const).entries()) {
      await lab.load(insert(at + 1));
      await lab.use((stagemerge) => stagemerge.move({ table: item, to }));
      choose(to);
    }
    await lab.load(insert(3));
    expect([notices(lab), await ask(`SELECT count(*) FROM ${item}`)]).toEqual([[], [["3"]]]);
    await lab.use((stagemerge) => stagemerge.drop(item));
    expect([notices(lab), await ask(`SHOW TABLES IN ${item.replace(/\.item$/, "")}`)]).toEqual([[], []]);
  });

  test("tables of both engines merge, join and follow a rename", { tags: ["longest"] }, async () => {
    const { lab, schema, ask } = await setUp("embedded");
    const [log, target] = [new Binlog(), `${schema}.*`];
    lab.settings.map = [{ source: "shop.big*", target, engine: "spark" }, { target }];
    lab.settings.stage = { format: "avro" };
    lab.settings.monitor = { freshness: `${schema}.freshness` };
    await lab.load(...log.filled("big", "a", "b"), ...log.filled("small", "x"));
    const join = `SELECT b.v, s.v FROM ${schema}.big b JOIN ${schema}.small s USING (id)`;
    expect(await lab.use(async (stagemerge) => listed((await stagemerge.query(join)).rows))).toEqual([["a", "x"]]);
    expect(await ask(`SELECT count(*) FROM ${schema}.freshness`)).toEqual([["2"]]);
    const exported = lab.write(["id,v", "1,a", "2,b"], "big.csv");
    expect(await lab.use((stagemerge) => stagemerge.verify(`${schema}.big`, { exports: [exported] }))).toMatchObject({
      sourceRows: 2,
      differingRows: 0,
    });
    const { checks, troubles } = await examine(lab, undefined, ["staged file", "external table"]);
    expect([checks, troubles]).toEqual([expect.arrayContaining(["lake", "staged file", "external table"]), {}]);

    await lab.load(...log.rename("big old", "small big"), log.insert("big", { id: 5, v: "y" }));
    expect(await ask(`SELECT v FROM ${schema}.big ORDER BY v`)).toEqual([["x"], ["y"]]);
    expect(await ask(`SELECT v FROM ${schema}.old ORDER BY v`)).toEqual([["a"], ["b"]]);
    await lab.load(log.ddl("big", "DROP TABLE big"), ...log.filled("big", "z"));
    const { tables } = await lab.use((stagemerge) => stagemerge.move({ table: `${schema}.big`, to: "embedded" }));
    lab.settings.map = [{ target }];
    await lab.load(log.insert("big", { id: 2, v: "zz" }));
    expect(await ask(`SELECT count(*) FROM ${schema}.big`)).toEqual([["2"]]);
    expect(tables.at(-1)).toContain("__replaced_");
    expect(await ask(`SELECT count(*) FROM ${tables.at(-1)}`)).toEqual([["2"]]);
  });

  test("files that this machine cannot read are copied by hand", { tags: ["long"] }, async () => {
    const { lab, item, ask, choose } = await setUp("spark");
    await lab.load(insert(1));
    const folder = fileURLToPath((await ask(`DESCRIBE DETAIL ${item}`))[0][4] as string);
    const { list } = FolderStore.prototype;
    const spy = vi.spyOn(FolderStore.prototype, "list").mockImplementation(function (this: FolderStore, below) {
      return list.call(this, fileURLToPath(this.locate("")).startsWith(folder) ? "nothing" : below);
    });
    onTestFinished(() => spy.mockRestore());
    const move = () => lab.use((stagemerge) => stagemerge.move({ table: item, to: "embedded" }));
    await expect(move()).rejects.toThrow("cannot be read from here");
    cpSync(folder, join(lab.folder, "my é lake", ...item.split(".")), { recursive: true });
    // What a crash leaves.
    await lab.use(({ context }) => context.binding.update((record) => ({ ...record, moving: [item as TableName] })));
    await expect(lab.load()).rejects.toThrow("is being moved");
    await move();
    choose("embedded");
    await lab.load(insert(2));
    expect(await ask(`SELECT count(*) FROM ${item}`)).toEqual([["2"]]);
  });
});
