import { expect, test } from "vitest";
import { removeOldManifests } from "../../../src/pipeline/commit/retention/retention.js";
import { Stage } from "../../../src/pipeline/stage/stage.js";
import { stageRecords } from "../../exactness/delivery.js";
import { inMemory, type Memory } from "../../exactness/in-memory.js";
import { insert } from "../records.js";

const record = (pos: number, table: number) => JSON.stringify(insert(pos, { ID: pos }, { table: `SHOP.T${table}` }));

/** Stages a row for each table, and then batches of one row. */
async function stageWith(tables: number, batches: number) {
  const memory: Memory = { objects: new Map(), versions: [] };
  const context = await inMemory({}, memory);
  await stageRecords(
    context,
    Array.from({ length: tables }, (_, table) => record(table + 1, table)),
  );
  for (let batch = 1; batch <= batches; batch++) await stageRecords(context, [record(1000 + batch, batch % tables)]);
  const manifests = [...memory.objects].filter(([path]) => path.startsWith("manifests/"));
  return { context, stage: context.stage, sizes: manifests.slice(1).map(([, bytes]) => bytes.length) };
}

test("the manifests of one-row batches cost no more at ten times the tables", async () => {
  const [few, many] = [await stageWith(20, 60), await stageWith(200, 60)].map(({ sizes }) =>
    sizes.reduce((sum, size) => sum + size),
  );
  expect(many).toBeLessThan(1.25 * few);
});

test("a new process, and one that has fallen behind, know all that the writer knows", async () => {
  const { context, stage } = await stageWith(40, 0);
  const behind = new Stage(stage.store);
  for (let batch = 1; batch <= 14; batch++) {
    await stageRecords(context, [record(1000 + batch, batch)]);
    const newest = await new Stage(stage.store).newest();
    const batches = Array.from({ length: 40 }, (_, table) => newest.heads[`bronze.shop.t${table}`].batch);
    expect(batches).toEqual(batches.map((_, table) => (table > 0 && table <= batch ? table + 1 : 1)));
    expect(await stage.newest()).toEqual(newest);
    if (batch % 4 === 0) expect(await behind.newest()).toEqual(newest);
  }
});

test("retention keeps the manifests that the newest builds on, and the loss of one is reported", async () => {
  const { context, stage } = await stageWith(40, 0);
  await stage.amend((heads) => {
    for (const head of Object.values(heads)) head.described = "anew";
  });
  await stage.manifests.delete(1);
  for (const order of [3, 4])
    await stage.amend((heads) => Object.assign(heads["bronze.shop.t0"], { floor: `1.${order}` }));
  await removeOldManifests(context.stage, new Date(Date.now() + 1000));
  const { number, partial, heads } = await new Stage(stage.store).newest();
  expect([number, partial?.after, Object.keys(heads).length]).toEqual([4, 2, 40]);
  await stage.manifests.delete(3);
  await expect(new Stage(stage.store).newest()).rejects.toMatchObject({ kind: "damaged" });
});
