import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Stagemerge } from "../../src/index.js";
import type { Manifest } from "../../src/model/manifest.js";
import { LoadLab } from "../app/initial-load/support.js";
import { ogg } from "../support/lab.js";
import { fixtureNamed, recordsOf } from "./fixtures.js";
import { between } from "./story.js";
import { Upgraded } from "./upgraded.js";

const TABLE = "bronze.shop.mirror";

/** Each returns what stopped it, or throws that. */
const COMMANDS: Record<string, (stagemerge: Stagemerge, folder: string) => Promise<unknown>> = {
  load: async (stagemerge, folder) => (await stagemerge.load([join(folder, "new.jsonl")])).errors[0],
  run: async (stagemerge) => (await stagemerge.run({ maxEvents: 1 })).errors[0],
  snapshot: async (stagemerge, folder) =>
    (await stagemerge.snapshot({ exports: [join(folder, "SHOP.MIRROR.csv")] })).errors[0],
  status: (stagemerge) => stagemerge.status(),
  batches: (stagemerge) => stagemerge.batches(),
  log: (stagemerge) => stagemerge.log(TABLE),
  remerge: (stagemerge) => stagemerge.remerge(TABLE),
  release: (stagemerge) => stagemerge.release(TABLE),
  epoch: (stagemerge) => stagemerge.beginEpoch(),
  pause: (stagemerge) => stagemerge.pause(TABLE),
};

test.for(Object.keys(COMMANDS))(
  "%s refuses a stage of a newer format, and leaves its open plans alone",
  async (name) => {
    const lab = new Upgraded(fixtureNamed("plan-before-merge"));
    lab.settings.source = { folder: "old" };
    lab.write(recordsOf(lab.fixture, between("insert 9 new")), "new.jsonl");
    lab.write(["ID,NOTE,QTY", "99,new,1"], "SHOP.MIRROR.csv");
    const manifests = join(lab.folder, ".stagemerge/manifests/999999999");
    const newest = JSON.parse(readFileSync(join(manifests, "996-3.json"), "utf8"));
    const newer = { ...newest, format: 1000, number: 4, id: "newer", parent: newest.id, entries: [], notes: [] };
    writeFileSync(join(manifests, "995-4.json"), JSON.stringify(newer));
    const files = () =>
      [".stagemerge", "lake"].map((part) => readdirSync(join(lab.folder, part), { recursive: true }).sort());
    const before = files();

    const refusal = await lab
      .use(async (stagemerge) => COMMANDS[name]?.(stagemerge, lab.folder))
      .catch((error) => error);
    expect(refusal).toMatchObject({
      kind: "config",
      message: expect.stringContaining("format 1000"),
      fix: expect.stringMatching(/upgrade/i),
    });
    expect(files()).toEqual(before);
  },
);

test("a merge alone moves a stage to this format, so that the release refuses it from then on", async () => {
  const lab = new Upgraded(fixtureNamed("plan-before-merge"));
  const format = () => lab.use(async ({ context }) => (await context.stage.newest()).format);
  expect(await format()).toBe(1);
  await lab.load();
  expect(await format()).toBe(3);
});

test("a stage of format 2 goes on, and leaves that format before it has loaded rows, which its readers would misread", async () => {
  const lab = new LoadLab({ map: { keys: ["ID"], types: { ID: "bigint" } } });
  await lab.load(ogg("I", 1, { after: { ID: 1 } }));
  const manifests = join(lab.folder, ".stagemerge/manifests/999999999");
  const paths = () => readdirSync(manifests).map((name) => join(manifests, name));
  const read = (path: string): Manifest => JSON.parse(readFileSync(path, "utf8"));
  for (const path of paths()) writeFileSync(path, JSON.stringify({ ...read(path), format: 2 }));

  await lab.snapshot({ exports: [lab.file("SHOP.ITEM.csv", "ID\n2\n3\n")] });
  const withRows = paths()
    .map(read)
    .filter(({ entries }) => entries.some(({ loaded }) => loaded));
  expect(withRows.map(({ format }) => format)).toEqual([3]);
  expect(await lab.rows()).toEqual([{ ID: "1" }, { ID: "2" }, { ID: "3" }]);
});
