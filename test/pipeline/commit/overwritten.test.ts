import { cpSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { maintainJob } from "../../../jobs/maintain.js";
import type { Stagemerge } from "../../../src/index.js";
import { commitPath } from "../../../src/storage/delta/log-listing.js";
import { Lab, ogg } from "../../support/lab.js";
import { insert } from "../../support/worker.js";

const ITEM = "bronze.shop.item";

const set = (pos: number, ID: number, NAME: string) => ogg(pos === ID ? "I" : "U", pos, { after: { ID, NAME } });
const folderOf = (lab: Lab) => join(lab.folder, "lake/bronze/shop/item");
const newest = (lab: Lab) =>
  readdirSync(join(folderOf(lab), "_delta_log")).filter((name) => /^\d+\.json$/.test(name)).length - 1;
const maintain = async (stagemerge: Stagemerge) => maintainJob(await stagemerge.withEngine(), ITEM);
const statusOf = async (lab: Lab) => (await lab.use((stagemerge) => stagemerge.status()))[0];

/** What a writer without create-only writes does, when it has looked for this version before we wrote it. */
function overwrite(lab: Lab, version: number, ...actions: object[]): void {
  const commit = [{ commitInfo: { timestamp: 1_700_000_000_000 + version, operation: "WRITE" } }, ...actions];
  writeFileSync(join(folderOf(lab), commitPath(version)), commit.map((action) => JSON.stringify(action)).join("\n"));
}

test.each([0, 2])("our last commit is overwritten, with %i others after it, and is merged again", async (later) => {
  const lab = new Lab();
  await lab.load(set(1, 1, "a"));
  await lab.load(set(2, 1, "b"));
  const version = newest(lab);
  for (let more = 0; more <= later; more++) overwrite(lab, version + more);
  await lab.load(set(3, 3, "c"));
  expect(await lab.rows()).toEqual([
    { ID: "1", NAME: "b" },
    { ID: "3", NAME: "c" },
  ]);
});

test("on a quiet table, maintenance finds it, and reports the rows that the other writer has added", async () => {
  const lab = new Lab();
  await lab.load(set(1, 1, "a"));
  const [file] = readdirSync(folderOf(lab)).filter((name) => name.endsWith(".parquet"));
  cpSync(join(folderOf(lab), file), join(folderOf(lab), "theirs.parquet"));
  const stagemerge = await lab.open();
  await stagemerge.load([lab.write([set(2, 2, "b")])]);
  const version = newest(lab);
  overwrite(lab, version, { add: { path: "theirs.parquet", size: 1, partitionValues: {}, dataChange: true } });
  await maintain(stagemerge);
  expect(await lab.rows()).toContainEqual({ ID: "2", NAME: "b" });
  expect((await statusOf(lab)).otherWriter).toEqual({ version, operation: "WRITE" });
});

async function expectHeldUntilRebuilt(lab: Lab, version: number, rowCount: number): Promise<void> {
  expect((await lab.rows()).length).toBeGreaterThan(rowCount);
  await lab.use(maintain);
  expect((await statusOf(lab)).hold).toEqual({
    message: expect.stringContaining(`overwritten version ${version}`),
    fix: expect.stringContaining(`\`stagemerge drop ${ITEM}\` and run \`stagemerge remerge ${ITEM}\``),
  });
  expect((await lab.tryLoad(insert(900))).errors).toHaveLength(1);
  await expect(lab.use((stagemerge) => stagemerge.remerge(ITEM))).rejects.toThrow("overwritten");
  await lab.use((stagemerge) => stagemerge.drop(ITEM));
  await lab.use((stagemerge) => stagemerge.remerge(ITEM));
  await lab.load();
  await lab.use(maintain);
  expect(await lab.rows()).toHaveLength(rowCount + 1);
  expect((await statusOf(lab)).state).toBe("merged");
}

test("a commit that is overwritten under a later one of ours holds the table until it is built again", async () => {
  const lab = new Lab();
  for (const [at, name] of ["a", "b", "c"].entries()) await lab.load(set(at + 1, 1, name));
  overwrite(lab, newest(lab) - 1);
  await expectHeldUntilRebuilt(lab, newest(lab) - 1, 1);
  expect((await lab.rows())[0]).toEqual({ ID: "1", NAME: "c" });
});

test("so does one that was overwritten before the later one was written", async () => {
  const lab = new Lab();
  await lab.load(set(1, 1, "a"));
  await lab.load(set(2, 1, "b"));
  const version = newest(lab);
  await lab.use(async (stagemerge) => {
    const { engine } = await stagemerge.withEngine();
    const { merge } = engine;
    engine.merge = (request) => {
      overwrite(lab, version);
      return merge(request);
    };
    await stagemerge.load([lab.write([set(3, 3, "c")])]);
    await maintain(stagemerge);
  });
  expect((await statusOf(lab)).hold?.message).toContain(`overwritten version ${version}`);
});

test("so does a compaction, which no plan records", async () => {
  const lab = new Lab({ engine: { deletionVectors: true } });
  await lab.load(...Array.from({ length: 20 }, (_, at) => set(at + 1, at + 1, "a")));
  await lab.load(set(30, 1, "b"));
  const version = newest(lab) + 1;
  await lab.use(async (stagemerge) =>
    (await stagemerge.withEngine()).engine.maintain(ITEM, undefined, { purge: true }),
  );
  expect(newest(lab)).toBe(version);
  await lab.load(set(31, 2, "b"));
  overwrite(lab, version);
  await expectHeldUntilRebuilt(lab, version, 20);
});
