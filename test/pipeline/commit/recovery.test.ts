import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { maintainJob } from "../../../jobs/maintain.js";
import { TableLog } from "../../../src/pipeline/commit/table-log.js";
import { Lab, ogg } from "../../support/lab.js";
import { dropTable, remerge, TABLE } from "../records.js";

const row = (op: string, pos: number, ID: number, V: unknown) => ogg(op, pos, { after: { ID, V } });

async function discardsOf(lab: Lab) {
  return lab.use(async (stagemerge) => {
    const all = [];
    for await (const { discards } of stagemerge.discards()) all.push(...discards);
    return all;
  });
}

async function expireBatches(lab: Lab) {
  await lab.use(async (stagemerge) => {
    const context = await stagemerge.withEngine();
    await maintainJob(
      { ...context, settings: { ...context.settings, stage: { ...context.settings.stage, retention: -1000 } } },
      TABLE,
    );
  });
}

/** Changes the table behind stagemerge's back, through another stage. */
async function tamper(lab: Lab, ...records: object[]) {
  await new Lab({ lake: join(lab.folder, "lake") }).load(...records);
}

describe("remerge", () => {
  test("repairs what the chosen batches hold, and leaves other rows alone", async () => {
    const lab = new Lab();
    await lab.load(row("I", 1, 1, "a"));
    await lab.load(row("I", 2, 2, "b"), ogg("D", 3, { before: { ID: 3 } }));
    await tamper(
      lab,
      row("I", 11, 1, "wrong"),
      row("I", 12, 2, "wrong"),
      row("I", 13, 3, "wrong"),
      row("I", 14, 9, "theirs"),
    );

    await remerge(lab, { from: 2 });
    expect((await lab.rows()).map(({ V }) => V)).toEqual(["wrong", "b", "theirs"]);
    await remerge(lab, { from: new Date(0) });
    expect((await lab.rows()).map(({ V }) => V)).toEqual(["a", "b", "theirs"]);
  });

  test("a late key change after it does not bring the damage back", async () => {
    const lab = new Lab();
    await lab.load(ogg("I", 1, { after: { ID: 1, V: "a", DOC: "right" } }));
    await tamper(lab, ogg("U", 11, { after: { ID: 1, DOC: "wrong" } }));
    await lab.load(row("I", 2, 5, "other"));
    await lab.load(row("I", 4, 1, "reused"));
    await remerge(lab);
    await lab.load(ogg("U", 3, { before: { ID: 1 }, after: { ID: 2 } }));
    expect((await lab.rows())[1]).toEqual({ ID: "2", V: "a", DOC: "right" });
  });

  test("its dry run names batches and SQL, and changes nothing", async () => {
    const lab = new Lab();
    await lab.load(row("I", 1, 1, "a"));
    await lab.load(row("I", 2, 2, "b"));
    const files = () =>
      readdirSync(lab.folder, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map(({ name }) => name)
        .sort();
    const before = files();
    const { batches, steps } = await lab.use((stagemerge) => stagemerge.previewRemerge(TABLE, { from: 2 }));
    expect(batches.map(({ batch }) => batch)).toEqual([2]);
    expect(steps.join()).toContain(`MERGE INTO ${TABLE}`);
    expect(files()).toEqual(before);
  });

  test("refuses to rebuild a dropped table whose first batches are gone, unless told to", async () => {
    const lab = new Lab();
    await lab.load(row("I", 1, 1, "a"));
    await expireBatches(lab);
    await lab.load(row("I", 2, 2, "b"));
    dropTable(lab);
    await expect(remerge(lab)).rejects.toThrow("do not reach back");
    await expect(lab.rows()).rejects.toThrow("does not exist");
    await remerge(lab, { partial: true });
    expect(await lab.rows()).toEqual([{ ID: "2", V: "b" }]);
  });

  test("retention keeps the batches of a table that is held", async () => {
    const lab = new Lab();
    await lab.load(row("I", 1, 1, "a"));
    dropTable(lab);
    await lab.tryLoad(row("I", 2, 2, "b"));
    await expireBatches(lab);
    await remerge(lab);
    expect(await lab.rows()).toHaveLength(2);
  });

  test("rebuilds from a kept truncate, and refuses a start before the horizon", async () => {
    const lab = new Lab();
    await lab.load(row("I", 1, 1, "a"));
    await expireBatches(lab);
    await lab.load(ogg("T", 2), row("I", 3, 2, "b"));
    await expect(remerge(lab, { from: 1 })).rejects.toThrow("Batches up to 1 were removed");
    await expect(remerge(lab, { from: 42 })).rejects.toThrow("No merged batch");
    dropTable(lab);
    await remerge(lab);
    expect(await lab.rows()).toEqual([{ ID: "2", V: "b" }]);
  });

  test("does not undo a removed change with a kept one that came late", async () => {
    const lab = new Lab();
    await lab.load(row("I", 5, 1, "new"));
    await lab.load(row("I", 1, 1, "old"), row("I", 6, 2, "b"));
    await lab.use(async ({ context }) => {
      await new TableLog(context.stage.store, TABLE).retentionBoundaries.replace({ plan: 2 });
    });
    await remerge(lab);
    expect((await lab.rows()).map(({ V }) => V)).toEqual(["new", "b"]);
  });

  test("a replaced table is held until it is rebuilt or accepted", async () => {
    const lab = new Lab();
    await lab.load(row("I", 1, 1, "a"));
    dropTable(lab);
    await tamper(lab, row("I", 1, 1, "restored"));
    expect((await lab.tryLoad(row("I", 2, 2, "b"))).errors[0].message).toContain("replaced");
    await remerge(lab, { accept: true });
    expect((await lab.rows()).map(({ V }) => V)).toEqual(["restored", "b"]);
  });

  test("builds a dropped table anew in another mode", async () => {
    const lab = new Lab({ map: [{ mode: "append" }] });
    await lab.load(row("I", 1, 1, "a"), row("U", 2, 1, "b"), row("I", 3, 2, "c"));
    lab.settings.map = undefined;
    expect((await lab.tryLoad(row("I", 4, 3, "d"))).errors[0].message).toContain("mode: append");
    dropTable(lab);
    await remerge(lab);
    expect(await lab.rows()).toEqual([
      { ID: "1", V: "b" },
      { ID: "2", V: "c" },
      { ID: "3", V: "d" },
    ]);
  });
});

describe("release", () => {
  test("sets aside only the blocking records, which load in their place once mended", async () => {
    const lab = new Lab({ map: [{ types: { V: "int" } }] });
    await lab.tryLoad(row("I", 1, 1, "bad"), row("I", 2, 2, 2), row("I", 3, 3, "bad"), row("U", 4, 3, 33));
    expect(await lab.use((stagemerge) => stagemerge.release(TABLE))).toEqual({ released: 2, error: undefined });
    expect(await lab.rows()).toEqual([
      { ID: "2", V: "2" },
      { ID: "3", V: "33" },
    ]);

    await lab.load(...(await discardsOf(lab)).map(({ record }) => record.replace('"bad"', "0")));
    expect((await lab.rows()).map(({ V }) => V)).toEqual(["0", "2", "33"]);
  });

  test("frees a table from a record that is older than the kept batches", async () => {
    const lab = new Lab();
    await lab.load(row("I", 5, 1, "new"));
    await expireBatches(lab);
    expect((await lab.tryLoad(row("U", 2, 1, "late"), row("I", 6, 2, "b"))).errors[0].fix).toContain(
      "stagemerge release",
    );
    await lab.use((stagemerge) => stagemerge.release(TABLE));
    expect((await lab.rows()).map(({ V }) => V)).toEqual(["new", "b"]);
  });

  test("a damaged batch is never merged, and its file can be loaded again", async () => {
    const lab = new Lab({ map: [{ types: { V: "int" } }] });
    await lab.tryLoad(row("I", 1, 1, "a"));
    const [{ file }] = await lab.use((stagemerge) => stagemerge.batches());
    writeFileSync(join(lab.folder, ".stagemerge", file.path), "PAR1");
    lab.settings.map = undefined;
    expect((await lab.tryLoad()).errors[0].message).toContain("checksum");
    await lab.use((stagemerge) => stagemerge.release(TABLE));
    await lab.use((stagemerge) => stagemerge.load([join(lab.folder, "1.jsonl")], { again: true }));
    expect(await lab.rows()).toEqual([{ ID: "1", V: "a" }]);
  });
});

test("excluded columns reach neither the stage nor the discards", async () => {
  const lab = new Lab({ onBadRecord: "discard", stage: { format: "avro" }, map: [{ excludeColumns: ["card"] }] });
  const secret = (op: string, pos: number) =>
    JSON.stringify(ogg(op, pos, { after: { ID: pos, CARD: "4111222233334444" } }));
  await lab.load(secret("I", 1), secret("Z", 2), secret("I", 3).slice(0, -1), secret("I", 4));
  expect((await discardsOf(lab)).map(({ record }) => record && JSON.parse(record).after)).toEqual([
    { ID: 2 },
    undefined,
  ]);
  const stage = join(lab.folder, ".stagemerge");
  const files = readdirSync(stage, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(
    files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes("4111222233334444")),
  ).toEqual([]);
  expect(await lab.rows()).toEqual([{ ID: "1" }, { ID: "4" }]);
});

test("a stage refuses another lake until it is rebound, and can be moved together with its own", async () => {
  const [lab, moved] = [new Lab(), new Lab()];
  await lab.load(row("I", 1, 1, "a"));
  cpSync(lab.folder, moved.folder, { recursive: true });
  await moved.load(row("I", 2, 2, "b"));
  expect(await moved.rows()).toHaveLength(2);

  cpSync(join(lab.folder, "lake"), join(lab.folder, "elsewhere"), { recursive: true });
  lab.settings.lake = "elsewhere";
  await expect(lab.load(row("I", 2, 2, "b"))).rejects.toThrow("This stage merges into");
  await lab.use((stagemerge) => stagemerge.rebind());
  await lab.load(row("I", 2, 2, "b"));
  expect(await lab.rows()).toHaveLength(2);
});

test("a paused table is staged but not merged, and the log outlives retention", async () => {
  const lab = new Lab();
  await lab.load(row("I", 1, 1, "a"));
  await lab.use((stagemerge) => stagemerge.pause(TABLE));
  expect((await lab.tryLoad(row("U", 2, 1, "b"))).errors[0].message).toContain("paused");
  expect((await lab.use((stagemerge) => stagemerge.status()))[0]).toMatchObject({
    state: "paused",
    pendingBatches: 1,
    pendingChanges: 1,
  });
  await lab.use((stagemerge) => stagemerge.resume(TABLE));
  await lab.load();
  await remerge(lab);
  await expireBatches(lab);
  expect(await lab.use((stagemerge) => stagemerge.batches())).toEqual([]);
  const log = await lab.use((stagemerge) => stagemerge.log(TABLE));
  expect(log.map(({ event }) => event)).toEqual(["create", "merge", "pause", "resume", "merge", "remerge"]);
  expect(log[4]).toMatchObject({ batches: [2, 2], counts: { update: 1 } });
});

test.each([
  ["an image that is a list", { after: [1, "secret"] }],
  ["the SQL that made it", { after: { ID: 1 }, source: { query: "INSERT INTO item VALUES (1, 'secret')" } }],
  ["such SQL in an envelope", { schema: null, payload: { op: "z", source: { redo_sql: "values (1, 'secret')" } } }],
])("with excluded columns, only the place is kept of a bad record with %s", async (_, fields) => {
  const lab = new Lab({ onBadRecord: "discard", map: [{ excludeColumns: "CARD" }] });
  await lab.load(ogg("Z", 1, fields));
  expect((await discardsOf(lab)).map(({ record }) => record)).toEqual([undefined]);
});

test("loading the same file after its table was deleted says how to get that back", async () => {
  const lab = new Lab();
  const file = lab.write([ogg("I", 1, { after: { ID: 1 } })]);
  const errorsOfLoad = async () => (await lab.use((stagemerge) => stagemerge.load([file]))).errors;
  await errorsOfLoad();
  expect(await errorsOfLoad()).toEqual([]);
  rmSync(join(lab.folder, "lake"), { recursive: true });
  expect(await errorsOfLoad()).toMatchObject([
    { message: expect.stringContaining("the table is gone"), fix: expect.stringContaining("stagemerge remerge") },
  ]);
});
