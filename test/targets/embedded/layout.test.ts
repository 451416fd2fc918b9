import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { COLUMN_MAPPING } from "../../../src/model/layout.js";
import { drop, ITEM, Lake, put, rowsOf, TABLE } from "./lake.js";
import { FEED, lakeWith, partitionedByEveryType } from "./layouts.js";

const DAY_MS = 86_400_000;

const parquetFiles = ({ folder }: Lake): string[] =>
  readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".stagemerge.parquet"));
const changeFiles = (lake: Lake): string[] => parquetFiles(lake).filter((path) => path.startsWith("_change_data"));

describe("a partitioned table", () => {
  test("keeps values of every type, also through a checkpoint", async () => {
    const { lake, rows } = await partitionedByEveryType();
    await lake.engine.maintain(TABLE, new Date(Date.now() + 1000));
    expect(await (await Lake.open(lake.root)).rows()).toEqual(rows);
    expect(parquetFiles(lake)).toHaveLength(4);
    expect(await lake.engine.findLostFile(TABLE)).toBeUndefined();
  });

  test("reads only the partitions of the changed keys", async () => {
    const lake = await lakeWith(ITEM, { partitionBy: ["id"] });
    await lake.merge(ITEM, [put("1", "a"), put("2", "b"), put(null, "c")]);
    rmSync(join(lake.folder, "id=2"), { recursive: true });
    expect(await lake.merge(ITEM, [put("1", "x"), drop(null, null)])).toMatchObject({ updated: 1, deleted: 1 });
    await expect(lake.merge(ITEM, [put("2", "x")])).rejects.toMatchObject({ kind: "damaged" });
  });

  test("joins small files only where they have piled up in one partition", async () => {
    const lake = await lakeWith(ITEM, { partitionBy: ["name"], properties: FEED });
    await lake.merge(
      ITEM,
      Array.from({ length: 20 }, (_, id) => put(`-${id + 1}`, `other ${id}`)),
    );
    for (let id = 0; id < 8; id++) await lake.merge(ITEM, [put(String(id), "busy")]);
    const { version } = await lake.merge(ITEM, []);
    const actions = lake.actions(version);
    const busy = { partitionValues: { name: "busy" }, dataChange: false };
    expect(actions.flatMap(({ remove }) => remove ?? [])).toMatchObject(Array(8).fill(busy));
    expect(actions.flatMap(({ add, cdc }) => add ?? cdc ?? [])).toMatchObject([busy]);
  });

  test("leaves no folder that names a value of a deleted row", async () => {
    const lake = await lakeWith([...ITEM, { name: "note", type: "string" }], {
      partitionBy: ["name", "id"],
      properties: FEED,
    });
    await lake.merge(ITEM, [put("1", "secret"), put("2", "kept")]);
    await lake.merge(ITEM, [drop("1", null)]);
    await lake.engine.maintain(TABLE, new Date(Date.now() + 1000));
    const names = readdirSync(lake.folder, { recursive: true }).join();
    expect(names).toContain("kept");
    expect(names).not.toContain("secret");
  });

  test("takes thousands of partitions in one merge", { tags: ["longest"], timeout: 600_000 }, async () => {
    const lake = await lakeWith(ITEM, { partitionBy: ["name"], properties: FEED });
    const rows = (shift: number) => Array.from({ length: 4000 }, (_, id) => put(`${id}`, `p${(id + shift) % 2000}`));
    await lake.merge(ITEM, rows(0));
    await lake.merge(ITEM, rows(1));
    const sql = `SELECT count(*), count(DISTINCT name) FROM ${TABLE} WHERE name = 'p' || (id + 1) % 2000`;
    expect(await rowsOf(lake.engine, sql)).toEqual([["4000", "2000"]]);
  });
});

describe("change files", () => {
  const updated = async (properties: Record<string, string>): Promise<Lake> => {
    const lake = await lakeWith(ITEM, { properties });
    await lake.merge(ITEM, [put("1", "a")]);
    await lake.merge(ITEM, [put("1", "b")]);
    return lake;
  };

  test("stay for as long as their version", async () => {
    const lake = await updated(FEED);
    await new Promise((resolve) => setTimeout(resolve, 5));
    const between = new Date();
    const { version } = await lake.merge(ITEM, [put("1", "c")]);
    expect(await lake.engine.maintain(TABLE, between)).toBeInstanceOf(Date);
    expect(changeFiles(lake)).toEqual(lake.actions(version).flatMap(({ cdc }) => cdc?.path ?? []));
    await lake.engine.maintain(TABLE, new Date(Date.now() + 1000));
    expect(changeFiles(lake)).toEqual([]);
  });

  test("stay for the table's own retention where that is longer", async () => {
    const lake = await updated({ ...FEED, "delta.deletedFileRetentionDuration": "interval 2 weeks 1 day" });
    const dueAt = await lake.engine.maintain(TABLE, new Date(Date.now() + 1000));
    expect(((dueAt?.getTime() as number) - Date.now()) / DAY_MS).toBeCloseTo(15, 1);
    expect(parquetFiles(lake)).toHaveLength(3);
  });

  test("are not left behind by a merge that is refused", async () => {
    const lake = await lakeWith(ITEM, { partitionBy: ["name"], properties: FEED });
    await lake.merge(ITEM, [put("1", "a")]);
    await expect(lake.merge(ITEM, [put("1", "b"), put("2", "")])).rejects.toThrow("empty value");
    expect(parquetFiles(lake)).toHaveLength(1);
  });
});

test("a rename under column mapping writes no file", async () => {
  const lake = await Lake.with(ITEM, [put("1", "a")]);
  await lake.engine.addColumns(TABLE, [], { properties: { [COLUMN_MAPPING]: "name" } });
  const columns = ITEM.map(({ name, type }) => ({ name: `new_${name}`, type, from: name }));
  await lake.engine.rewrite(TABLE, columns, lake.nextFence());
  expect(lake.dataFiles()).toHaveLength(1);
  expect(await lake.mergeOne(columns, put("1", undefined))).toMatchObject({ updated: 1 });
  expect(await rowsOf(lake.engine, `SELECT new_name FROM ${TABLE}`)).toEqual([["a"]]);
});

test.each([
  ["delta.enableRowTracking", "true", "does not implement the property"],
  ["delta.feature.v2Checkpoint", "supported", "does not implement the property"],
  ["delta.logRetentionDuration", "1 month", 'cannot be "1 month"'],
  [COLUMN_MAPPING, "id", "from none to id"],
])("the property %s is refused as %s, and not written", async (name, value, message) => {
  const lake = await lakeWith(ITEM, {});
  await expect(lake.engine.addColumns(TABLE, [], { properties: { [name]: value } })).rejects.toMatchObject({
    message: expect.stringContaining(message),
    fix: expect.stringContaining("tableProperties"),
  });
  expect(await lake.engine.describe(TABLE)).toMatchObject({ version: 0 });
});

test("the feed is refused beside a column that has one of its names", async () => {
  const creating = lakeWith([...ITEM, { name: "_Change_Type", type: "string" }], { properties: FEED });
  await expect(creating).rejects.toThrow("needs the name of the column _Change_Type");
});
