import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import type { Cell, Column } from "../../../src/model/column.js";
import { Dice } from "../../chaos/dice.js";
import { drop, ITEM, Lake, put, rowsOf, TABLE } from "./lake.js";
import { inlined, lakeOf, markedFile, replaceVector } from "./vectors.js";

const soon = (): Date => new Date(Date.now() + 1000);
const idsOf = async (lake: Lake): Promise<number[]> => (await lake.rows()).map(([id]) => Number(id));

describe("a merge", () => {
  test("marks rows until more than half of a file is deleted, and then writes it anew", async () => {
    const lake = await lakeOf(6);
    const [original] = lake.dataFiles();
    expect(await lake.merge(ITEM, [put("1", "new"), drop("2")])).toMatchObject({ updated: 1, deleted: 1 });
    expect(await lake.merge(ITEM, [drop("2"), drop("5")])).toMatchObject({ deleted: 1 });
    expect([...lake.vectors(2), ...lake.vectors(3)].map(({ cardinality }) => cardinality)).toEqual([2, 3]);
    const marked = markedFile(lake, 3);
    expect(marked.path).toBe(original);
    expect(JSON.parse(marked.stats as string)).toMatchObject({ numRecords: 6, tightBounds: false });

    expect(await lake.merge(ITEM, [put("2", "again"), drop("0")])).toMatchObject({ inserted: 1, updated: 0 });
    expect(lake.vectors(4)).toEqual([]);
    expect((await lake.rows()).join(" ")).toBe("1,new 2,again 3,old 4,old");
    const versions = await Promise.all([1, 2, 3, 4].map((version) => lake.lookUp(ITEM, version, "2")));
    expect(versions).toEqual([[["2", "old"]], [], [], [["2", "again"]]]);
  });

  test("finds rows in each part of a table that is searched in parts", async () => {
    const lake = await lakeOf(4);
    await lake.merge(
      ITEM,
      ["4", "5", "6", "7"].map((id) => put(id, "old")),
    );
    // The search goes by the statistics, so they can stand for large files.
    const files = [1, 2].map((version) => lake.actions(version).find(({ add }) => add)?.add);
    lake.writeCommit(
      3,
      files.map((file) => ({ add: { ...file, stats: '{"numRecords":1000000}' } })),
    );
    await lake.merge(ITEM, [drop("1"), drop("6")]);
    expect(await lake.merge(ITEM, [put("6", "new"), drop("0"), drop("7")])).toMatchObject({ inserted: 1, deleted: 2 });
    expect(await idsOf(lake)).toEqual([2, 3, 4, 5, 6]);
  });

  test("writes no vector unless the table asks for them", async () => {
    const lake = await lakeOf(6, false);
    await (await Lake.open(lake.root, { deletionVectors: true })).merge(ITEM, [drop("1")], { fence: lake.nextFence() });
    expect([await idsOf(lake), lake.vectorFiles()]).toEqual([[0, 2, 3, 4, 5], []]);
  });

  test("keeps the digits of a marked file's bounds", async () => {
    const columns: Column[] = [{ name: "id", type: "bigint" }];
    const lake = await Lake.with(columns, [put("1"), put("9007199254740993")], { deletionVectors: true });
    await lake.merge(columns, [drop("1")]);
    expect(markedFile(lake, 2).stats).toContain('"id":9007199254740993');
  });

  test("that fails, or loses a race, leaves no vector behind and takes no data file away", async () => {
    const lake = await lakeOf(8);
    const racers = await Promise.all([1, 2, 3].map(() => Lake.open(lake.root)));
    await Promise.all(
      racers.map((racer, id) => racer.merge(ITEM, [drop(`${id}`)], { fence: { appId: `${id}`, version: 1 } })),
    );
    const metaData = lake.actions(0).find((action) => action.metaData)?.metaData;
    lake.writeCommit(5, [
      { metaData: { ...metaData, schemaString: metaData?.schemaString.replaceAll("true", "false") } },
    ]);
    await expect(lake.merge(ITEM, [put("3", null)])).rejects.toThrow("NOT NULL");
    expect([await idsOf(lake), lake.vectorFiles().length, lake.dataFiles().length]).toEqual([[3, 4, 5, 6, 7], 3, 1]);
  });

  test("gives the rows of a model through whole and partial changes, truncates, rewrites and purges", async () => {
    const columns: Column[] = [...ITEM, { name: "gone", type: "boolean" }];
    const lake = await Lake.with(columns, [], { deletionVectors: true });
    const dice = new Dice("vectors");
    const model = new Map<string, Cell[]>();
    let vectors = 0;
    for (let round = 0; round < 24; round++) {
      const ids = new Set(Array.from({ length: round === 0 ? 300 : 20 }, () => String(dice.below(200))));
      const name = (): Cell | undefined => (round % 3 === 1 && dice.below(2) ? undefined : `at ${round}`);
      const changes = Array.from(ids, (id) => (dice.below(5) ? put(id, name(), "false") : drop(id)));
      const others = round === 13 ? ({ action: "flag", column: "gone" } as const) : undefined;
      if (others) for (const row of model.values()) row[2] = "true";
      for (const { deleted, cells } of changes) {
        const id = cells[0] as string;
        if (deleted) model.delete(id);
        else model.set(id, [id, cells[1] ?? model.get(id)?.[1] ?? null, "false"]);
      }
      vectors += lake.vectors((await lake.merge(columns, changes, { others })).version).length;
      if (round === 6)
        await lake.engine.rewrite(
          TABLE,
          columns.map((column) => ({ ...column, from: column.name })),
          lake.nextFence(),
        );
      if (round % 5 === 4) await lake.engine.maintain(TABLE, soon(), { purge: round === 9 });
      expect(await lake.rows()).toEqual([...model.values()].sort(([a], [b]) => Number(a) - Number(b)));
    }
    expect(vectors).toBeGreaterThan(30);
  });
});

describe("a merge of enough whole rows for a file of their own", () => {
  const columns: Column[] = [
    ...ITEM,
    ...Array.from({ length: 198 }, (_, i): Column => ({ name: `n${i}`, type: "int" })),
  ];
  const rest = columns.slice(2).map(() => null);
  const ids = (first: number, end: number) => Array.from({ length: end - first }, (_, at) => String(first + at));
  const rows = (first: number, end: number, name: string | null) => ids(first, end).map((id) => put(id, name, ...rest));
  const summary = (lake: Lake) =>
    rowsOf(lake.engine, `SELECT name, count(*), min(id), max(id) FROM ${TABLE} GROUP BY 1 ORDER BY 1`);

  test("marks the files that keep most rows, and writes the others anew", async () => {
    const lake = await Lake.with(columns, rows(0, 3000, "a"), { deletionVectors: true });
    await lake.merge(columns, rows(3000, 6000, "b"));
    const changes = [...rows(2000, 5500, "c"), ...rows(6000, 6100, "d"), ...["0", "5999", "-1"].map((id) => drop(id))];
    const commit = await lake.merge(columns, changes, { partialColumns: [] });
    expect(commit).toMatchObject({ inserted: 100, updated: 3500, deleted: 2 });
    const added = lake.actions(commit.version).flatMap(({ add }) => add ?? []);
    const sizes = added.map(({ stats, deletionVector }) => [JSON.parse(stats).numRecords, deletionVector?.cardinality]);
    expect(sizes).toEqual([
      [3600, undefined],
      [499, undefined],
      [3000, 1001],
    ]);
    expect((await summary(lake)).join(" ")).toBe("a,1999,1,1999 b,499,5500,5998 c,3500,2000,5499 d,100,6000,6099");
  });

  test("keeps both rows of a key that the table has twice", async () => {
    const lake = await Lake.with(columns, rows(0, 8000, "old"), { deletionVectors: true });
    // False bounds hide the first row, so the key is inserted again.
    const keys = [{ name: "id", hasNull: false, range: { low: "-9", high: "-9" } }];
    await lake.merge(columns, rows(0, 1, "old"), { keys });
    expect(await lake.merge(columns, rows(0, 3000, "new"))).toMatchObject({ inserted: 0, updated: 3001 });
    expect((await summary(lake)).join(" ")).toBe("new,3001,0,2999 old,5000,3000,7999");
    expect([lake.dataFiles().length, lake.vectorFiles().length]).toEqual([3, 1]);
  });

  test("that fails leaves no file behind, and takes none away", async () => {
    const lake = await Lake.with(columns, rows(0, 8000, "old"), { deletionVectors: true });
    const metaData = lake.actions(0).find((action) => action.metaData)?.metaData;
    const schemaString = metaData?.schemaString.replaceAll("true", "false");
    lake.writeCommit(2, [{ metaData: { ...metaData, schemaString } }]);
    const before = lake.dataFiles();
    await expect(lake.merge(columns, rows(0, 3000, null))).rejects.toThrow("NOT NULL");
    expect([lake.dataFiles(), lake.vectorFiles()]).toEqual([before, []]);
  });
});

describe("a vector of another writer", () => {
  test("is read from the log, from a subfolder and from an absolute path", async () => {
    const lake = await lakeOf(8);
    await lake.merge(ITEM, [drop("1")]);
    const [{ deletionVector: vector }, inline] = [markedFile(lake, 2), inlined(lake, 2)];
    const name = lake.vectorFiles()[0] as string;
    const moved = join(lake.logFolder, name);
    renameSync(join(lake.folder, name), moved);
    replaceVector(lake, 3, { ...vector, pathOrInlineDv: `_delta_log${vector.pathOrInlineDv}` });
    expect(await idsOf(lake)).toEqual([0, 2, 3, 4, 5, 6, 7]);
    replaceVector(lake, 4, { ...vector, storageType: "p", pathOrInlineDv: pathToFileURL(moved).href });
    expect(await idsOf(lake)).toEqual([0, 2, 3, 4, 5, 6, 7]);
    replaceVector(lake, 5, inline);
    await lake.checkpointAndTrim(ITEM);
    expect(await idsOf(await Lake.open(lake.root))).toEqual([0, 2, 3, 4, 5, 6, 7]);
  });

  test("may leave a table empty", async () => {
    const [lake, larger] = await Promise.all([lakeOf(2), lakeOf(4)]);
    await Promise.all([lake.merge(ITEM, [drop("0")]), larger.merge(ITEM, [drop("0"), drop("1")])]);
    expect(await lake.engine.isEmpty(TABLE)).toBe(false);
    replaceVector(lake, 3, inlined(larger, 2));
    expect([await lake.engine.isEmpty(TABLE), await lake.rows()]).toEqual([true, []]);
  });
});

describe("a vector file", () => {
  test("that is damaged stops every read", async () => {
    const lake = await lakeOf(8);
    await lake.merge(ITEM, [drop("1")]);
    const path = join(lake.folder, lake.vectorFiles()[0] as string);
    const bytes = readFileSync(path);
    writeFileSync(path, bytes.with(-6, 2));
    await expect(lake.rows()).rejects.toThrow("checksum is wrong");
    writeFileSync(path, bytes.subarray(0, -1));
    await expect(lake.merge(ITEM, [drop("2")])).rejects.toThrow("length is wrong");
  });

  test("that is lost is found, and its data file can be dropped", async () => {
    const lake = await lakeOf(4);
    await lake.merge(ITEM, [put("1", "new")]);
    const path = join(lake.folder, lake.vectorFiles()[0] as string);
    rmSync(path);
    expect([await lake.engine.findLostFile(TABLE), await lake.lookUp(ITEM, 2, "1")]).toEqual([path, undefined]);
    await lake.engine.dropLostFiles(TABLE, lake.nextFence());
    expect(await lake.rows()).toEqual([["1", "new"]]);
  });

  test("is vacuumed once no kept version needs it, also after a checkpoint", async () => {
    const lake = await lakeOf(8);
    for (const id of ["1", "2", "3"]) await lake.merge(ITEM, [drop(id)]);
    await lake.engine.maintain(TABLE, soon(), { oldestVersion: 3 });
    expect([lake.vectorFiles().length, await lake.lookUp(ITEM, 3, "3")]).toEqual([2, [["3", "old"]]]);
    await lake.checkpointAndTrim(ITEM);
    await (await Lake.open(lake.root)).engine.maintain(TABLE, soon());
    expect([lake.vectorFiles().length, await idsOf(lake)]).toEqual([1, [0, 4, 5, 6, 7]]);
  });
});

test("a purge takes marked rows off the disk, and its version stands in for the one before", async () => {
  const lake = await lakeOf(4);
  const [original] = lake.dataFiles();
  await lake.merge(ITEM, [drop("1")]);
  await lake.engine.maintain(TABLE, new Date(0), { oldestVersion: 2, purge: true });
  expect((await lake.engine.history(TABLE, 3))[0]).toMatchObject({ operation: "OPTIMIZE", changesRows: false });
  expect(lake.dataFiles()).toContain(original);
  await lake.merge(ITEM, [put("0", "new"), put("2", "new")]);
  await lake.engine.maintain(TABLE, soon(), { oldestVersion: 2 });
  expect(lake.dataFiles()).not.toContain(original);
  expect(lake.vectorFiles()).toEqual([]);
  const restarted = await Lake.open(lake.root);
  expect([await restarted.lookUp(ITEM, 2, "0"), await restarted.lookUp(ITEM, 2, "1")]).toEqual([[["0", "old"]], []]);
});
