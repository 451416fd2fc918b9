import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { maintainJob } from "../../../jobs/maintain.js";
import { mergeJob } from "../../../jobs/merge.js";
import { encodeMergeRows } from "../../../src/storage/files/row-files.js";
import { stageRecords } from "../../exactness/delivery.js";
import { Lab, ogg } from "../../support/lab.js";
import { alter, backUp, insert, labWith, remerge, TABLE, update, valuesOf } from "../records.js";

const remove = (pos: number, ID: number) => ogg("D", pos, { before: { ID } });
const move = (pos: number, from: number, to: number) => ({ ...update(pos, { ID: to }, { ID: from }), xid: "t" });
const loseStage = (lab: Lab) => rmSync(join(lab.folder, ".stagemerge"), { recursive: true });
const statusOf = async (lab: Lab) => (await lab.use((stagemerge) => stagemerge.status()))[0];
const allOf = (lab: Lab) => lab.rows(TABLE, ["_cdc_op", "_cdc_position", "_cdc_deleted", "_cdc_valid_to"]);

/** Leaves a plan in the stage that was never run. */
function crashBeforeMerge(lab: Lab, records: object[]) {
  return lab.use(async (stagemerge) => {
    const context = await stagemerge.withEngine();
    vi.spyOn(context.engine, "merge").mockRejectedValue("crash");
    await stageRecords(
      context,
      records.map((record) => JSON.stringify(record)),
    );
    await expect(mergeJob(context, TABLE)).rejects.toBe("crash");
  });
}

function expireBatches(lab: Lab) {
  return lab.use(async (stagemerge) => {
    const { settings, ...context } = await stagemerge.withEngine();
    await maintainJob({ ...context, settings: { ...settings, stage: { ...settings.stage, retention: -1000 } } }, TABLE);
  });
}

describe.each(["mirror", "history"])("a %s table", (mode) => {
  const first = [insert(1, { ID: 1, V: "a" }), insert(2, { ID: 2, V: "b" })];
  const second = [update(3, { ID: 1, V: "c" }), insert(4, { ID: 3, V: "gone" }), move(5, 1, 2), move(6, 2, 1)];
  const third = [alter(7, "rename column V to W"), remove(8, 3), update(10, { ID: 2, W: "d" })];
  const fourth = [update(11, { ID: 1, W: "e" }), move(12, 2, 5)];
  const late = update(9, { ID: 1, W: "late" });
  const loadEach = async (lab: Lab, ...files: object[][]) => {
    for (const records of files) await lab.load(...records);
    return lab;
  };
  const undisturbed = async (...files: object[][]) => allOf(await loadEach(labWith({ mode }), ...files));

  test("that is older than its stage gets what it lacks, and its old versions are not trusted", async () => {
    const lab = await loadEach(labWith({ mode }), first);
    const restoreLake = backUp(lab, "lake");
    await loadEach(lab, second, third);
    await crashBeforeMerge(lab, fourth);
    restoreLake();
    await loadEach(lab, [], [late]);
    const expected = await undisturbed(first, second, third, fourth, [late]);
    expect(await allOf(lab)).toEqual(expected);
    await remerge(lab);
    expect(await allOf(lab)).toEqual(expected);
  });

  test("that is newer than its stage skips what is sent again, and takes the rest", async () => {
    const lab = await loadEach(labWith({ mode }), first);
    await crashBeforeMerge(lab, second.slice(0, 1));
    const restoreStage = backUp(lab, ".stagemerge");
    await loadEach(lab, second.slice(1), third);
    restoreStage();
    await loadEach(lab, [...second, ...third], fourth);
    const expected = await undisturbed(first, second, third, fourth);
    expect(await allOf(lab)).toEqual(expected);
    await remerge(lab);
    expect(await allOf(lab)).toEqual(expected);
  });

  test("whose stage is lost takes all its input again", async () => {
    const lab = await loadEach(labWith({ mode }), first, second, third);
    loseStage(lab);
    await lab.load(...first, ...second, ...third, ...fourth);
    expect(await allOf(lab)).toEqual(await undisturbed(first, second, third, fourth));
  });

  test("that has lost a data file is held until a re-merge builds it again", async () => {
    const lab = await loadEach(labWith({ mode }), first, second);
    const expected = await allOf(lab);
    const folder = join(lab.folder, "lake/bronze/shop/item");
    for (const name of readdirSync(folder)) if (name.endsWith(".parquet")) rmSync(join(folder, name));
    expect((await lab.tryLoad()).errors[0].fix).toContain(`stagemerge remerge ${TABLE}`);
    expect(await statusOf(lab)).toMatchObject({ state: "held" });
    await remerge(lab);
    expect([await allOf(lab), (await statusOf(lab)).state]).toEqual([expected, "merged"]);
  });
});

test("a merge in the usual case reads no history", async () => {
  const lab = new Lab();
  await lab.load(insert(1, { ID: 1 }));
  await lab.use(async (stagemerge) => {
    const history = vi.spyOn((await stagemerge.withEngine()).engine, "history");
    await stagemerge.load([lab.write([insert(2, { ID: 2 })])]);
    expect(history).not.toHaveBeenCalled();
  });
});

test("a restored table is noticed although other commits have brought its version back up", async () => {
  const lab = new Lab();
  await lab.load(insert(1, { ID: 1 }));
  const restoreLake = backUp(lab, "lake");
  await lab.load(insert(2, { ID: 2 }));
  restoreLake();
  await lab.use(async (stagemerge) =>
    (await stagemerge.withEngine()).engine.addColumns(TABLE, [{ name: "NOTE", type: "string" }]),
  );
  await lab.load();
  expect((await lab.rows()).map(({ ID }) => ID)).toEqual(["1", "2"]);
});

test("a table from before the kept batches is held until a newer copy is back, or it is accepted", async () => {
  const lab = new Lab();
  await lab.load(insert(1, { ID: 1 }));
  const restoreOld = backUp(lab, "lake");
  await lab.load(insert(2, { ID: 2 }));
  await expireBatches(lab);
  const restoreNew = backUp(lab, "lake");

  restoreOld();
  expect((await lab.tryLoad()).errors[0].message).toContain("restored to an earlier version");
  expect(await statusOf(lab)).toMatchObject({ state: "held" });
  restoreNew();
  await lab.load();
  expect(await statusOf(lab)).toMatchObject({ state: "merged" });

  restoreOld();
  await expect(remerge(lab)).rejects.toThrow("do not reach back");
  await remerge(lab, { accept: true });
  await lab.load(insert(3, { ID: 3 }));
  expect(await valuesOf(lab)).toEqual([["1"], ["3"]]);
});

test("retention waits until a restored table is put right, and then goes on past the voided plans", async () => {
  const lab = new Lab();
  await lab.load(insert(1, { ID: 1 }));
  const restoreLake = backUp(lab, "lake");
  await lab.load(insert(2, { ID: 2 }));
  restoreLake();
  await expireBatches(lab);
  await lab.load();
  expect((await lab.use((stagemerge) => stagemerge.batches())).map(({ batch }) => batch)).toEqual([1, 2]);
  await expireBatches(lab);
  expect(await lab.use((stagemerge) => stagemerge.batches())).toEqual([]);
  const log = await lab.use((stagemerge) => stagemerge.log(TABLE));
  expect(log.map(({ event }) => event)).toEqual(["create", "merge", "merge", "adopt", "merge"]);
});

test("a table that has lost a file from before the kept batches can go on with its other rows", async () => {
  const lab = labWith({ mode: "append" });
  const folder = join(lab.folder, "lake/bronze/shop/item");
  await lab.load(insert(1, { ID: 1 }));
  const [file] = readdirSync(folder).filter((name) => name.endsWith(".parquet"));
  await lab.load(insert(2, { ID: 2 }));
  await expireBatches(lab);
  rmSync(join(folder, file));
  expect((await lab.tryLoad(insert(3, { ID: 3 }))).errors[0].fix).toContain("--accept");
  await remerge(lab, { accept: true });
  expect((await lab.rows()).map(({ ID }) => ID)).toEqual(["2", "3"]);
});

test("a stage from before its table was created does not take the table for empty", async () => {
  const lab = labWith({ mode: "append" });
  await lab.use(async (stagemerge) => {
    const context = await stagemerge.withEngine();
    vi.spyOn(context.engine, "create").mockRejectedValue("crash");
    await stageRecords(context, [JSON.stringify(insert(1, { ID: 1 }))]);
    await expect(mergeJob(context, TABLE)).rejects.toBe("crash");
  });
  const restoreStage = backUp(lab, ".stagemerge");
  await lab.load(insert(2, { ID: 2 }));
  restoreStage();
  await lab.load(insert(3, { ID: 3 }));
  expect((await lab.rows()).map(({ ID }) => ID)).toEqual(["1", "2", "3"]);
});

describe("after a lost stage", () => {
  async function afterLoss(records: object[], rule = {}) {
    const lab = labWith(rule);
    await lab.load(...records);
    loseStage(lab);
    return lab;
  }

  test("an old insert of a row that a mirror lacks waits for its delete, or for the user's word", async () => {
    const records = [insert(1, { ID: 1 }), remove(2, 1), insert(4, { ID: 2 })];
    const lab = await afterLoss(records);
    expect((await lab.tryLoad(records[0])).errors[0].message).toContain("bring back a row");
    await lab.load(records[1]);
    expect(await valuesOf(lab)).toEqual([["2"]]);

    expect((await lab.tryLoad(insert(3, { ID: 3 }))).errors[0].fix).toContain("--no-overlap");
    await remerge(lab, { overlap: false });
    expect(await valuesOf(lab)).toEqual([["2"], ["3"]]);
  });

  test("an old truncate is not applied again", async () => {
    const records = [insert(1, { ID: 1 }), ogg("T", 2), insert(3, { ID: 2 })];
    const lab = await afterLoss(records);
    await lab.load(...records.slice(0, 2));
    expect(await valuesOf(lab)).toEqual([["2"]]);
  });

  test("an old truncate does not end a later version whose time is earlier", async () => {
    const { op_ts } = ogg("T", 5);
    const records = [{ ...insert(1, { ID: 1 }), op_ts }, ogg("T", 2, { op_ts }), insert(3, { ID: 2 })];
    const lab = await afterLoss(records, { mode: "history" });
    const before = await allOf(lab);
    expect((await lab.tryLoad(records[1])).errors[0]?.message).toContain("undo a later change");
    expect(await allOf(lab)).toEqual(before);
  });

  test("a change that lagged behind those of other rows is applied", async () => {
    const lab = await afterLoss([insert(1, { ID: 1, V: "a" }), insert(5, { ID: 2, V: "b" })]);
    await lab.load(update(3, { ID: 1, V: "lagged" }));
    expect((await lab.rows()).map(({ V }) => V)).toEqual(["lagged", "b"]);
  });

  test("a new log with lower positions is applied", async () => {
    const lab = await afterLoss([insert(50, { ID: 1, V: "a" })]);
    await lab.load({ ...update(60, { ID: 1, V: "new log" }), pos: "1" });
    expect(await valuesOf(lab)).toEqual([["1", "new log"]]);
  });

  test("the rest of the changes at the newest position are appended", async () => {
    const lab = await afterLoss([insert(1, { ID: 1 })], { mode: "append" });
    await lab.load(insert(1, { ID: 2 }));
    await lab.load(insert(1, { ID: 1 }));
    expect((await lab.rows()).map(({ ID }) => ID)).toEqual(["1", "2"]);
  });

  test.each([
    ["mirror", "undo a later change"],
    ["append", "kept twice"],
  ])("an old change without a position holds a %s table", async (mode, harm) => {
    const records = [insert(1, { ID: 1, V: "a" }), update(2, { ID: 1, V: "b" })].map((r) => ({ ...r, pos: undefined }));
    const lab = await afterLoss(records, { mode });
    const rows = await lab.rows();
    expect((await lab.tryLoad(records[0])).errors[0].message).toContain(harm);
    await lab.use((stagemerge) => stagemerge.release(TABLE));
    expect(await lab.rows()).toEqual(rows);
  });
});

describe("a Replicat's table, without afterScn", () => {
  /** A table that has none of stagemerge's columns. */
  async function filledByReplicat(rule: object, rows: Record<string, string>[]) {
    const lab = labWith(rule);
    await lab.use(async (stagemerge) => {
      const { engine, stage } = await stagemerge.withEngine();
      const columns = Object.keys(rows[0]).map((name) => ({ name, type: "string" as const }));
      const merged = rows.map((row) => ({ deleted: false, cells: Object.values(row) }));
      const { path } = await stage.writeFile("rows/0.parquet", await encodeMergeRows("parquet", columns, merged));
      await engine.create(TABLE, columns);
      await engine.merge({
        table: TABLE,
        fence: { appId: "replicat", version: 1 },
        files: { folder: "rows", paths: [path], columns, rowCount: rows.length },
        keys: [{ name: "ID", hasNull: false }],
        partialColumns: [],
      });
    });
    return lab;
  }
  const rows = [
    { ID: "1", V: "a" },
    { ID: "2", V: "b" },
  ];
  const swap = [move(1, 1, 9), move(2, 2, 1), move(3, 9, 2)].map((record) => ({ ...record, csn: 7 }));

  test("goes on as a mirror, through changes that it has had and a key change", async () => {
    const lab = await filledByReplicat({}, rows);
    await lab.load(insert(1, { ID: 1, V: "old" }), update(2, { ID: 1, V: "a" }), move(3, 2, 3));
    expect(await valuesOf(lab)).toEqual([
      ["1", "a"],
      ["3", "b"],
    ]);
  });

  test.each([
    ["has had", (lab: Lab) => Object.assign(lab.settings, { afterScn: 7 }) && lab.load(), ["a", "b"]],
    ["has not had", (lab: Lab) => remerge(lab, { overlap: false }), ["b", "a"]],
  ])("is held at a swap, until it is told that it %s it", async (_, tell, expected) => {
    const lab = await filledByReplicat({}, rows);
    expect((await lab.tryLoad(...swap)).errors[0].message).toContain("move another row");
    await tell(lab);
    expect((await lab.rows()).map(({ V }) => V)).toEqual(expected);
  });

  test("appends only what follows its highest scn", async () => {
    const lab = await filledByReplicat({ mode: "append" }, [
      { ID: "1", optype: "I", scn: "9" },
      { ID: "2", optype: "I", scn: "10" },
    ]);
    await lab.load(...[1, 2, 3].map((ID) => insert(ID, { ID }, { csn: 8 + ID })));
    expect((await lab.rows()).map(({ ID }) => ID)).toEqual(["1", "2", "3"]);
  });

  test("is held as history until there is said to be no overlap", async () => {
    const lab = await filledByReplicat({ mode: "history" }, rows);
    expect((await lab.tryLoad(update(1, { ID: 1, V: "c" }))).errors[0].message).toContain("kept twice");
    await remerge(lab, { overlap: false });
    await lab.load(update(2, { ID: 1, V: "d" }));
    expect((await lab.rows()).map(({ V }) => V)).toEqual(["a", "c", "d", "b"]);
  });
});
