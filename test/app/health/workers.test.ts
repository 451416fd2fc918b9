import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { headline } from "../../../src/app/health/headline.js";
import type { PartHealth } from "../../../src/app/health/health.js";
import type { WorkerRecord } from "../../../src/app/health/worker-records.js";
import { judgeWorkers } from "../../../src/app/health/workers.js";
import { StagemergeError } from "../../../src/model/errors.js";
import { TableLog } from "../../../src/pipeline/commit/table-log.js";
import { deleteAll, listed } from "../../../src/storage/stores/bulk.js";
import { captureLabs } from "../../sources/capture/support.js";
import { runCli } from "../../support/cli.js";
import { Lab } from "../../support/lab.js";
import { listen } from "../../support/listen.js";
import { hasPostgres } from "../../support/postgres.js";
import { hasS3 } from "../../support/s3.js";
import { s3Place } from "../../support/s3-in-tests.js";
import { insert, until, WorkerLab } from "../../support/worker.js";
import { LONG_POLL, notices, QUICK, watched } from "../monitor/support.js";
import { freshnessOf } from "./support.js";

const healthOf = (lab: Lab) => lab.use((stagemerge) => stagemerge.health());
const headlineOf = (lab: Lab) => expect.poll(async () => (await healthOf(lab)).headline.text, LONG_POLL);
const status = async (lab: Lab) => (await runCli(lab.folder, ["status"])).stdout;

function readinessOf(lab: Lab) {
  const url = () => notices(lab).findLast((notice) => notice.startsWith("Status page: "));
  return expect.poll(async () => (await fetch(`${url()?.split(" ")[2]}readyz`)).text(), LONG_POLL);
}

function skipAhead(millis: number): void {
  onTestFinished(() => void vi.useRealTimers());
  vi.setSystemTime(Date.now() + millis);
}

describe("a worker", () => {
  test("that is frozen is stale once its promise has run out, and one that is stopped at once", async () => {
    const lab = new WorkerLab();
    lab.drop("a.jsonl", insert(1));
    const worker = lab.spawn();
    await until(async () => (await healthOf(lab)).parts[0]?.state === "running");
    await expect.poll(() => freshnessOf(lab), LONG_POLL).toMatchObject([{ state: "quiet" }]);

    worker.signal("SIGSTOP");
    skipAhead(211_000);
    expect((await healthOf(lab)).parts).toMatchObject([
      { kind: "worker", state: "stale", level: "down", cause: expect.stringContaining(`${worker.pid}@`) },
      { kind: "table", state: "stale", cause: "The worker is stale" },
    ]);
    expect(Date.parse(String((await freshnessOf(lab))[0]?.worker_until))).toBeLessThan(Date.now());
    vi.useRealTimers();

    expect(await worker.signal("SIGCONT").signal("SIGTERM").exited).toBe(0);
    expect(await status(lab)).toMatch(/^The worker is stopped\n.*item +stale .*Fix: Start `stagemerge run`/s);
    const { tables, health } = JSON.parse((await runCli(lab.folder, ["status", "--json"])).stdout);
    expect([tables[0].state, health.level, health.headline]).toEqual(["merged", "down", "The worker is stopped"]);
    await lab.load(insert(2));
    expect(await freshnessOf(lab)).toMatchObject([{ state: "stale", outage: "The worker is stopped" }]);
  });

  test("that has caught up is no outage, and each run replaces the record of the last", async () => {
    const lab = new WorkerLab();
    lab.drop("a.jsonl", insert(1));
    for (let run = 0; run < 3; run++) await lab.start({ untilCaughtUp: true }).result;
    expect((await healthOf(lab)).parts).toMatchObject([{ state: "finished" }, { state: "quiet" }]);
    expect(await freshnessOf(lab)).toMatchObject([{ state: "quiet", outage: null }]);
    expect(readdirSync(join(lab.folder, ".stagemerge/workers"))).toHaveLength(1);
  });

  test("that has failed leaves the cause, unless that is about a record", async () => {
    const lab = new WorkerLab({ source: { folder: "nowhere" } });
    await lab.load(insert(1));
    await lab.start().result;
    expect((await healthOf(lab)).headline.troubles).toMatchObject([{ kind: "worker", state: "stopped" }]);
    lab.settings.source = { queue: { name: "changes" } };
    await lab.start().result;
    expect(await status(lab)).toContain(
      "The worker is stopped: `source.queue` has no Redis\nFix: Set `source.queue.url`",
    );

    lab.settings.source = { folder: "in" };
    lab.drop("a.jsonl", '{"op_type":"hunter2"}');
    expect((await lab.start().result).errors).toHaveLength(1);
    const { troubles } = (await healthOf(lab)).headline;
    expect(troubles).toMatchObject([{ state: "stopped", cause: "It has met an error, which its log gives" }]);
  });

  test("is not missed by whoever has gone on with `load` alone", async () => {
    const lab = new WorkerLab();
    lab.drop("a.jsonl", insert(1));
    const worker = lab.start();
    await lab.merged(1);
    await worker.stop();
    lab.settings.source = {};
    await headlineOf(lab).toBe("The worker is stopped");
    await lab.load(insert(2));
    expect((await healthOf(lab)).parts).toMatchObject([{ kind: "table", state: "quiet" }]);
    expect(await freshnessOf(lab)).toMatchObject([{ state: "quiet", outage: null }]);
  });

  test("that only merges does not hide that the reader has stopped", async () => {
    const lab = new WorkerLab({ monitor: QUICK });
    lab.drop("a.jsonl", insert(1));
    const reader = lab.start();
    await lab.merged(1);
    lab.settings = { ...lab.settings, source: {} };
    lab.start();
    await until(async () => (await healthOf(lab)).parts.filter(({ state }) => state === "running").length === 2);
    await reader.stop();
    await headlineOf(lab).toBe("The source folder is unread");
    await expect.poll(() => freshnessOf(lab), LONG_POLL).toMatchObject([{ state: "stale" }]);
  });

  test("sends an HTTP gateway nothing until a merge waits, and then finds the cluster down", async () => {
    let [connections, requests] = [0, 0];
    const gateway = createServer((_, response) => response.writeHead(503).end(String(++requests)));
    const port = await listen(gateway.on("connection", () => connections++));
    const url = `jdbc:hive2://127.0.0.1:${port}/;transportMode=http;httpPath=cliservice`;
    const lab = new WorkerLab({ engine: { url }, monitor: { ...QUICK, freshness: "off" } });
    lab.start();
    await until(() => connections >= 2);
    expect(requests).toBe(0);
    lab.drop("a.jsonl", insert(1));
    await readinessOf(lab).toMatch(/^Spark is down: .*503/);
  });

  test("whose own calls keep failing is not fooled by a probe that passes", async () => {
    const lab = new Lab({ monitor: QUICK });
    const { context, get, load } = await watched(lab);
    await load(insert(1));
    const error = new StagemergeError("transient", "no space left", { fix: "Make room." });
    await until(async () => {
      context.listen({ type: "retrying", error, table: "bronze.shop.item" });
      return (await get("readyz")) === "The lake is down: no space left\nFix: Make room.\n";
    });
    await load(insert(2));
    expect(await get("readyz")).toBe("ok\n");
  });
});

describe("several workers", () => {
  const time = (seconds: number) => new Date(seconds * 1000).toISOString();
  const kafka = (state: "up" | "down", since: number): PartHealth => ({
    ...{ kind: "source", name: "kafka", title: "the Kafka source", cause: null, fix: null },
    ...{ state, level: state === "up" ? "ok" : "down", since: time(since) },
  });
  const worker = (name: string, started: number, at: number, source = kafka("up", started)): WorkerRecord => ({
    ...{ id: name, name, services: [source] },
    ...{ startedAt: time(started), at: time(at), until: time(at + 210) },
  });

  test.each<[string, WorkerRecord[], string]>([
    ["both well", [worker("a", 0, 9990), worker("b", 0, 9980)], "ok: Waiting for changes"],
    ["one silent", [worker("a", 0, 9990), worker("b", 0, 9000)], "warning: The worker b is stale"],
    ["one silent for over an hour", [worker("a", 0, 9990), worker("b", 0, 900)], "ok: Waiting for changes"],
    ["one replaced", [worker("a", 9100, 9990), worker("b", 0, 9000)], "ok: Waiting for changes"],
    ["both silent", [worker("a", 0, 9100), worker("b", 0, 9000)], "down: The worker is stale"],
    [
      "one cut off",
      [worker("a", 0, 9990), worker("b", 0, 9980, kafka("down", 9000))],
      "warning: The Kafka source is down for the worker b",
    ],
    [
      "one that has not noticed yet",
      [worker("a", 0, 9990, kafka("down", 9990)), worker("b", 0, 9980)],
      "down: The Kafka source is down",
    ],
    [
      "one that was killed in an outage which is over",
      [worker("a", 9950, 9990), worker("b", 0, 9900, kafka("down", 9000))],
      "ok: Waiting for changes",
    ],
  ])("%s", (_, records, expected) => {
    const { level, text } = headline({ ...judgeWorkers(records, 10_000_000), tables: [] });
    expect(`${level}: ${text}`).toBe(expected);
  });
});

describe("the stage", () => {
  test("that is gone at the start is no fresh install, and may be put back or given up", async () => {
    const lab = new WorkerLab({ monitor: QUICK });
    const [stage, away] = [join(lab.folder, ".stagemerge"), join(lab.folder, "away")];
    await lab.load(insert(1));
    renameSync(stage, away);
    const worker = lab.start();
    await readinessOf(lab).toMatch(/^The stage is down: .* is gone or empty, although it has fed bronze.shop.item/);
    await worker.stop();
    expect(existsSync(stage)).toBe(false);

    lab.start();
    lab.drop("a.jsonl", insert(2));
    await lab.merged(2);
    await readinessOf(lab).toBe("ok\n");
    expect(await lab.ids()).toEqual([1, 2]);
  });

  test("that is new is well beside another stage's tables", async () => {
    const first = new Lab();
    await first.load(insert(1));
    await headlineOf(new Lab({ lake: join(first.folder, "lake") })).toBe("Waiting for changes");
  });

  test.runIf(hasS3)("in a bucket is gone once it is emptied, and gets nothing more", async () => {
    const { url, relay } = await s3Place();
    const lab = new WorkerLab({ stage: { url }, monitor: QUICK });
    lab.drop("a.jsonl", insert(1));
    lab.start();
    await lab.merged(1);
    const { store } = (await lab.open()).context.stage;
    await deleteAll(store, await listed(store.list("")));
    await readinessOf(lab).toMatch(/^The stage is down: s3:.* is gone/);
    relay.take();
    lab.drop("b.jsonl", insert(2));
    await until(() => relay.requests.length >= 5);
    expect(relay.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  });

  test.each(["half a rec", "{}", "null"])("with %j as a done record marks that table alone", async (content) => {
    const lab = new WorkerLab({ monitor: QUICK });
    const other = (id: number) => insert(id, { table: "SHOP.OTHER" });
    await lab.load(insert(1), other(2));
    const { done } = new TableLog((await lab.open()).context.stage.store, "bronze.shop.item");
    const file = join(lab.folder, ".stagemerge", done.pathOf(await done.newestNumber()));
    const valid = readFileSync(file);
    rmSync(file);
    writeFileSync(file, content);
    const worker = lab.start();
    lab.drop("a.jsonl", insert(3), other(4));
    await expect
      .poll(() => freshnessOf(lab), LONG_POLL)
      .toMatchObject([
        { state: "held", pending_changes: null },
        { state: "quiet", merged_position: "4" },
      ]);
    await readinessOf(lab).toBe("ok\n");
    await headlineOf(lab).toBe("1 table held");
    expect(await status(lab)).toMatch(/item +held\n.*other +merged +2 .*item is held: .* is damaged.*\nFix: Restore/s);
    expect(await worker.stop()).toEqual({ errors: [] });

    writeFileSync(file, valid);
    expect(await lab.start({ untilCaughtUp: true }).result).toEqual({ errors: [] });
    await headlineOf(lab).toBe("All merged");
  });
});

describe.runIf(hasPostgres)("with PostgreSQL", () => {
  const labWith = captureLabs();

  test("an initial load that cannot be done is a warning", async () => {
    const lab = await labWith("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)", {
      monitor: QUICK,
      map: [{ source: "public.item", target: "bronze.public.item", keys: ["nope"] }],
    });
    lab.settings.source = { database: { url: lab.url } };
    lab.start();
    await headlineOf(lab).toBe("An initial load is stopped");
    expect((await healthOf(lab)).headline.troubles).toMatchObject([
      { level: "warning", fix: expect.stringMatching(/tried again when a worker starts/) },
    ]);
    await readinessOf(lab).toBe("ok\n");
  });
});

test("discards are a warning until they are cleared", async () => {
  const lab = new Lab({ onBadRecord: "discard" });
  await lab.load(insert(1), '{"op_type":"X"}', '{"op_type":"Y"}');
  expect(await status(lab)).toMatch(/^2 records discarded\n.*item +merged.*Fix: `stagemerge discards`/s);
  rmSync(join(lab.folder, ".stagemerge/discards"), { recursive: true });
  await headlineOf(lab).toBe("All merged");
});
