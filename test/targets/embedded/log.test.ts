import { existsSync, readdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { drop, ITEM, Lake, put, rowsOf, TABLE } from "./lake.js";

const soon = (): Date => new Date(Date.now() + 1000);

/** A table of one row, which another writer has then altered. */
async function altered({ protocol, metaData, name }: Record<string, object>): Promise<Lake> {
  const lake = await Lake.with(ITEM, [put("1", "a")]);
  const before = lake.actions(0).find((action) => action.metaData)?.metaData;
  const schema = JSON.parse(before?.schemaString as string);
  Object.assign(schema.fields[1], name);
  const changed = { metaData: { ...before, schemaString: JSON.stringify(schema), ...metaData } };
  lake.writeCommit(2, protocol ? [changed, { protocol }] : [changed]);
  return lake;
}

describe("a table of others' making", () => {
  const features = (writerFeatures: string[], readerFeatures: string[] = []): Record<string, object> => ({
    protocol: { minReaderVersion: 3, minWriterVersion: 7, readerFeatures, writerFeatures },
  });
  const property = (key: string, value: string): Record<string, object> => ({
    metaData: { configuration: { [key]: value } },
  });

  test.each<[string, Record<string, object>]>([
    ["v2Checkpoint", features(["v2Checkpoint"], ["v2Checkpoint"])],
    ["rowTracking", features(["rowTracking"])],
    ["writer version 8", { protocol: { minReaderVersion: 1, minWriterVersion: 8 } }],
    ["column mapping by path", property("delta.columnMapping.mode", "path")],
    ["CHECK constraint", property("delta.constraints.positive", "id > 0")],
    ["delta.appendOnly", property("delta.appendOnly", "TRUE")],
    ["generation expression on the column name", { name: { metadata: { "delta.generationExpression": "id" } } }],
    ["the type variant", { name: { type: "variant" } }],
    ["name is NOT NULL", { name: { nullable: false } }],
    ["name is varchar(2)", { name: { metadata: { __CHAR_VARCHAR_TYPE_STRING: "varchar(2)" } } }],
  ])("is refused and left as it was: %s", async (cause, change) => {
    const lake = await altered(change);
    const files = lake.dataFiles();
    const merging = lake.merge(ITEM, [put("2", null), put("3", "long")]);
    await expect(merging).rejects.toMatchObject({ kind: "engine", message: expect.stringContaining(cause) });
    expect(await lake.engine.describe(TABLE)).toMatchObject({ version: 2 });
    expect(lake.dataFiles()).toEqual(files);
  });

  test("takes rows that keep its NOT NULL and varchar", async () => {
    const lake = await altered({ name: { nullable: false, metadata: { __CHAR_VARCHAR_TYPE_STRING: "varchar(2)" } } });
    await lake.merge(ITEM, [drop("1", null), put("2", "😀é")]);
    expect(await lake.rows()).toEqual([["2", "😀é"]]);
  });

  test("is not vacuumed if it has features that we do not know", async () => {
    const lake = await altered(features(["rowTracking"]));
    await expect(lake.engine.maintain(TABLE, soon())).rejects.toThrow("rowTracking");
  });
});

describe("the log", () => {
  test("shows a folder that was removed, or made anew", async () => {
    const lake = await Lake.with(ITEM, [put("1", "old")]);
    const other = await Lake.open(lake.root);
    const old = await other.engine.describe(TABLE);
    rmSync(lake.folder, { recursive: true });
    expect(await lake.engine.describe(TABLE)).toBeUndefined();
    await lake.engine.create(TABLE, ITEM);
    await lake.merge(ITEM, [put("2", "new")]);
    expect((await other.engine.describe(TABLE))?.id).not.toBe(old?.id);
    expect(await other.rows()).toEqual([["2", "new"]]);
  });

  test("with a gap is refused", async () => {
    const lake = await Lake.with(ITEM, [put("1", "a")]);
    await lake.merge(ITEM, [put("2", "b")]);
    rmSync(join(lake.logFolder, "00000000000000000001.json"));
    await expect((await Lake.open(lake.root)).engine.describe(TABLE)).rejects.toThrow("version 1 is missing");
  });

  test("is read past a checkpoint that lacks a part", async () => {
    const lake = await Lake.with(ITEM, [put("1", "a")]);
    writeFileSync(join(lake.logFolder, "00000000000000000001.checkpoint.0000000001.0000000002.parquet"), "");
    expect(await (await Lake.open(lake.root)).rows()).toEqual([["1", "a"]]);
  });

  test("takes racing writers one after the other, and a fence once", async () => {
    const lake = await Lake.with(ITEM, [put("0", "a")]);
    const racers = await Promise.all(["1", "2", "2"].map(async (id) => ({ id, racer: await Lake.open(lake.root) })));
    const commits = await Promise.all(
      racers.map(({ id, racer }) =>
        racer.merge(ITEM, [put(id, "a"), put("0", "a")], { fence: { appId: id, version: 1 } }),
      ),
    );
    expect(commits[1]).toEqual(commits[2]);
    expect((await lake.rows()).map(([id]) => id)).toEqual(["0", "1", "2"]);
    expect(lake.dataFiles()).toHaveLength(3);
  });

  test("keeps a fence whose commit is gone", async () => {
    const lake = await Lake.with(ITEM, []);
    const fence = { appId: "other", version: 1 };
    await lake.merge(ITEM, [put("1", "first")], { fence });
    await lake.checkpointAndTrim(ITEM);
    await (await Lake.open(lake.root)).merge(ITEM, [put("1", "again")], { fence });
    expect(await lake.rows()).toEqual([["1", "first"]]);
  });
});

describe("maintenance", () => {
  test("is not needed to bound the files of 300 small merges, and then clears the disk", async () => {
    const lake = await Lake.with(ITEM, []);
    let live = 0;
    for (let id = 1; id <= 300; id++) {
      const { version } = await lake.mergeOne(ITEM, put(String(id), "a"));
      for (const { add, remove } of lake.actions(version)) live += Number(Boolean(add)) - Number(Boolean(remove));
      expect(live).toBeLessThanOrEqual(8);
    }
    const restarted = await Lake.open(lake.root);
    await restarted.engine.maintain(TABLE, soon());
    expect(lake.dataFiles()).toHaveLength(live);
    expect(readdirSync(lake.logFolder).filter((name) => name.endsWith(".json"))).toHaveLength(1);
    expect(await rowsOf(lake.engine, `SELECT count(*), sum(id) FROM ${TABLE}`)).toEqual([["300", "45150"]]);
  });

  test("keeps the version that was current at the given time", async () => {
    const lake = await Lake.with(ITEM, [put("1", "first")]);
    await lake.merge(ITEM, [put("1", "second")]);
    await lake.merge(ITEM, [put("1", "third")]);
    await lake.engine.maintain(TABLE, new Date(lake.actions(3)[0]?.commitInfo?.timestamp as number));
    expect(await lake.lookUp(ITEM, 1, "1")).toBeUndefined();
    expect(await lake.lookUp(ITEM, 2, "1")).toEqual([["1", "second"]]);
  });

  test("keeps the oldest version that is asked for, however old, and a restart reads it", async () => {
    const lake = await Lake.with(ITEM, [put("1", "first")]);
    for (const name of ["second", "third"]) await lake.merge(ITEM, [put("1", name)]);
    await lake.engine.maintain(TABLE, soon(), { oldestVersion: 2 });
    const restarted = await Lake.open(lake.root);
    expect(await restarted.lookUp(ITEM, 1, "1")).toBeUndefined();
    expect(await restarted.lookUp(ITEM, 2, "1")).toEqual([["1", "second"]]);
    expect(await restarted.rows()).toEqual([["1", "third"]]);
  });

  test("removes a file that no commit names only after a week", async () => {
    const lake = await Lake.with(ITEM, []);
    const [inFlight, abandoned] = [join(lake.folder, "new.parquet"), join(lake.folder, "old.parquet")];
    for (const path of [inFlight, abandoned]) writeFileSync(path, "");
    utimesSync(abandoned, 0, 0);
    await lake.engine.maintain(TABLE, soon());
    expect([existsSync(inFlight), existsSync(abandoned)]).toEqual([true, false]);
  });
});
