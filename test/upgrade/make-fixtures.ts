/** Makes the archives with the released program. Vitest runs it, as the test servers need: see test/fixtures/format-1. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import type { SettingsInput } from "../../src/index.js";
import { DataStreamServer, type StreamChange } from "../support/data-stream.js";
import { startKafka } from "../support/kafka.js";
import { startPostgres } from "../support/postgres.js";
import { pack } from "./archive.js";
import { DDL_BATCHES, DDL_FIXTURES, DDL_SETTINGS } from "./ddl-story.js";
import {
  DATA_STREAMS,
  FILE_FIXTURES,
  type Fixture,
  KAFKA,
  KAFKA_DEBEZIUM,
  MISTYPED,
  messagesOf,
  recordsOf,
  settingsOf,
} from "./fixtures.js";
import { sourceTable, targetTable } from "./records.js";
import { createSourceTables, SNAPSHOT_CSV, SNAPSHOT_MODES } from "./snapshot-rows.js";
import { between, commitTime, STEPS, type Step, without } from "./story.js";

const release = process.env.STAGEMERGE_RELEASE as string;
const HOOK = fileURLToPath(new URL("released-hook.mjs", import.meta.url));
const DAY = 86_400_000;

/** Kills the program at the `count`th write to a path that contains `path`, after `skip` have gone through. */
interface Crash {
  when: "before" | "after";
  path: string;
  skip?: number;
  count?: number;
}

/** A folder in which the release works. A stage names the files that it has loaded, so the path is a neutral one. */
class Workshop {
  readonly folder: string;
  /** The release's clock starts an hour after the story, so that the archives are in the past on every machine. */
  clockOffset = commitTime(3600) - Date.now();

  constructor(
    private readonly name: string,
    public settings: SettingsInput,
  ) {
    this.folder = `/tmp/stagemerge-fixtures/${name}`;
    rmSync(this.folder, { recursive: true, force: true });
    mkdirSync(join(this.folder, "old"), { recursive: true });
    onTestFinished(() => rmSync(this.folder, { recursive: true }));
  }

  write(name: string, lines: (object | string)[]): string {
    const texts = lines.map((line) => `${typeof line === "string" ? line : JSON.stringify(line)}\n`);
    writeFileSync(join(this.folder, "old", name), texts.join(""));
    return `old/${name}`;
  }

  /** `ending` is the exit code to expect, or a crash to cause. */
  async run(args: string[], ending: number | Crash = 0): Promise<void> {
    writeFileSync(join(this.folder, "stagemerge.yaml"), JSON.stringify(this.settings));
    const crash = typeof ending === "number" ? undefined : ending;
    const child = spawn(process.execPath, ["--import", HOOK, `${release}/dist/src/cli/main.js`, ...args], {
      cwd: this.folder,
      env: { ...process.env, FIXTURE_HOOK: JSON.stringify({ release, clockOffset: this.clockOffset, crash }) },
    });
    const [out, errors, [code, signal]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    expect(signal ?? code, out + errors).toBe(crash ? "SIGKILL" : ending);
  }

  pack(): void {
    pack(this.name, this.folder);
  }
}

test.for(FILE_FIXTURES)("$name", async (fixture) => {
  const { name, batches, modes, state } = fixture;
  const shop = new Workshop(name, { ...settingsOf(fixture), merge: { concurrency: modes.length } });
  const files = batches.map((steps, index) => shop.write(`${index + 1}.jsonl`, recordsOf(fixture, steps)));
  const last = files.pop() as string;
  const eachTable = async (command: string) => {
    for (const mode of modes) await shop.run([command, targetTable(mode)]);
  };
  for (const file of files) await shop.run(["load", file], state === "held for a key" ? 1 : 0);

  if (state === "epoch before") await shop.run(["epoch"]);
  if (state === "paused") await eachTable("pause");
  if (state === "horizon") {
    shop.settings.stage = { retention: "7d" };
    shop.clockOffset += 10 * DAY;
  }
  const endings: Record<string, number | Crash> = {
    waiting: { when: "after", path: "manifests/" },
    planned: { when: "after", path: "/plans/", count: modes.length },
    "merged, not recorded": { when: "before", path: "/done/", count: modes.length },
    paused: 1,
    "held for a key": 1,
  };
  await shop.run(["load", last], endings[state ?? ""]);

  if (state === "epoch after") await shop.run(["epoch"]);
  if (state === "held by a value" || state === "released") {
    const records = recordsOf(fixture, [MISTYPED]) as { after: object }[];
    const mistyped = records.map((record) => ({ ...record, after: { ...record.after, QTY: "ten" } }));
    shop.settings.onBadRecord = "discard";
    await shop.run(["load", shop.write("bad.jsonl", [...mistyped, '{"table":"SHOP.HISTORY","op_type":"?"}'])], 1);
  }
  if (state === "released") await eachTable("release");
  shop.pack();
});

test.for(DDL_FIXTURES)("$name", async ({ name, recordOf }) => {
  const shop = new Workshop(name, DDL_SETTINGS);
  for (const [index, events] of DDL_BATCHES.entries())
    await shop.run(["load", shop.write(`${index + 1}.jsonl`, events.map(recordOf))]);
  shop.pack();
});

test.for([KAFKA, KAFKA_DEBEZIUM])("$name", async (fixture) => {
  const kafka = await startKafka();
  onTestFinished(() => kafka.stop());
  const topics = await kafka.createTopic(fixture.modes.length, { name: fixture.name });
  const shop = new Workshop(fixture.name, {
    ...settingsOf(fixture),
    source: { kafka: { brokers: kafka.broker, topics } },
  });
  for (const steps of fixture.batches) {
    // GoldenGate's message holds the rest of the last transaction too.
    const sent = fixture === KAFKA ? between(undefined, "update 40 moved") : steps;
    await kafka.send(topics, ...messagesOf(fixture, sent));
    await shop.run(["run", "--max-events", String(recordsOf(fixture, steps).length)]);
  }
  const { id } = (await kafka.admin.metadata({ topics: [topics] })).topics.get(topics) ?? {};
  shop.write("topic-id", [id as string]);
  shop.pack();
});

test.for<Fixture>(Object.values(DATA_STREAMS))("$name", async (fixture) => {
  const shop = new Workshop(fixture.name, settingsOf(fixture));
  const read = async (trail: Step[], replayFrom: string | undefined, ...limit: string[]) => {
    const server = await DataStreamServer.start();
    server.append(recordsOf(fixture, trail) as StreamChange[]);
    shop.settings.source = { dataStream: { ...server.settings, replayFrom } };
    await shop.run(["run", ...limit]);
  };
  const changesOf = (steps: Step[]) => ["--max-events", String(recordsOf(fixture, steps).length)];
  const missed = fixture === DATA_STREAMS.plain ? [] : between(undefined, "update 1 early");
  const start = missed.length > 0 ? new Date(commitTime(2)).toISOString() : undefined;
  for (const steps of [between(undefined, "move 4"), between("move 4", "update 8 twice")])
    await read(STEPS, start, ...changesOf(without(steps, missed)));
  if (fixture === DATA_STREAMS.earlyReplay) await read(STEPS, "earliest", ...changesOf(without(missed, fixture.late)));
  if (fixture === DATA_STREAMS.lateReplay)
    await read(between(undefined, "delete 3"), "earliest", "--max-duration", "10s");
  shop.pack();
});

/** The first manifest announces the table, and the next two hold rows. */
const AMID_ROWS: Crash = { when: "after", path: "manifests/", skip: 2 };
const smallBatches = { modes: SNAPSHOT_MODES, settings: { stage: { maxBytes: "2KB" } } };

test("snapshot-export", async () => {
  const shop = new Workshop("snapshot-export", settingsOf(smallBatches));
  for (const mode of SNAPSHOT_MODES)
    await shop.run(["snapshot", shop.write(`SHOP.${sourceTable(mode)}.csv`, SNAPSHOT_CSV)], AMID_ROWS);
  shop.pack();
});

test("snapshot-postgresql", async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  await createSourceTables(postgres);
  const shop = new Workshop("snapshot-postgresql", {});
  for (const mode of SNAPSHOT_MODES) {
    const source = { database: { url: postgres.url, chunkRows: 10 } };
    shop.settings = { ...settingsOf({ ...smallBatches, modes: [mode] }), source };
    await shop.run(["snapshot"], AMID_ROWS);
  }
  shop.pack();
});
