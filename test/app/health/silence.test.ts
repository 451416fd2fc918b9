import { utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { PartHealth } from "../../../src/app/health/health.js";
import { SourceSilence } from "../../../src/app/health/source-silence.js";
import type { WorkerRecord } from "../../../src/app/health/worker-records.js";
import { judgeWorkers } from "../../../src/app/health/workers.js";
import type { SourceRecord } from "../../../src/model/source.js";
import { ReplyLimit } from "../../../src/sources/capture/reply-limit.js";
import { captureLabs } from "../../sources/capture/support.js";
import { runCli } from "../../support/cli.js";
import { hasPostgres } from "../../support/postgres.js";
import { TcpRelay } from "../../support/tcp-relay.js";
import { insert, until, WorkerLab } from "../../support/worker.js";
import { LONG_POLL, notices, QUICK } from "../monitor/support.js";
import { freshnessOf } from "./support.js";

const SILENT = "The source folder is silent";

const poll = <Value>(read: () => Promise<Value>) => expect.poll(read, { ...LONG_POLL, interval: 200 });
const partsOf = async (lab: WorkerLab) => (await lab.use((stagemerge) => stagemerge.health())).parts;
const sourceOf = async (lab: WorkerLab) => (await partsOf(lab)).find(({ kind }) => kind === "source");

/** Drops files with a Debezium heartbeat, and returns how to stop that. */
function beat(lab: WorkerLab): () => void {
  const timer = setInterval(() => lab.drop(`beat-${Date.now()}.jsonl`, { ts_ms: Date.now() }), 300);
  onTestFinished(() => clearInterval(timer));
  return () => clearInterval(timer);
}

describe("a watched folder", () => {
  test("is silent once its heartbeats end, also after a restart, and until the next record", async () => {
    const lab = new WorkerLab({ monitor: { ...QUICK, refresh: "500ms", maxSilence: "2s" } });
    const get = async (path: string) => {
      const url = notices(lab).findLast((notice) => notice.startsWith("Status page: "));
      return (await fetch(`${url?.split(" ")[2]}${path}`)).text();
    };
    lab.drop("a.jsonl", insert(1));
    const stopBeating = beat(lab);
    let worker = lab.start();
    await lab.merged(1);
    const merged = Date.now();
    await poll(async () => Date.parse((await sourceOf(lab))?.heardAt ?? "")).toBeGreaterThan(merged + 2500);
    expect(notices(lab).join()).not.toContain(SILENT);

    stopBeating();
    const stale = { state: "stale", outage: SILENT, outage_fix: expect.stringContaining("Replicat") };
    await poll(() => freshnessOf(lab)).toMatchObject([stale]);
    await poll(() => sourceOf(lab)).toMatchObject({ state: "silent", level: "down" });
    const heardAt = (await sourceOf(lab))?.heardAt as string;
    expect((await freshnessOf(lab))[0]?.source_heard_at).toContain(heardAt.slice(11, 19));
    expect(await get("readyz")).toBe("ok\n");
    expect(await get("metrics")).toContain(
      `part_heard_timestamp_seconds{kind="source",name="folder"} ${Date.parse(heardAt) / 1000}\n`,
    );
    expect(await get("")).toMatch(/The source folder is silent.*last heard/s);
    expect((await runCli(lab.folder, ["status"])).stdout).toMatch(
      new RegExp(`^${SILENT}\n.*item +stale .*folder +silent +\\S+ +${heardAt.slice(0, 19)}Z`, "s"),
    );

    await worker.stop();
    expect((await partsOf(lab))[0]).toMatchObject({ state: "stopped", heardAt });
    // A file that is only read again is no sign of life.
    utimesSync(join(lab.folder, "in/a.jsonl"), new Date(), new Date());
    expect(await lab.start({ untilCaughtUp: true }).result).toEqual({ errors: [] });
    expect(await sourceOf(lab)).toMatchObject({ state: "silent", heardAt });

    worker = lab.start();
    await poll(() => partsOf(lab)).toContainEqual(expect.objectContaining({ state: "running" }));
    expect(await sourceOf(lab)).toMatchObject({ state: "silent", heardAt });
    beat(lab);
    await poll(() => freshnessOf(lab)).toMatchObject([{ state: "quiet", outage: null }]);
    expect(notices(lab)).toContain("The source folder is up again");
    await worker.stop();
  });

  test("is found silent by a scheduled run, unless a record has waited in it", async () => {
    const lab = new WorkerLab({ monitor: { ...QUICK, maxSilence: "1h" } });
    const runAfter = async (hours: number) => {
      vi.setSystemTime(Date.now() + hours * 3_600_000);
      await lab.start({ untilCaughtUp: true }).result;
      return (await freshnessOf(lab))[0]?.state;
    };
    onTestFinished(() => void vi.useRealTimers());
    vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
    lab.drop("a.jsonl", insert(1));
    expect(await runAfter(0)).toBe("quiet");
    lab.drop("b.jsonl", { ts_ms: 1 });
    expect(await runAfter(2)).toBe("quiet");
    expect(await runAfter(2)).toBe("stale");
  });
});

describe.runIf(hasPostgres)("capture", () => {
  const labWith = captureLabs();

  test("hears an idle server, and reconnects once it has gone mute", async () => {
    const lab = await labWith("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)", {
      monitor: { ...QUICK, refresh: "500ms" },
    });
    const relay = await TcpRelay.start(Number(new URL(lab.url).port));
    lab.settings.source = { database: { url: lab.url.replace(`:${relay.target}`, `:${relay.port}`), capture: true } };
    onTestFinished(() => void vi.useRealTimers());
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    let pace = 1000;
    const tick = () => {
      vi.advanceTimersByTime(pace);
      timer.refresh();
    };
    const timer = setTimeout(tick, 200);
    onTestFinished(() => clearTimeout(timer));
    const worker = lab.start();
    await lab.untilEqual("item");
    const loaded = Date.now();
    await until(async () => Date.parse((await sourceOf(lab))?.heardAt ?? "") > loaded + 1000);

    const hasGivenUp = () =>
      lab.events.some((event) => event.type === "retrying" && event.error.message.includes("not replied for 60"));
    expect(hasGivenUp()).toBe(false);
    const { pid } = (await lab.sql("SELECT active_pid AS pid FROM pg_replication_slots"))[0] as { pid: number };
    relay.forget();
    await lab.sql("INSERT INTO item VALUES (2)");
    pace = 20_000;
    await until(hasGivenUp);
    pace = 1000;
    // The server would do this itself after `wal_sender_timeout`.
    await lab.sql(`SELECT pg_terminate_backend(${pid})`);
    await lab.untilEqual("item");
    await worker.stop();
    await lab.expectNoRepairs();
  });

  test("waits twice as long each time that it gets no further", () => {
    const limit = new ReplyLimit();
    limit.ranOutAt(7n);
    limit.ranOutAt(7n);
    expect([limit.secondsAt(7n), limit.secondsAt(8n)]).toEqual([240, 60]);
  });
});

describe("a silence", () => {
  const RECORD: SourceRecord = { place: "", text: "{}", changes: [] };
  const iso = (millis: number) => new Date(millis).toISOString();

  function reportOf(id: string, part: Partial<PartHealth>): WorkerRecord {
    const source = { kind: "source", name: "queue", title: "", state: "up", level: "ok", since: iso(0), ...part };
    const at = iso(Date.now());
    return { id, name: id, startedAt: at, at, until: iso(Date.now() + 3_600_000), services: [source as PartHealth] };
  }

  /** A source that has delivered one record, and has no more. */
  async function afterOneRecord(isHeldUp = () => false) {
    onTestFinished(() => void vi.useRealTimers());
    vi.useFakeTimers();
    const silence = new SourceSilence("queue", 60_000, { isHeldUp, onEnd() {} });
    async function* read() {
      yield [RECORD];
      await new Promise(() => {});
    }
    const groups = silence.follow(read(), new AbortController().signal)[Symbol.asyncIterator]();
    await groups.next();
    const isSilentAfter = async (seconds: number) => {
      await vi.advanceTimersByTimeAsync(seconds * 1000);
      return silence.fault() !== undefined;
    };
    return { silence, isSilentAfter, readOn: () => void groups.next() };
  }

  test("is not counted while the worker is busy or the stage is down", async () => {
    let isDown = true;
    const { isSilentAfter, readOn } = await afterOneRecord(() => isDown);
    isDown = false;
    expect(await isSilentAfter(100)).toBe(false);
    isDown = true;
    readOn();
    expect(await isSilentAfter(100)).toBe(false);
    isDown = false;
    expect([await isSilentAfter(29), await isSilentAfter(2)]).toEqual([false, true]);
  });

  test("waits for the report of another worker, which may have had the records", async () => {
    const { silence, isSilentAfter, readOn } = await afterOneRecord();
    readOn();
    silence.learn([reportOf("other", { heardAt: null })]);
    expect(await isSilentAfter(100)).toBe(false);
    const heardAt = iso(Date.now());
    silence.learn([reportOf("other", { heardAt })]);
    expect([silence.heardAt, await isSilentAfter(100)]).toEqual([heardAt, false]);
    silence.learn([reportOf("other", { heardAt })]);
    expect(await isSilentAfter(0)).toBe(true);
  });

  test("holds for all workers, until one has had a later record", () => {
    const silent = reportOf("a", { state: "silent", level: "down", heardAt: iso(1000) });
    const beside = (heard: number) => judgeWorkers([silent, reportOf("b", { heardAt: iso(heard) })], Date.now());
    expect(beside(1000).services.at(-1)).toMatchObject({ state: "silent", level: "down" });
    expect(beside(2000).services.at(-1)).toMatchObject({ state: "up", level: "ok", heardAt: iso(2000) });
  });
});
