import { describe, expect, test, vi } from "vitest";
import { mergeJob } from "../../../jobs/merge.js";
import { remergeJob } from "../../../jobs/remerge.js";
import { removeOldBatches } from "../../../src/pipeline/commit/retention/retention.js";
import { TableLog } from "../../../src/pipeline/commit/table-log.js";
import { stageRecords } from "../../exactness/delivery.js";
import { inMemory, type Memory } from "../../exactness/in-memory.js";
import { ogg } from "../../support/lab.js";
import { insert, labWith, TABLE, update } from "../records.js";

const ROWS = 120;
const IDS = Array.from({ length: ROWS }, (_, index) => index + 1);

/** A table whose batches hold about ten changes, and whose plans take one batch each. */
async function smallPlans(rule: object = {}, settings: object = {}) {
  const memory: Memory = { objects: new Map(), versions: [] };
  const sizes = { stage: { maxBytes: "2300B" }, merge: { maxBytes: "1B" } };
  const context = await inMemory({ map: [{ keys: ["ID"], ...rule }], ...sizes, ...settings }, memory);
  const reads = vi.spyOn(context.stage, "readChanges");
  const log = new TableLog(context.stage.store, TABLE);
  const tryLoad = async (records: object[]) => {
    await stageRecords(
      context,
      records.map((record) => JSON.stringify(record)),
    );
    return mergeJob(context, TABLE);
  };
  return {
    context,
    memory,
    log,
    tryLoad,
    load: async (records: object[]) => expect(await tryLoad(records)).toBeUndefined(),
    readsPerBatch: async () => reads.mock.calls.length / (await context.stage.newest()).number,
    totals: async () => (await log.done.newest()).state.totals,
    files: (folder: string) => [...memory.objects.keys()].filter((path) => path.includes(`/${folder}/`)),
    rows: () =>
      memory.versions
        .at(-1)
        .rows.filter((row) => row._cdc_deleted !== "true" && !row._cdc_valid_to)
        .map(({ ID, V }) => `${ID} ${V}`)
        .sort(),
  };
}

const move = (pos: number, from: number, to: number, xid = "shift") => ({
  ...update(pos, { ID: to }, { ID: from }),
  xid,
});

function oracle(op: string, row: object, commit: number, source: object = {}) {
  const usual = { connector: "oracle", db: "PDB", schema: "SHOP", table: "ITEM", ts_ms: commit, txId: `x${commit}` };
  const [before, after] = op === "d" ? [row, null] : [null, row];
  return { op, before, after, source: { ...usual, commit_scn: `${commit}`, scn: `${commit}`, ...source } };
}

const halves = (ID: number, source: object) => [
  oracle("d", { ID }, 2000, source),
  oracle("c", { ID: ID + 1, V: "__debezium_unavailable_value" }, 2000, source),
];

const rowOf = (ID: number) => ({ ID, V: `was ${ID}` });
const INSERTS = IDS.map((ID) => insert(ID, rowOf(ID)));
const CREATES = IDS.map((ID) => oracle("c", rowOf(ID), ID));
const SHIFTED = IDS.map((ID) => `${ID + 1} was ${ID}`).sort();

describe("a key shift over many plans", () => {
  test.each([
    ["in key order", "mirror", INSERTS, IDS.map((ID) => move(1000 + ID, ID, ID + 1))],
    [
      "in any order",
      "history",
      INSERTS,
      IDS.map((at) => move(1000 + at, ((at * 37) % ROWS) + 1, ((at * 37) % ROWS) + 2)),
    ],
    ["as halves", "soft-delete", CREATES, IDS.flatMap((ID) => halves(ID, { scn: `${1000 + ID}` }))],
    ["as numbered halves of one position", "mirror", CREATES, IDS.flatMap((ID) => halves(ID, { txSeq: ID }))],
    ["as halves of one position", "mirror", CREATES, IDS.flatMap((ID) => halves(ID, {}))],
  ])("replays nothing: %s, mode %s", async (_, mode, rows, shift) => {
    const table = await smallPlans({ mode });
    await table.load(rows);
    await table.load(shift);
    expect(table.rows()).toEqual(SHIFTED);
    expect(await table.totals()).toMatchObject({ replayed: 0, missing: 0 });
    expect(await table.readsPerBatch()).toBeLessThan(2);
  });

  test("is folded again only from where a late record falls", async () => {
    const table = await smallPlans();
    const shift = IDS.map((ID) => move(1000 + ID, ID, ID + 1));
    await table.load([...INSERTS, ...shift.toSpliced(-5, 1)]);
    await table.load([shift.at(-5)]);
    expect(table.rows()).toEqual(SHIFTED);
    expect((await table.totals()).replayed).toBeLessThan(20);
  });

  test("takes back the values that a loaded row lent to the row that displaced it", async () => {
    const table = await smallPlans();
    await table.load([1, 2].map((ID) => insert(0, rowOf(ID), { pos: undefined })));
    for (const record of [update(1, { ID: 1, V: null }), move(2, 1, 2), move(3, 2, 3)]) await table.load([record]);
    expect(table.rows()).toEqual(["2 null", "3 was 2"]);
  });

  test("holds the table if it ends with two rows on a declared key", async () => {
    const table = await smallPlans();
    const named = (record: object) => ({ ...record, primary_keys: ["V"] });
    await table.load([...INSERTS.slice(0, 2), { ...move(3, 1, 2), after: { ID: 2, V: "was 1" } }].map(named));
    const hold = await table.tryLoad([named(insert(4, rowOf(9)))]);
    expect(hold?.message).toContain("has ID = 2");
  });

  test("goes on after a re-merge if its file of displaced rows is lost", async () => {
    const table = await smallPlans();
    await table.load([...INSERTS.slice(0, 2), move(3, 1, 2)]);
    table.memory.objects.delete(table.files("displaced")[0]);
    expect((await table.tryLoad([move(4, 2, 3)]))?.fix).toContain("stagemerge remerge");
    await remergeJob(table.context, TABLE, {});
    await table.load([]);
    expect(table.rows()).toEqual(["2 was 1", "3 was 2"]);
  });

  test("keeps its displaced rows through retention, and leaves none behind", async () => {
    const table = await smallPlans();
    const expire = () => removeOldBatches(table.context.stage, table.log, new Date(Date.now() + 1000));
    await table.load([...INSERTS.slice(0, 2), move(3, 1, 2)]);
    await expire();
    await table.load([move(4, 2, 3), insert(5, rowOf(9))]);
    await expire();
    expect([table.rows(), table.files("displaced")]).toEqual([["2 was 1", "3 was 2", "9 was 9"], []]);
  });
});

describe("a position that fills many batches", () => {
  const SNAPSHOT = IDS.map((ID) => oracle("r", rowOf(ID), 5, { snapshot: "true" }));
  const ONE_SCN = IDS.map((ID) => oracle("c", rowOf(ID), 5));

  test.each([
    ["a snapshot in append mode", { mode: "append" }, {}, SNAPSHOT],
    ["a snapshot in history mode", { mode: "history" }, {}, SNAPSHOT],
    ["a snapshot that is ordered by arrival", {}, { order: "arrival" }, SNAPSHOT],
    ["a transaction", { mode: "append" }, {}, ONE_SCN],
  ])("reads no batch again for each later one, and still finds repeats: %s", async (_, rule, settings, records) => {
    const table = await smallPlans(rule, settings);
    await table.load(records);
    expect(await table.readsPerBatch()).toBeLessThan(1.2);
    await table.load(records.slice(0, 30));
    expect([table.rows().length, (await table.totals()).repeats]).toEqual([ROWS, 30]);
  });

  test("finds repeats where its digests are damaged, and retention removes them", async () => {
    const table = await smallPlans({ mode: "append" });
    await table.load(SNAPSHOT.slice(0, 40));
    expect(table.files("digests")).not.toEqual([]);
    for (const path of table.files("digests")) table.memory.objects.get(path).fill(0, 64);
    await table.load(SNAPSHOT.slice(0, 40));
    expect(table.rows()).toHaveLength(40);
    await removeOldBatches(table.context.stage, table.log, new Date(Date.now() + 1000));
    expect(table.files("digests")).toEqual([]);
  });

  test("finds repeats of rows that were staged before a column was excluded", async () => {
    const lab = labWith({ mode: "append" });
    const file = lab.write(SNAPSHOT.slice(0, 4));
    const load = () => lab.use((stagemerge) => stagemerge.load([file], { again: true }));
    await load();
    await load();
    lab.settings.map = [{ mode: "append", excludeColumns: ["V"] }];
    expect(await load()).toMatchObject({ errors: [], tables: { [TABLE]: { repeats: 4, insert: 0 } } });
  });
});

test("a merge in history mode reads only the current version of a key that has many", async () => {
  const table = await smallPlans({ mode: "history" });
  const lookUp = vi.spyOn(table.context.engine, "lookUp");
  await table.load(IDS.map((pos) => ogg(pos === 1 ? "I" : "U", pos, { after: { ID: 1, V: `v${pos}` } })));
  const found = await Promise.all(lookUp.mock.results.map(({ value }) => value));
  expect(new Set(found.map((rows) => rows.length))).toEqual(new Set([1]));
  expect([table.rows(), table.memory.versions.at(-1).rows.length]).toEqual([[`1 v${ROWS}`], ROWS]);
});
