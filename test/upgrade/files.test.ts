import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { FILE_FIXTURES, type Fixture, fixtureNamed, MISTYPED, recordsOf, settingsOf } from "./fixtures.js";
import { logOf, targetTable, withoutPositions } from "./records.js";
import { STEPS, type Step, without } from "./story.js";
import { Upgraded } from "./upgraded.js";

const STATUS: Partial<Record<string, string>> = {
  waiting: "behind",
  planned: "behind",
  "merged, not recorded": "behind",
  paused: "paused",
  "held by a value": "held",
  "held for a key": "held",
};

const hasMistypedRecord = ({ state }: Fixture) => state === "released" || state === "held by a value";
const stepsToCome = ({ batches, late }: Fixture) => without(STEPS, [...batches.flat(), ...late]);

/** Does what the fixture's state asks of a user, and merges all that waits. */
async function finish(lab: Upgraded): Promise<void> {
  const { state } = lab.fixture;
  if (state === "paused") await lab.eachTable((stagemerge, table) => stagemerge.resume(table));
  if (state === "held for a key")
    lab.settings.map = settingsOf(lab.fixture).map.map((rule) => ({ ...rule, keys: ["ID"] }));
  if (state === "held by a value") {
    expect((await lab.tryLoad()).errors).toMatchObject([{ kind: "held" }]);
    await lab.eachTable((stagemerge, table) => stagemerge.release(table));
  }
  await lab.load();
}

async function send(lab: Upgraded, steps: Step[]): Promise<void> {
  await lab.load(...recordsOf(lab.fixture, steps));
  lab.sent.push(...steps);
}

async function sendLate(lab: Upgraded): Promise<void> {
  if (!hasMistypedRecord(lab.fixture)) return send(lab, lab.fixture.late);
  const released = (await lab.discards()).flatMap(({ record = "" }) => (record.includes('"ten"') ? [record] : []));
  await lab.load(...released.map((record) => record.replace('"ten"', "10")));
  lab.sent.push(MISTYPED);
  await send(lab, without(lab.fixture.late, [MISTYPED]));
}

/**
 * Delivers again what the release staged and still has. The first record is left out, or the file would be known.
 * So are the snapshot rows of an append table: in another place of the input they are other rows.
 */
async function repeat(lab: Upgraded): Promise<void> {
  const { source, modes, batches, state } = lab.fixture;
  const log = logOf(modes, (state === "horizon" ? batches.slice(-1) : batches).flat());
  const entries = log.filter(({ mode, transaction }) => !(source.isDebezium && mode === "append" && transaction === 0));
  expect(await lab.load(...entries.slice(1).flatMap(source.recordsOf))).toMatchObject({ alreadyLoaded: 0 });
}

describe.for(FILE_FIXTURES)("$name", (fixture) => {
  const { modes, batches, state, source, late } = fixture;

  test("shows its status, batches, log and discards", async () => {
    const lab = new Upgraded(fixture);
    const status = STATUS[state ?? ""] ?? "merged";
    const sizes = batches.map((steps) => recordsOf({ ...fixture, modes: ["mirror"] }, steps).length);
    if (hasMistypedRecord(fixture)) sizes.push(1);
    const kept = state === "horizon" ? sizes.slice(-1) : sizes;
    const pendingBatches = state === "held for a key" ? sizes.length : status === "merged" ? 0 : 1;

    const tables = modes.map(targetTable).sort();
    expect(await lab.use((stagemerge) => stagemerge.status())).toMatchObject(
      tables.map((table) => ({ table, state: status, pendingBatches })),
    );
    await lab.eachTable(async (stagemerge, table) => {
      const listed = [];
      for (const { batch } of await stagemerge.batches(table)) {
        const records = [];
        for await (const record of stagemerge.records(batch, table)) records.push(record);
        listed.push(records.length);
      }
      expect(listed).toEqual(kept);
      const events = (await stagemerge.log(table)).map(({ event }) => event);
      expect(events.filter((event) => event === "merge" || event === "land")).toHaveLength(
        sizes.length - pendingBatches,
      );
      expect(events.includes("epoch")).toBe(state?.startsWith("epoch") ?? false);
    });
    expect(await lab.discards()).toHaveLength(
      state === "released" ? 1 + modes.length : Number(hasMistypedRecord(fixture)),
    );
  });

  test("goes on with new, repeated and late records, knows its files, and re-merges", async () => {
    const lab = new Upgraded(fixture);
    await finish(lab);
    await lab.expectRows("as the release left it");

    await send(lab, stepsToCome(fixture));
    await lab.expectRows("after new records");

    if (source !== withoutPositions) await repeat(lab);
    expect(await lab.use((stagemerge) => stagemerge.load([join(lab.folder, "old")]))).toMatchObject({
      staged: 0,
      discarded: 0,
      errors: [],
    });
    await lab.expectRows("after repeats and the old files");

    if (late.length > 0) await sendLate(lab);
    await lab.expectRows("after late records");

    await lab.remerge();
    await lab.expectRows("after a re-merge");

    if (state === "horizon") return;
    await lab.remerge({ drop: true });
    await lab.expectRows("after the tables were dropped and rebuilt");
  });
});

test.for(["goldengate", "mysql-gtid", "sql-server", "waiting", "plan-before-merge", "plan-after-merge", "discards"])(
  "%s: the first thing after the upgrade may be to rebuild dropped tables",
  async (name) => {
    const lab = new Upgraded(fixtureNamed(name));
    await lab.remerge({ drop: true });
    await lab.load();
    await lab.expectRows("after the tables were dropped and rebuilt");
  },
);

test.for(["oracle", "postgresql-total-order", "mysql-gtid", "waiting"])(
  "%s: a connector that restarts sends the cut statement again, and goes on",
  async (name) => {
    const lab = new Upgraded(fixtureNamed(name));
    await send(
      lab,
      STEPS.filter(({ transaction }) => transaction >= 6),
    );
    await lab.expectRows("after the restart");
  },
);

// Running a MERGE twice would give the same rows, so this counts commits.
test.for(["plan-before-merge", "plan-after-merge"])("%s: the open plan commits once", async (name) => {
  const lab = new Upgraded(fixtureNamed(name));
  await lab.load();
  const log = join(lab.folder, "lake/bronze/shop/mirror/_delta_log");
  const commits = readdirSync(log).map((file) => readFileSync(join(log, file), "utf8"));
  expect(commits.filter((commit) => commit.includes('"operation":"MERGE"'))).toHaveLength(lab.fixture.batches.length);
});

test("what is behind the retention horizon neither changes rows nor rebuilds a table", async () => {
  const lab = new Upgraded(fixtureNamed("horizon"));
  await lab.use((stagemerge) => stagemerge.load([join(lab.folder, "old/1.jsonl")], { again: true }));
  await lab.expectRows("after a repeat from behind the horizon");
  lab.drop(targetTable("mirror"));
  await expect(lab.use((stagemerge) => stagemerge.remerge(targetTable("mirror")))).rejects.toThrow(/re-merge/);
});

test("a stage whose batches are all past the default retention goes on", async () => {
  const lab = new Upgraded(fixtureNamed("waiting"));
  lab.settings.stage = {};
  for (const steps of [stepsToCome(lab.fixture).slice(0, 1), stepsToCome(lab.fixture).slice(1)]) await send(lab, steps);
  await lab.expectRows("after new records");
});
