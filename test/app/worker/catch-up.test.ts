import { appendFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { watchOutages } from "../../../src/app/worker/catch-up.js";
import { StagemergeError } from "../../../src/model/errors.js";
import type { PipelineEvent } from "../../../src/model/events.js";
import { checkSettings } from "../../../src/settings/load-settings.js";
import type { SettingsInput } from "../../../src/settings/settings.js";
import { RepeatFilter } from "../../../src/sources/files/repeat-filter.js";
import { openFolder } from "../../../src/sources/folder/folder.js";
import { JobFeed } from "../../../src/sources/queue/job-feed.js";
import { range } from "../../sources/kafka/support.js";
import { catchUp, SlowLab } from "../../support/catch-up.js";
import { freePort } from "../../support/free-port.js";
import { ogg } from "../../support/lab.js";
import { hasPostgres } from "../../support/postgres.js";
import { hasRedis, RedisServer } from "../../support/redis.js";
import { insert, jsonLines, startBucket, until, WorkerLab } from "../../support/worker.js";
import { ITEM, usePostgres } from "../initial-load/support.js";
import { record } from "../verify/support.js";

const OTHER = { table: "SHOP.OTHER" };

describe("the run", () => {
  test("exits with 0 once all is merged, and with 1 and the name of a held table", async () => {
    const lab = new SlowLab({ map: [{ source: "SHOP.*", types: { ID: "bigint" } }] });
    lab.drop("a.jsonl", insert(1));
    const first = lab.spawn("--until-caught-up");
    expect(await first.exited).toBe(0);
    expect(first.log.map(({ event }) => event)).toEqual(["started", "staged", "merged", "stopped"]);

    lab.drop("b.jsonl", insert(2, { after: { ID: "two" } }), insert(3, OTHER));
    const second = lab.spawn("--until-caught-up");
    expect(await second.exited).toBe(1);
    expect(second.events("failed")).toMatchObject([{ msg: expect.stringContaining(`${ITEM} is held`) }]);
    expect(await lab.ids("bronze.shop.other")).toEqual([3]);
    // The table is still held, although this run has nothing to read.
    expect(await catchUp(lab)).toEqual([expect.stringContaining(`${ITEM} is held`)]);
  });

  test("commits nothing if there is nothing new", async () => {
    const lab = new SlowLab();
    expect(await catchUp(lab)).toEqual([]);
    lab.drop("a.jsonl", insert(1));
    await catchUp(lab);
    lab.events.length = 0;
    expect([await catchUp(lab), lab.events]).toEqual([[], []]);
  });

  test("fails if a paused table has changes to merge", async () => {
    const lab = new SlowLab();
    await lab.load(insert(1));
    await lab.use((stagemerge) => stagemerge.pause(ITEM));
    expect(await catchUp(lab)).toEqual([]);
    lab.drop("a.jsonl", insert(2));
    expect(await catchUp(lab)).toEqual([expect.stringContaining(`${ITEM} is paused`)]);
  });

  test("fails if a limit, a DDL or a signal ends it first, and the next run goes on", async () => {
    const lab = new SlowLab({ ddl: "stop" });
    const early = expect.stringContaining("stopped before it had caught up");
    lab.drop(
      "a.jsonl",
      insert(1),
      insert(2),
      ogg("DDL", 3, { ddl: "alter table SHOP.ITEM add (N number)" }),
      insert(4),
    );
    expect(await lab.start({ untilCaughtUp: true }).stop()).toMatchObject({ errors: [{ message: early }] });
    expect(await catchUp(lab, { maxEvents: 1 })).toEqual([early]);
    expect([await catchUp(lab), await lab.ids()]).toEqual([[early], [1, 2]]);
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], [1, 2, 4]]);
  });

  test("ends beside a worker that keeps staging", async () => {
    const lab = new WorkerLab({ stage: { rollInterval: "1s" } });
    let last = 0;
    const writing = setInterval(() => appendFileSync(lab.path("a.jsonl"), jsonLines(insert(++last))), 20);
    onTestFinished(() => clearInterval(writing));
    lab.start();
    await lab.merged(1);
    const before = range(1, last);
    expect(await catchUp(lab)).toEqual([]);
    expect(await lab.ids()).toEqual(expect.arrayContaining(before));
  });

  test("refuses a Data Stream before it connects", async () => {
    const lab = new SlowLab({ source: { dataStream: { url: `ws://127.0.0.1:${await freePort()}/stream` } } });
    await expect(catchUp(lab)).rejects.toThrow("a Data Stream does not tell where its trail ends");
    expect(lab.events).toEqual([]);
  });

  test("gives up on an outage after a minute without progress, but not on a few mishaps", () => {
    const error = new StagemergeError("transient", "down");
    const givesUp = (...steps: (number | "staged")[]): boolean => {
      const giveUp = vi.fn();
      let seconds = 0;
      const listen = watchOutages(giveUp, () => seconds * 1000);
      for (const step of steps) {
        if (step !== "staged") seconds = step;
        listen(step === "staged" ? { type: "staged", batch: 1, changes: 1, tables: [] } : { type: "retrying", error });
      }
      return giveUp.mock.calls.length > 0;
    };
    expect(givesUp(0, 1, 2, 4, 59)).toBe(false);
    expect(givesUp(0, 1, 2, 4, 60)).toBe(true);
    expect(givesUp(0, 1, 2, "staged", 4, 60)).toBe(false);
    expect(givesUp(0, 600)).toBe(false);
  });
});

describe("a folder", () => {
  test("ends although it gets more whenever a record is read, and a file always ends in half a record", async () => {
    const lab = new SlowLab();
    const log = jsonLines(...range(1, 5000).map((id) => insert(id)));
    let written = log.indexOf("\n", 1000) + 20;
    const before = range(1, log.slice(0, written).split("\n").length);
    writeFileSync(lab.path("a.jsonl"), log.slice(0, written));
    const { take } = RepeatFilter.prototype;
    const takes = vi.spyOn(RepeatFilter.prototype, "take").mockImplementation(function (this: RepeatFilter, record) {
      const end = log.indexOf("\n", written) + 20;
      appendFileSync(lab.path("a.jsonl"), log.slice(written, end));
      written = end;
      if (record.place.includes("a.jsonl")) lab.drop(`b${end}.jsonl`, insert(end, OTHER));
      take.call(this, record);
    });
    onTestFinished(() => takes.mockRestore());
    expect(await catchUp(lab)).toEqual([]);
    const ids = await lab.ids();
    expect(ids.slice(0, before.length)).toEqual(before);
    expect(ids.length).toBeLessThan(50);
  });

  test("waits for the rest of a gzip file", async () => {
    const lab = new WorkerLab();
    const packed = gzipSync(jsonLines(insert(1), insert(2)));
    writeFileSync(lab.path("a.jsonl.gz"), packed.subarray(0, 30));
    lab.drop("b.jsonl", insert(3));
    const run = catchUp(lab);
    await lab.merged(1);
    appendFileSync(lab.path("a.jsonl.gz"), packed.subarray(30));
    expect([await run, await lab.ids()]).toEqual([[], [1, 2, 3]]);
  });

  test("fails at half a record whose rest never comes", async () => {
    const lab = new WorkerLab({ source: { folder: { url: "in", cutOffAfter: "300ms" } } });
    writeFileSync(lab.path("a.jsonl"), jsonLines(insert(1), insert(2)).slice(0, -20));
    expect([await catchUp(lab), await lab.ids()]).toEqual([[expect.stringContaining("a.jsonl:2")], [1]]);
  });

  test.each([
    ["rotated", "a.jsonl.1", true],
    ["renamed", "z.jsonl", false],
  ])("finds a file that is %s just after the first listing", async (_, name, isReplaced) => {
    const lab = new WorkerLab();
    lab.drop("a.jsonl", insert(1));
    const folders = Object.getPrototypeOf(await openFolder("in", await checkSettings(lab.settings, lab.folder)));
    const { list } = folders;
    const listings = vi.spyOn(folders, "list").mockImplementationOnce(async function (this: unknown) {
      const files = await list.call(this);
      renameSync(lab.path("a.jsonl"), lab.path(name));
      if (isReplaced) lab.drop("a.jsonl");
      return files;
    });
    onTestFinished(() => listings.mockRestore());
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], [1]]);
  });

  test("may be a prefix in a bucket", async () => {
    const bucket = await startBucket();
    const lab = new SlowLab({ source: { folder: bucket.url }, oci: bucket.settings });
    for (const id of [1, 2]) writeFileSync(join(bucket.folder, `${id}.jsonl`), jsonLines(insert(id)));
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], [1, 2]]);
  });
});

describe.runIf(hasRedis)("a queue", () => {
  async function queueLab(more: { lockDuration?: string } = {}, settings: SettingsInput = {}) {
    const redis = await RedisServer.start();
    const lab = new SlowLab({ source: { queue: { name: "changes", url: redis.url, ...more } }, ...settings });
    return { redis, lab, changes: redis.queue("changes") };
  }

  test("gives its waiting, prioritized and due jobs, and is left with those that come later", async () => {
    const { lab, changes } = await queueLab({}, { stage: { maxBytes: "1B" } });
    expect(await catchUp(lab)).toEqual([]);
    await changes.add("first", insert(1), { priority: 5 });
    await changes.add("second", insert(2), { removeOnComplete: true });
    await changes.add("due", insert(3), { delay: 1 });
    await changes.add("tomorrow", insert(4), { delay: 86_400_000 });
    const added: Promise<unknown>[] = [];
    const errors = await catchUp(lab, {
      listen: ({ type }) => type === "staged" && added.push(changes.add("later", insert(9), { priority: 9 })),
    });
    await Promise.all(added);
    expect([errors, await lab.ids()]).toEqual([[], [1, 2, 3]]);
    expect(await changes.getJobCounts()).toMatchObject({ active: 0, delayed: 1, prioritized: 3 });
  });

  test("waits for the job that another worker holds", async () => {
    const { lab, changes } = await queueLab();
    await changes.add("held", insert(1));
    const other = lab.start();
    await until(async () => (await changes.getActiveCount()) === 1);
    const looks = vi.spyOn(JobFeed.prototype, "isFinished");
    onTestFinished(() => looks.mockRestore());
    const run = catchUp(lab);
    await until(() => looks.mock.calls.length > 1);
    await other.stop();
    expect([await run, await lab.ids()]).toEqual([[], [1]]);
  });

  test("takes over the job of a worker that has died", async () => {
    const { redis, lab, changes } = await queueLab({ lockDuration: "1s" });
    await changes.add("left", insert(1));
    await redis.client().rpoplpush(changes.toKey("wait"), changes.toKey("active"));
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], [1]]);
  });

  test("is shared by two runs, neither of which waits for the other's roll", async () => {
    const { lab, changes } = await queueLab();
    await changes.addBulk(range(1, 500).map((id) => ({ name: "record", data: insert(id) })));
    expect(await Promise.all([catchUp(lab), catchUp(lab)])).toEqual([[], []]);
    expect(await lab.ids()).toEqual(range(1, 500));
  });

  test("is waited for while Redis is down", async () => {
    const redis = await RedisServer.create();
    const lab = new SlowLab({ source: { queue: { name: "changes", url: redis.url } } });
    const run = catchUp(lab);
    await until(() => lab.events.some(({ type }) => type === "retrying"));
    await redis.start();
    expect(await run).toEqual([]);
  });

  test("fails the run if it is paused or stays down", async () => {
    const { redis, lab, changes } = await queueLab();
    await changes.add("record", insert(1));
    await changes.pause();
    expect(await catchUp(lab)).toEqual([expect.stringContaining("is paused")]);
    await redis.kill();
    expect(await catchUp(lab, { maxDuration: 300 })).toEqual([expect.stringContaining("before it had caught up")]);
  });
});

describe.runIf(hasPostgres)("a database", () => {
  const postgres = usePostgres();

  test("is loaded, and a table that cannot be loaded fails the run", async () => {
    await postgres.query(`CREATE TABLE "SHOP"."ITEM" AS SELECT generate_series(1, 50) AS "ID";
      ALTER TABLE "SHOP"."ITEM" ADD PRIMARY KEY ("ID")`);
    const lab = new SlowLab({ source: { database: { url: postgres.url, chunkRows: 10 }, folder: "in" } });
    lab.drop("a.jsonl", insert(50));
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], range(1, 50)]);

    await postgres.query('CREATE TABLE "SHOP"."LOG" ("N" int)');
    lab.settings.map = [{ source: "SHOP.LOG", keys: "ID" }, { source: "SHOP.ITEM" }];
    expect(await catchUp(lab)).toEqual([expect.stringContaining("SHOP.LOG lacks the key column ID")]);
  });

  /** A table without a key, whose stream has not begun when it is loaded. The run must then close the gap. */
  async function keylessLab(streamLag: string) {
    await postgres.query(`CREATE TABLE "SHOP"."ITEM" AS SELECT 1 AS "ID"`);
    const database = { url: postgres.url, verify: { streamLag } };
    const lab = new WorkerLab({ source: { database, folder: "in" } });
    expect(await catchUp(lab)).toEqual([]);
    lab.drop("a.jsonl", insert(1, OTHER));
    await postgres.query('INSERT INTO "SHOP"."ITEM" VALUES (2)');
    return lab;
  }
  const isWaiting = (event: PipelineEvent) => event.type === "notice" && /waiting for the stream/.test(event.message);

  test("gives a table without a key no second copy of a row whose change comes during the comparison", async () => {
    const lab = await keylessLab("2s");
    const late = record("I", { primary_keys: undefined, after: { ID: 2 } });
    expect(await catchUp(lab, { listen: (event) => isWaiting(event) && lab.drop("b.jsonl", late) })).toEqual([]);
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], [1, 2]]);
  });

  test("can be stopped during that comparison", async () => {
    const lab = await keylessLab("1h");
    const { events, stop } = lab.start({ untilCaughtUp: true });
    await until(() => events.some(isWaiting));
    expect(await stop()).toMatchObject({ errors: [{ message: expect.stringContaining("before it had caught up") }] });
  });

  test("is compared with a table that a DDL has put in doubt, and the run fails until that is done", async () => {
    await postgres.query(`CREATE TABLE "SHOP"."AWAY" ("ID" int PRIMARY KEY); INSERT INTO "SHOP"."AWAY" VALUES (1)`);
    const database = { url: postgres.url, initialLoad: false, verify: { streamLag: "100ms" } };
    const lab = new WorkerLab({ source: { database, folder: "in" } });
    lab.drop("a.jsonl", insert(1), insert(2), ogg("DDL", 9, { ddl: "alter table SHOP.ITEM drop partition p1" }));
    expect(await catchUp(lab)).toEqual([expect.stringContaining(`${ITEM} has not been compared with its source`)]);
    await postgres.query('ALTER TABLE "SHOP"."AWAY" RENAME TO "ITEM"');
    expect([await catchUp(lab), await lab.ids()]).toEqual([[], [1]]);
  });
});
