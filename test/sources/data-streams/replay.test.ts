import fc from "fast-check";
import { expect, test } from "vitest";
import type { Mode } from "../../../src/model/modes.js";
import { removeOldBatches, removeOldManifests } from "../../../src/pipeline/commit/retention/retention.js";
import { TableLog } from "../../../src/pipeline/commit/table-log.js";
import { DataStreamServer, type StreamChange } from "../../support/data-stream.js";
import { isFull } from "../../support/size.js";
import { insert, remove, StreamLab, second, update } from "./support.js";

const MODES: Mode[] = ["mirror", "soft-delete", "history", "append"];
const OWN = ["_cdc_deleted", "_cdc_valid_from", "_cdc_valid_to", "_cdc_position"];
const CHANGES = [insert(1), insert(2), insert(3), update(1, "first"), update(1, "second"), remove(2), insert(4)];

async function labWith(changes: StreamChange[], mode: Mode = "mirror"): Promise<StreamLab> {
  const lab = await StreamLab.start({}, { map: { mode } });
  lab.server.append(changes);
  return lab;
}

/** Without what depends on arrival: the order of the columns, and append's `rsn`. */
async function rowsOf(lab: StreamLab): Promise<string[]> {
  const rows = await lab.rows(undefined, OWN);
  return rows.map(({ rsn: _, ...row }) => JSON.stringify(row, Object.keys(row).sort())).sort();
}

async function readInOrder(changes: StreamChange[], mode: Mode): Promise<object[]> {
  const lab = await labWith(changes, mode);
  await lab.read(changes.length);
  return rowsOf(lab);
}

test.each(MODES)(
  "%s: a replay over staged changes and ones before them ends as one read in order does",
  async (mode) => {
    const lab = await labWith(CHANGES, mode);
    lab.configure({ replayFrom: second(5) });
    await lab.read(1);
    await lab.read(1);
    lab.configure({ replayFrom: second(3) });
    expect(await lab.read(4)).toMatchObject({ staged: 2 });
    lab.configure({ replayFrom: "earliest" });
    expect(await lab.read(1)).toMatchObject({ staged: 1 });
    expect(await lab.read(6)).toMatchObject({ staged: 2 });
    expect(await rowsOf(lab)).toEqual(await readInOrder(CHANGES, mode));
  },
);

test("so does a replay into a combined table and a second target", async () => {
  const map = [{ combine: true, continue: true }, { target: "shop.copy" }];
  const lab = await StreamLab.start({}, { map });
  lab.server.append(CHANGES);
  lab.configure({ replayFrom: second(5) });
  await lab.read(2);
  lab.configure({ replayFrom: second(3) });
  await lab.read(4);
  lab.configure({ replayFrom: "earliest" });
  await lab.read(7);
  for (const table of [undefined, "bronze.shop.copy"])
    expect(await lab.notes(table)).toEqual(["1 second", "3 new", "4 new"]);
});

test("each value is applied once, be it a position or a time in timeZone", async () => {
  const lab = await StreamLab.start({}, { timeZone: "+01:00" });
  const positions = lab.server.append(CHANGES);
  const notesAfter = async (replayFrom: string | undefined): Promise<string[]> => {
    lab.configure({ replayFrom });
    await lab.read(1);
    return lab.notes();
  };
  expect(await notesAfter("2026-03-01 10:00:03")).toEqual(["3 new"]);
  expect(await notesAfter(positions[3])).toEqual(["1 second", "3 new"]);
  await notesAfter(second(3));
  expect(await notesAfter(positions[3])).toEqual(["1 second", "3 new", "4 new"]);
});

test("a replay fills a table that the map left out, from the start or for a while", async () => {
  const cart = { qual_table: "SHOP.CART" };
  const lab = await labWith([insert(1), update(1, "missed"), insert(2), insert(1, "new", cart), update(1, "last")]);
  for (const [source, records] of [
    ["SHOP.ITEM", 1],
    ["SHOP.NONE", 3],
    ["SHOP.ITEM", 1],
  ] as const) {
    lab.settings.map = { source };
    await lab.read(records);
  }
  lab.settings.map = undefined;
  lab.configure({ replayFrom: "earliest" });
  expect(await lab.read(5)).toMatchObject({ staged: 3 });
  expect([await lab.notes(), await lab.notes("bronze.shop.cart")]).toEqual([["1 last", "2 new"], ["1 new"]]);
});

test("changes older than the kept batches are passed over, and the run says so", async () => {
  const lab = await labWith(CHANGES, "append");
  await lab.read(4);
  await lab.use(async ({ context: { stage } }) => {
    await removeOldBatches(stage, new TableLog(stage.store, "bronze.shop.item"), new Date(Date.now() + 1000));
  });
  await lab.read(2);
  for (const [replayFrom, records] of [
    ["earliest", 7],
    [second(1), 7],
  ] as const) {
    lab.configure({ replayFrom });
    await lab.read(records);
    await lab.use(({ context }) => removeOldManifests(context.stage, new Date(Date.now() + 1000)));
  }
  expect(await rowsOf(lab)).toEqual(await readInOrder(CHANGES, "append"));
  expect(lab.notices.match(/older than its kept batches are skipped/g)).toHaveLength(2);
});

test.each([
  [1, 2, 3],
  [1, 1, 3],
  [1, 3, 3],
  [1, 1, 1],
])("a change in the middle of a batch of the seconds %i, %i and %i stops the replay", async (...seconds) => {
  const changes = [insert(1), update(1, "x".repeat(64_000)), update(1, "last")];
  const lab = await labWith(changes.map((change, index) => ({ ...change, op_ts: second(seconds[index]) })));
  lab.settings.onBadRecord = "discard";
  await lab.read(3);
  lab.settings.onBadRecord = "abort";
  lab.configure({ replayFrom: "earliest", acceptCutLobs: true });
  expect((await lab.failure())?.message).toContain("never staged, and belongs in the middle of a batch");
  expect(await lab.notes()).toEqual(["1 last"]);
});

test("a change between two batches that share its commit time goes between them", async () => {
  const atOnce = { op_ts: second(1) };
  const lab = await labWith([
    insert(1, "new", atOnce),
    update(1, "missed", atOnce),
    update(1, "last", atOnce),
    insert(2),
  ]);
  for (const [source, records] of [
    ["SHOP.ITEM", 1],
    ["SHOP.NONE", 1],
    ["SHOP.ITEM", 2],
  ] as const) {
    lab.settings.map = { source };
    await lab.read(records);
  }
  lab.configure({ replayFrom: "earliest" });
  expect(await lab.read(4)).toMatchObject({ staged: 1 });
  expect(await lab.notes()).toEqual(["1 last", "2 new"]);
});

test("a start that the trail may not reach back to is pointed out", async () => {
  const lab = await labWith(CHANGES);
  lab.server.purge(2);
  lab.configure({ replayFrom: second(1) });
  await lab.read(1);
  expect(lab.notices).toContain("The trail's oldest change was committed at 2026-03-01T09:00:03");
});

test.each([
  ["01/03/2026 09:00", "not a time that can be read"],
  ["yesterday", "when asked to begin at yesterday"],
])("replayFrom %s is refused", async (replayFrom, message) => {
  const lab = await labWith(CHANGES);
  lab.configure({ replayFrom });
  expect(await lab.failure()).toMatchObject({ kind: "config", message: expect.stringContaining(message) });
});

test("random starts and cuts among changes that share commit times end as one read in order does", {
  timeout: 180_000,
}, async () => {
  const step = fc.record({ id: fc.nat(1), kind: fc.nat(3), tick: fc.boolean() });
  const cuts = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 1, maxLength: 3 });
  const scenario = [
    fc.array(step, { minLength: 14, maxLength: 14 }),
    fc.nat(5),
    cuts,
    cuts,
    fc.constantFrom(...MODES),
  ] as const;
  const property = fc.asyncProperty(...scenario, async (steps, start, before, during, mode) => {
    let clock = 0;
    const changes = steps.map(({ id, kind, tick }, index) => ({
      ...[insert(id, `v${index}`), remove(id), update(id, `v${index}`), update(id, `v${index}`)][kind],
      pos: `p${index}`,
      op_ts: second(tick ? ++clock : clock),
    })) as StreamChange[];
    const lab = await labWith(changes, mode);
    lab.configure({ replayFrom: `p${start}` });
    for (const records of before.slice(0, 2)) await lab.read(records);
    lab.configure({ replayFrom: "earliest" });
    for (const records of during) await lab.read(records);
    await lab.read(changes.length - during.reduce((sum, records) => sum + records));
    expect(await rowsOf(lab)).toEqual(await readInOrder(changes, mode));
  });
  await fc.assert(property, {
    numRuns: Number(process.env.STAGEMERGE_TEST_RUNS ?? (isFull ? 40 : 4)),
    endOnFailure: true,
  });
});

test("a change that was never staged, and precedes batches that are gone, holds its table", async () => {
  const lab = await labWith(CHANGES);
  lab.configure({ replayFrom: second(5) });
  await lab.read(1);
  await lab.use(async ({ context: { stage } }) => {
    await removeOldBatches(stage, new TableLog(stage.store, "bronze.shop.item"), new Date(Date.now() + 1000));
  });
  lab.configure({ replayFrom: second(4) });
  expect((await lab.tryRead(2)).errors).toMatchObject([{ kind: "held" }]);
  expect(await lab.notes()).toEqual(["1 second"]);
});

test.each(MODES)(
  "%s: a re-created stream, whose positions are all new, doubles nothing and undoes nothing",
  async (mode) => {
    const lab = await labWith(CHANGES.slice(0, 5), mode);
    await lab.read(2);
    await lab.read(3);
    const recreated = await DataStreamServer.start();
    recreated.append(CHANGES.map((change, index) => ({ ...change, pos: `anew${index}` })));
    lab.configure(recreated.settings);
    expect((await lab.failure())?.fix).toContain("`replayFrom: earliest`");
    lab.configure({ ...recreated.settings, replayFrom: "earliest" });
    expect(await lab.read(CHANGES.length)).toMatchObject({ staged: 2 });
    const withoutPositions = (rows: unknown[]) => rows.map((row) => String(row).replace(/"_cdc_position":"[^"]*"/, ""));
    expect(withoutPositions(await rowsOf(lab))).toEqual(withoutPositions(await readInOrder(CHANGES, mode)));
  },
);

test("nor does it in a table whose records were filtered, computed and masked", async () => {
  const map = {
    where: "NOTE <> 'first' AND ID <> 3",
    addColumns: { LOUD: "UPPER(NOTE)" },
    maskColumns: { NOTE: "last4" },
  };
  const lab = await StreamLab.start({}, { map });
  lab.server.append(CHANGES.slice(0, 5));
  await lab.read(5);
  const recreated = await DataStreamServer.start();
  recreated.append(CHANGES.map((change, index) => ({ ...change, pos: `anew${index}` })));
  lab.configure({ ...recreated.settings, replayFrom: "earliest" });
  expect(await lab.read(CHANGES.length)).toMatchObject({ staged: 2, discarded: 0 });
  expect(await lab.notes()).toEqual(["1 ****cond", "4 ****"]);
});
