import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Column, ColumnType } from "../../../src/model/column.js";
import type { MergeRow } from "../../../src/storage/files/row-files.js";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { scratchFolder } from "../../support/scratch.js";
import { EDGE_ROWS, EVERY_TYPE, lakeOfEveryType } from "./every-type.js";
import { drop, ITEM, Lake, put, TABLE } from "./lake.js";

/** So wide that a few thousand rows fill a file. */
const WIDE: Column[] = [...ITEM, ...Array.from({ length: 398 }, (_, i): Column => ({ name: `n${i}`, type: "int" }))];

async function lakeOfFourFiles(): Promise<Lake> {
  const lake = await Lake.open();
  await lake.engine.create(TABLE, WIDE);
  const shuffled = Array.from({ length: 20_000 }, (_, i) => put(String((i * 7919) % 20_000), "old"));
  await lake.merge(ITEM, shuffled);
  return lake;
}

function keyRanges(lake: Lake, version: number): number[][] {
  const statistics = lake.actions(version).flatMap(({ add }) => (add?.stats ? [JSON.parse(add.stats)] : []));
  return statistics.map(({ minValues, maxValues }) => [minValues.id, maxValues.id]).sort(([a], [b]) => a - b);
}

test("every type's edge values come back exactly, also from a checkpoint", async () => {
  const lake = await lakeOfEveryType();
  expect(await lake.rows()).toEqual(EDGE_ROWS);
  await lake.checkpointAndTrim(EVERY_TYPE);
  expect(await (await Lake.open(lake.root)).rows()).toEqual(EDGE_ROWS);
});

describe("files", () => {
  test("are cut in key order, and only those that hold a changed key are written anew", async () => {
    const lake = await lakeOfFourFiles();
    expect(keyRanges(lake, 1)).toEqual([
      [0, 4999],
      [5000, 9999],
      [10_000, 14_999],
      [15_000, 19_999],
    ]);
    await lake.merge(ITEM, [put("3", "new"), put("19999", "new"), drop("-1")]);
    expect(lake.actions(2).filter(({ remove }) => remove)).toHaveLength(2);
    expect(keyRanges(lake, 2)).toEqual([
      [0, 4999],
      [15_000, 19_999],
    ]);
  });

  test("are not even opened where their statistics rule the keys out", async () => {
    const lake = await lakeOfFourFiles();
    const oldest = lake.actions(1).find(({ add }) => add?.stats?.includes('"minValues":{"id":0,'));
    rmSync(join(lake.folder, oldest?.add?.path as string));
    expect(await lake.mergeOne(ITEM, put("19000", "new"))).toMatchObject({ inserted: 0, updated: 1 });
  });

  test.each<[ColumnType, string[]]>([
    ["string", ["\ufeffa", "a"]],
    ["string", ["\uffff", "😀"]],
    ["string", ["a".repeat(300), `${"a".repeat(31)}😀`, `${"a".repeat(255)}\u{10ffff}z`]],
    ["string", ["\u{10ffff}".repeat(100), ""]],
    ["bigint", ["9007199254740993", "9223372036854775807"]],
    ["decimal(38,30)", ["-0.000000000000000000000000000001", "1.000000000000000000000000000001"]],
    ["double", ["NaN", "1"]],
    ["date", ["0001-01-01", "9999-12-31"]],
    ["timestamp", ["1969-12-31T23:59:59.999999Z", "2026-03-01T09:15:02.000999Z"]],
  ])("are never passed over wrongly for a %s key (%#)", async (type, keys) => {
    const columns: Column[] = [{ name: 'a.b"c', type }];
    const lake = await Lake.with(
      columns,
      keys.map((key) => put(key)),
    );
    for (const key of keys) expect(await lake.mergeOne(columns, put(key))).toMatchObject({ inserted: 0, updated: 1 });
  });
});

test.each([
  ["whole rows", put("1", "new"), "new"],
  ["partial rows", put("1", undefined), "old"],
])("with %s, a key that the table has twice keeps both of its rows", async (_, change, name) => {
  const lake = await Lake.with(ITEM, [put("1", "old"), put("2", "other")]);
  // False bounds hide the first row, so the key is inserted again.
  await lake.merge(ITEM, [put("1", "old")], { keys: [{ name: "id", hasNull: false, range: { low: "9", high: "9" } }] });
  expect(await lake.merge(ITEM, [change])).toMatchObject({ inserted: 0, updated: 2 });
  expect(await lake.rows()).toEqual([
    ["1", name],
    ["1", name],
    ["2", "other"],
  ]);
});

test("long texts are cut into files by their size in memory, however well they compress", async () => {
  const rows = Array.from({ length: 640 }, (_, id) => put(String(id), id + "x".repeat(100_000)));
  const lake = await Lake.with(ITEM, rows);
  await lake.merge(ITEM, [put("0", "short"), put("639", "short")]);
  expect(keyRanges(lake, 2)).toEqual([
    [0, 319],
    [320, 639],
  ]);
});

test("a table of 1,000 text columns takes updates", async () => {
  const columns = Array.from({ length: 1000 }, (_, index): Column => ({ name: `s${index}`, type: "string" }));
  const row = (text: string): MergeRow => put("key", ...columns.slice(1).map(() => text));
  const lake = await Lake.with(columns, [row("old")]);
  await lake.merge(columns, [row("new")]);
  expect(await lake.rows()).toEqual([row("new").cells]);
});

test("names and paths stay text", async () => {
  const lake = await Lake.open(join(scratchFolder(), `it's "a" [b]*? {{rows}} 100%20`, "id=7"));
  const names = [
    "id",
    "filename",
    "file_row_number",
    "file_index",
    "rowid",
    "file",
    "file_row",
    "deleted",
    "t1",
    "É",
    "é",
    "__proto__",
    `'"$1`,
  ];
  const columns = names.map((name): Column => ({ name, type: "string" }));
  await lake.engine.create(TABLE, columns);
  await lake.merge(columns, [put(...names)]);
  await lake.checkpointAndTrim(columns);
  await lake.mergeOne(columns.slice(0, 2), put("id", "new"));
  expect(await (await Lake.open(lake.root)).rows()).toEqual([names.with(1, "new")]);
  expect((await lake.engine.query(`FROM ${TABLE}`)).columns).toEqual(columns);
});

test("files in a store that is no folder are fetched", async () => {
  class Bucket extends FolderStore {
    override locate(path: string): string {
      return `oci://bucket@namespace/${path}`;
    }
  }
  const lake = await Lake.open(scratchFolder(), { store: new Bucket(scratchFolder()) });
  await lake.engine.create(TABLE, ITEM);
  await lake.merge(ITEM, [put("1", "a")]);
  expect(await lake.rows()).toEqual([["1", "a"]]);
});

test("a value that the table's type would round is refused", async () => {
  const lake = await Lake.with(ITEM, []);
  const merging = lake.merge([{ name: "id", type: "decimal(5,1)" }], [put("1.5")]);
  await expect(merging).rejects.toMatchObject({ kind: "engine", message: expect.stringContaining("id is bigint") });
});
