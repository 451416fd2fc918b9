import { randomBytes } from "node:crypto";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { TableLog } from "../../../src/pipeline/commit/table-log.js";
import { copyObjects } from "../../../src/storage/stores/copy.js";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { runCli } from "../../support/cli.js";
import { Lab, ogg } from "../../support/lab.js";
import { hasS3 } from "../../support/s3.js";
import { s3Place } from "../../support/s3-in-tests.js";
import { scratchFolder } from "../../support/scratch.js";
import { insert, until, WorkerLab } from "../../support/worker.js";

const ITEM = "bronze.shop.item";
const PLACES = { stage: "new/stage", lake: "new/lake" };

const row = (op: string, pos: number, after: object) => ogg(op, pos, { after });
const move = (lab: Lab, places: { stage?: string; lake?: string } = PLACES) => lab.use((s) => s.move(places));
const filesIn = (lab: Lab, folder: string) => readdirSync(join(lab.folder, folder), { recursive: true }).sort();

function follow(lab: Lab, { stage, lake }: { stage?: string; lake?: string } = PLACES): void {
  lab.settings = { ...lab.settings, lake, stage: { ...lab.settings.stage, url: stage } };
}

async function filled(): Promise<Lab> {
  const lab = new Lab();
  await lab.load(row("I", 1, { ID: 1, NAME: "lamp", PRICE: 20 }));
  await lab.load(row("U", 3, { ID: 2, PRICE: 25 }));
  return lab;
}

/** A late key change reads the table's earlier versions, so it needs the history, the id and the kept batches. */
async function expectToGoOn(lab: Lab): Promise<void> {
  lab.events.length = 0;
  await lab.load(ogg("U", 2, { before: { ID: 1 }, after: { ID: 2 } }));
  expect(await lab.rows()).toEqual([{ ID: "2", NAME: "lamp", PRICE: "25" }]);
  await lab.use((stagemerge) => stagemerge.remerge(ITEM));
  expect(await lab.rows()).toEqual([{ ID: "2", NAME: "lamp", PRICE: "25" }]);
  expect(lab.events.filter(({ type }) => type === "notice")).toEqual([]);
}

test.runIf(hasS3)("a pipeline goes from folders to a bucket, and the old settings stop", async () => {
  const [lab, { url }] = [await filled(), await s3Place()];
  const places = { stage: `${url}/stage`, lake: `${url}/lake` };
  const originals = filesIn(lab, "lake");
  const { stderr } = await runCli(lab.folder, ["move", "--stage", places.stage, "--lake", places.lake]);
  expect(stderr).toContain(`Set \`stage.url\` to ${places.stage}\nSet \`lake\` to ${places.lake}`);
  await expect(lab.load(insert(9))).rejects.toThrow(`has been moved to ${places.stage}`);
  await expect(lab.use((stagemerge) => stagemerge.status())).rejects.toThrow("has been moved");
  expect(filesIn(lab, "lake")).toEqual(originals);

  follow(lab, { stage: places.stage });
  await expect(lab.load()).rejects.toThrow(`This stage merges into the embedded engine's lake at ${places.lake}`);
  follow(lab, places);
  rmSync(join(lab.folder, "lake"), { recursive: true });
  await expectToGoOn(lab);
});

test.each([{ lake: PLACES.lake }, { stage: PLACES.stage }])(
  "%o moves alone, and a repeat changes nothing",
  async (places) => {
    const lab = await filled();
    const old = lab.settings;
    await move(lab, places);
    await expect(lab.load()).rejects.toMatchObject({ kind: "config" });
    follow(lab, places);
    await expectToGoOn(lab);
    lab.settings = old;
    expect((await move(lab, places)).tables).toEqual([ITEM]);
    follow(lab, places);
    expect(await lab.rows()).toHaveLength(1);
  },
);

test("a destination that holds something else is refused, and the old place goes on", async () => {
  const [lab, other] = [await filled(), await filled()];
  cpSync(join(other.folder, "lake"), join(lab.folder, PLACES.lake), { recursive: true });
  await expect(move(lab)).rejects.toThrow(`holds something other than ${ITEM}`);
  await expect(move(lab, { stage: join(other.folder, ".stagemerge") })).rejects.toThrow("is not empty");
  await expect(move(lab, { lake: "lake/inner" })).rejects.toThrow("lies inside");
  await expectToGoOn(lab);
  await expectToGoOn(other);
});

test("a copy that differs fails the move, which opens the old place again and can be repeated", async () => {
  const lab = await filled();
  const { put } = FolderStore.prototype;
  const spy = vi.spyOn(FolderStore.prototype, "put").mockImplementation(function (this: FolderStore, path, bytes) {
    return put.call(this, path, this.locate(path).includes(PLACES.lake) ? bytes.subarray(1) : bytes);
  });
  onTestFinished(() => spy.mockRestore());
  await lab.use((stagemerge) => stagemerge.pause(ITEM));
  await expect(move(lab)).rejects.toThrow("after it was copied");
  spy.mockRestore();
  await lab.use((stagemerge) => stagemerge.resume(ITEM));
  await lab.load(row("U", 4, { ID: 2, PRICE: 25 }));
  await move(lab);
  follow(lab);
  await expectToGoOn(lab);
});

test.each(["new/stage/batches", "new/lake/bronze/shop/item/_delta_log"])(
  "after a crash in %s, both places are closed until the move is repeated",
  async (place) => {
    const lab = await filled();
    const { put } = FolderStore.prototype;
    let hasCrashed = false;
    const spy = vi.spyOn(FolderStore.prototype, "put").mockImplementation(function (this: FolderStore, path, bytes) {
      if (!this.locate(path).includes(place) || !/0*[02]\b/.test(path)) return put.call(this, path, bytes);
      hasCrashed = true;
      return new Promise(() => {});
    });
    onTestFinished(() => spy.mockRestore());
    void move(lab);
    await until(() => hasCrashed);
    spy.mockRestore();
    const old = lab.settings;
    await expect(lab.load()).rejects.toThrow("has been moved");
    follow(lab);
    await expect(lab.load()).rejects.toThrow("is being moved");
    lab.settings = old;
    await expect(move(lab, { stage: "third" })).rejects.toThrow("has been moved to new/stage");
    await move(lab);
    follow(lab);
    await expectToGoOn(lab);
  },
);

test.each([PLACES, { lake: PLACES.lake }])(
  "a worker that runs while %o moves stops, and no change is lost",
  async (places) => {
    const lab = new WorkerLab();
    const worker = lab.start();
    let sent = 0;
    const sending = setInterval(() => lab.drop(`${String(++sent).padStart(5, "0")}.jsonl`, insert(sent)), 40);
    onTestFinished(() => clearInterval(sending));
    await lab.merged(3);
    await move(lab, places);
    const left = filesIn(lab, "lake/bronze/shop");
    expect((await worker.result).errors[0].message).toMatch(/moved|This stage merges into/);
    clearInterval(sending);
    expect(filesIn(lab, "lake/bronze/shop").filter((path) => !left.includes(path))).toEqual([]);
    follow(lab, places);
    lab.events.length = 0;
    lab.start();
    await expect.poll(() => lab.ids(), { timeout: 60_000 }).toEqual(Array.from({ length: sent }, (_, at) => at + 1));
    expect(lab.events.filter(({ type }) => type === "notice" || type === "held")).toEqual([]);
  },
);

test("a table whose first merge is being planned while the lake moves is made in the new lake", async () => {
  const [lab, places] = [new Lab(), { lake: PLACES.lake }];
  const { propose } = TableLog.prototype;
  const spy = vi.spyOn(TableLog.prototype, "propose").mockImplementationOnce(async function (this: TableLog, plan) {
    await move(lab, places);
    return propose.call(this, plan);
  });
  onTestFinished(() => spy.mockRestore());
  await lab.tryLoad(insert(1)).catch(() => {});
  follow(lab, places);
  await lab.load();
  expect(await lab.rows()).toHaveLength(1);
});

test("a file that is larger than one piece is copied whole", async () => {
  const [from, to] = [scratchFolder(), scratchFolder()];
  const bytes = randomBytes(16 << 20);
  writeFileSync(join(from, "large"), bytes);
  await copyObjects(new FolderStore(from), new FolderStore(to), [{ path: "large", size: bytes.length, modified: 0 }]);
  expect(readFileSync(join(to, "large")).equals(bytes)).toBe(true);
});

test("repeating an old move leaves alone a stage that has gone on, even in the middle of a later move", async () => {
  const lab = await filled();
  const old = lab.settings;
  await move(lab, { stage: PLACES.stage });
  follow(lab, { stage: PLACES.stage });
  await expectToGoOn(lab);
  await lab.use(({ context }) => context.binding.update((record) => ({ ...record, moving: "all" })));
  const before = filesIn(lab, PLACES.stage);
  lab.settings = old;
  await move(lab, { stage: PLACES.stage });
  expect(filesIn(lab, PLACES.stage)).toEqual(before);
});
