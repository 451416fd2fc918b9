import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Column } from "../../../src/model/column.js";
import { BucketLake } from "../../../src/storage/lake/bucket-lake.js";
import { listed } from "../../../src/storage/stores/bulk.js";
import { openS3Store } from "../../../src/storage/stores/s3-store.js";
import { openEmbeddedEngine } from "../../../src/targets/embedded/embedded-engine.js";
import { deltaRs, hasDeltaRs } from "../../support/delta-rs.js";
import { engineContract } from "../../support/engine-contract.js";
import { Lab, ogg } from "../../support/lab.js";
import { hasS3 } from "../../support/s3.js";
import { s3Place, useEnvironment } from "../../support/s3-in-tests.js";
import { totals } from "../../support/s3-relay.js";
import { scratchFolder } from "../../support/scratch.js";
import { startBucket } from "../../support/worker.js";
import { drop, ITEM, Lake, put, rowsOf, TABLE } from "./lake.js";

const MIB = 1 << 20;
const FOLDER = TABLE.replaceAll(".", "/");

const WIDE: Column[] = [...ITEM, { name: "note", type: "string" }];

/** A lake on S3 behind a counting relay. Each `open` is a new process with an empty cache in `temp`. */
async function bucket() {
  const { url, relay } = await s3Place();
  const temp = scratchFolder();
  useEnvironment({ TMPDIR: temp, AWS_ALLOW_HTTP: "true" });
  const store = await openS3Store(url);
  let fences = 0;
  const open = async (cacheBytes = 64 * MIB, deletionVectors = true) => {
    const lake = await Lake.open(scratchFolder(), { lake: new BucketLake(store, cacheBytes), deletionVectors });
    lake.nextFence = () => ({ appId: "test", version: ++fences });
    return lake;
  };
  const caches = () =>
    readdirSync(temp).flatMap((name) => (name.startsWith("stagemerge-cache") ? join(temp, name) : []));
  const dataReads = () => relay.take().filter(({ method, path }) => method === "GET" && /part-.*\.parquet/.test(path));
  return { relay, url, store, open, caches, dataReads };
}

const ROWS_PER_FILE = 4000;

/** Adds files of about 3 MB, nearly all of it in `note`. They are large enough not to be compacted. */
async function addFiles(lake: Lake, first: number, count: number): Promise<void> {
  for (let file = first; file < first + count; file++) {
    const ids = Array.from({ length: ROWS_PER_FILE }, (_, row) => file * ROWS_PER_FILE + row);
    const rows = ids.map((id) => put(String(id), "old", `${crypto.randomUUID().repeat(60)}`));
    const range = { low: String(ids[0]), high: String(ids.at(-1)) };
    await lake.merge(WIDE, rows, { keys: [{ name: "id", hasNull: false, range }] });
  }
}

function update(lake: Lake, ...ids: number[]) {
  const range = { low: String(Math.min(...ids)), high: String(Math.max(...ids)) };
  const rows = ids.map((id) => put(String(id), "new", "short"));
  return lake.merge(WIDE, rows, { keys: [{ name: "id", hasNull: false, range }] });
}

const NEW_IDS = `SELECT id FROM ${TABLE} WHERE name = 'new' ORDER BY 1`;

describe.skipIf(!hasS3)("a lake on S3", () => {
  describe("keeps the engines' contract", { tags: ["long"] }, () => {
    engineContract(async ({ store }) => {
      const { url } = await s3Place();
      return openEmbeddedEngine({
        lake: new BucketLake(await openS3Store(url), MIB),
        store,
        deletionVectors: true,
      });
    });
  });

  test("a merge reads only the keys of the files that may hold a change, however large the table", async () => {
    const { open, dataReads, store } = await bucket();
    const writer = await open();
    await writer.engine.create(TABLE, WIDE);
    const costOf = async (...ids: number[]) => {
      const cold = await open();
      dataReads();
      expect(await update(cold, ...ids)).toMatchObject({ updated: ids.length, inserted: 0 });
      const reads = dataReads();
      return { files: new Set(reads.map(({ path }) => path)).size, bytes: totals(reads).bytesDown };
    };
    await addFiles(writer, 0, 4);
    const small = await costOf(1, 4 * ROWS_PER_FILE - 1);
    await addFiles(writer, 4, 8);
    const large = await costOf(2, 12 * ROWS_PER_FILE - 1);
    // The first merge has left a small file whose bounds enclose the later keys.
    expect([small.files, large.files]).toEqual([2, 3]);
    expect(large.bytes).toBeLessThan(1.2 * small.bytes);
    const [file] = (await listed(store.listObjects(FOLDER))).toSorted((a, b) => b.size - a.size);
    expect(small.bytes).toBeLessThan((file?.size as number) / 2);
  });

  test("reads nothing again that it has written or read, until its cache is removed", async () => {
    const { open, dataReads, caches } = await bucket();
    const lake = await open();
    await lake.engine.create(TABLE, WIDE);
    await addFiles(lake, 0, 2);
    await update(lake, 1, 4001);
    expect(dataReads()).toEqual([]);
    for (const folder of caches()) rmSync(folder, { recursive: true });
    await update(lake, 2, 4002);
    expect(dataReads()).not.toEqual([]);
    await update(lake, 3, 4003);
    expect(dataReads()).toEqual([]);
    expect((await rowsOf(lake.engine, NEW_IDS)).flat()).toEqual(["1", "2", "3", "4001", "4002", "4003"]);
  });

  test("keeps its cache within the bound while it rewrites a larger table, and removes it in the end", async () => {
    const { open, caches, store } = await bucket();
    const lake = await open(MIB, false);
    await lake.engine.create(TABLE, WIDE);
    await addFiles(lake, 0, 6);
    await update(lake, ...[0, 1, 2, 3, 4, 5].map((file) => file * ROWS_PER_FILE));
    expect(await rowsOf(lake.engine, `SELECT count(*), count(*) FILTER (name = 'new') FROM ${TABLE}`)).toEqual([
      ["24000", "6"],
    ]);
    const files = caches().flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
    expect(files.reduce((sum, file) => sum + statSync(file).blocks * 512, 0)).toBeLessThanOrEqual(1.05 * MIB);
    expect((await listed(store.listObjects(FOLDER))).reduce((sum, { size }) => sum + size, 0)).toBeGreaterThan(2 * MIB);
    await lake.engine.close();
    expect(caches()).toEqual([]);
  });

  test("maintenance finds a lost file that the cache still has", async () => {
    const { open, store, url } = await bucket();
    const lake = await open();
    await lake.engine.create(TABLE, ITEM);
    await lake.merge(ITEM, [put("1", "a")]);
    const path = (await listed(store.list(FOLDER))).find((path) => path.endsWith(".parquet")) as string;
    await store.delete(path);
    const lost = { kind: "damaged", message: expect.stringContaining(`${url}/${path} is lost`) };
    await expect(lake.engine.maintain(TABLE, undefined)).rejects.toMatchObject(lost);
    await expect(lake.merge(ITEM, [drop("1")])).rejects.toMatchObject(lost);
  });

  test("a drop that is cut short leaves no table, and the next one begins empty", async () => {
    const { open, relay, store } = await bucket();
    const [lake, other] = [await open(), await open()];
    await lake.engine.create(TABLE, ITEM);
    for (const id of ["1", "2", "3"]) await lake.merge(ITEM, [put(id, "a")]);
    expect(await other.engine.describe(TABLE)).toMatchObject({ version: 3 });
    relay.faultFor = ({ method, path }) =>
      method === "DELETE" && /0[12]\.json$|parquet$/.test(path) ? "denied" : undefined;
    await expect(lake.engine.drop(TABLE)).rejects.toThrow();
    relay.faultFor = () => undefined;
    expect([await lake.engine.describe(TABLE), await other.engine.describe(TABLE)]).toEqual([undefined, undefined]);
    await other.engine.create(TABLE, ITEM);
    expect(await lake.rows()).toEqual([]);
    expect(await listed(store.list(FOLDER))).toEqual([`${FOLDER}/_delta_log/${"0".repeat(20)}.json`]);
  });

  test("nothing is committed to a server that ignores If-None-Match", async () => {
    const { open, relay, store } = await bucket();
    relay.dropsIfNoneMatch = true;
    await expect((await open()).engine.create(TABLE, ITEM)).rejects.toThrow("ignores If-None-Match");
    expect(await listed(store.list(""))).toEqual([]);
  });

  test.skipIf(!hasDeltaRs)("delta-rs reads a table and the freshness table where `load` has put them", async () => {
    const { url } = await bucket();
    const lab = new Lab({ lake: `${url}/lake/`, stage: { url: `${url}/stage` } });
    await lab.load(...[1, 2, 3].map((ID) => ogg("I", ID, { after: { ID, NAME: "old" } })));
    await lab.load(ogg("U", 4, { before: { ID: 2 }, after: { ID: 2, NAME: "new" } }));
    const read = (table: string, columns: string) =>
      deltaRs(
        `${url}/lake/bronze/${table}`,
        `t = DeltaTable(folder)
say(t.protocol().reader_features)
say(pa.table(QueryBuilder().register("t", t).execute('SELECT ${columns} FROM t ORDER BY 1').read_all()).to_pylist())`,
      );
    const rows = ["old", "new", "old"].map((NAME, at) => ({ ID: at + 1, NAME }));
    expect(await read("shop/item", '"ID", "NAME"')).toEqual([["deletionVectors"], rows]);
    expect(await read("stagemerge/freshness", "state")).toEqual([null, [{ state: "quiet" }]]);
  });
});

test("a lake on OCI takes merges, a late key change and a drop", async () => {
  const oci = await startBucket();
  const lab = new Lab({ lake: `${oci.url}/lake`, stage: { url: `${oci.url}/stage` }, oci: oci.settings });
  await lab.load(ogg("I", 1, { after: { ID: 1, NAME: "lamp", PRICE: 20 } }));
  await lab.load(ogg("U", 3, { before: { ID: 2 }, after: { ID: 2, PRICE: 25 } }));
  await lab.load(ogg("U", 2, { before: { ID: 1 }, after: { ID: 2 } }));
  expect(await lab.rows()).toEqual([{ ID: "2", NAME: "lamp", PRICE: "25" }]);
  expect(oci.requests.some(({ name, range }) => range && /^lake\/.*\.parquet$/.test(name))).toBe(true);
  await lab.use((stagemerge) => stagemerge.drop(TABLE));
  await expect(lab.rows()).rejects.toThrow(`does not exist in ${oci.url}/lake/${FOLDER}`);
});
