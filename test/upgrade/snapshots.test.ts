import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { SnapshotOptions } from "../../src/index.js";
import { hasPostgres, startPostgres } from "../support/postgres.js";
import { recordsOf, settingsOf } from "./fixtures.js";
import { sourceTable, withPos } from "./records.js";
import { createSourceTables, SNAPSHOT_MODES, SNAPSHOT_ROWS } from "./snapshot-rows.js";
import { expectedRows, STEPS } from "./story.js";
import { Upgraded } from "./upgraded.js";

const mirror = SNAPSHOT_ROWS.map(({ ID, NOTE, QTY }) => `${ID} ${NOTE} ${QTY}`).sort();
const append = SNAPSHOT_ROWS.map(({ ID, NOTE }) => `I ${ID} ${NOTE}`).sort();

function upgraded(name: string): Upgraded {
  const lab = new Upgraded({ name, source: withPos, modes: SNAPSHOT_MODES, batches: [], late: [] });
  lab.settings = settingsOf({ modes: SNAPSHOT_MODES });
  return lab;
}

async function resumeAndGoOn(lab: Upgraded, options: SnapshotOptions): Promise<void> {
  await lab.load();
  for (const rows of Object.values(await lab.rowsByMode())) {
    expect(rows.length).toBeGreaterThan(0);
    expect(rows.length).toBeLessThan(SNAPSHOT_ROWS.length);
  }
  expect((await lab.use((stagemerge) => stagemerge.snapshot(options))).errors).toEqual([]);
  expect(await lab.rowsByMode()).toEqual({ mirror, append });

  // The stream deletes a row that the release read, and one that this version read.
  const [first, last] = [SNAPSHOT_ROWS[0]?.ID, SNAPSHOT_ROWS.at(-1)?.ID];
  const deletes = SNAPSHOT_MODES.flatMap((mode) =>
    [first, last].map((ID) => ({ table: `SHOP.${sourceTable(mode)}`, op_type: "D", pos: String(ID), before: { ID } })),
  );
  await lab.load(...deletes, ...recordsOf(lab.fixture, STEPS));
  const kept = mirror.filter((row) => !row.startsWith(`${first} `) && !row.startsWith(`${last} `));
  const expected = {
    mirror: [...kept, ...expectedRows("mirror", STEPS)].sort(),
    append: [...append, `D ${first}`, `D ${last}`, ...expectedRows("append", STEPS)].sort(),
  };
  expect(await lab.rowsByMode()).toEqual(expected);
  await lab.remerge({ drop: true });
  expect(await lab.rowsByMode()).toEqual(expected);
}

test("an export that the release loaded in part is resumed", async () => {
  const lab = upgraded("snapshot-export");
  await resumeAndGoOn(lab, { exports: [join(lab.folder, "old")] });
});

test.runIf(hasPostgres)("tables that the release read in part from PostgreSQL are resumed", async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  await createSourceTables(postgres);
  const lab = upgraded("snapshot-postgresql");
  lab.settings.source = { database: { url: postgres.url } };
  await resumeAndGoOn(lab, {});
});
