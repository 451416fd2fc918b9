import { expect, test } from "vitest";
import { runCli } from "../../support/cli.js";
import { freePort } from "../../support/free-port.js";
import { ogg } from "../../support/lab.js";
import { insert, startBucket, until, WorkerLab } from "../../support/worker.js";

const ADD_COLUMN = ogg("DDL", 2, { ddl: "alter table SHOP.ITEM add (NOTE varchar2(9))" });

test("--max-events stops after exactly that many changes, and the next run goes on from there", async () => {
  const lab = new WorkerLab({ stage: { rollInterval: "1h" } });
  lab.drop("a.jsonl", ...[1, 2, 3, 4, 5].map((id) => insert(id)));
  expect(await lab.spawn("--max-events", "3").exited).toBe(0);
  expect(await lab.ids()).toEqual([1, 2, 3]);
  const next = lab.spawn("--max-events", "2", "--max-duration", "1h");
  expect(await next.exited).toBe(0);
  expect(await lab.ids()).toEqual([1, 2, 3, 4, 5]);
  expect(next.log.map(({ event }) => event)).toEqual(["started", "staged", "merged", "stopped"]);
});

test.each([
  ["--max-events", "0"],
  ["--max-duration", "10"],
])("%s %s is refused", async (...args) => {
  const { code, stderr } = await runCli(new WorkerLab().folder, ["run", ...args]);
  expect([code, stderr]).toEqual([1, expect.stringContaining(`${args[0]} cannot be "${args[1]}"`)]);
});

test("SIGTERM rolls the open batch, merges it and exits with 0", async () => {
  const lab = new WorkerLab({ stage: { rollInterval: "1h" }, ddl: "report" });
  lab.drop("a.jsonl", insert(1), ADD_COLUMN);
  const worker = lab.spawn();
  await until(() => worker.events("notice").length > 0);
  expect(await worker.signal("SIGTERM").exited).toBe(0);
  expect(await lab.ids()).toEqual([1]);
});

test("a DDL with `stop` ends the run with 0, and one with `abort` with cause and fix", async () => {
  const lab = new WorkerLab({ ddl: "abort" });
  lab.drop("a.jsonl", insert(1), ADD_COLUMN, insert(3));
  const aborted = lab.spawn();
  expect(await aborted.exited).toBe(1);
  expect(aborted.events("failed")).toMatchObject([{ msg: expect.stringContaining("NOTE"), fix: expect.any(String) }]);
  expect(await lab.ids()).toEqual([1]);

  lab.settings.ddl = "stop";
  expect(await lab.spawn().exited).toBe(0);
  expect(await lab.ids()).toEqual([1]);
  await lab.start({ maxEvents: 1 }).result;
  expect(await lab.ids()).toEqual([1, 3]);
});

test("with the engine down staging goes on, SIGTERM exits with 0, and a bounded run fails", async () => {
  const lab = new WorkerLab({
    engine: { url: `jdbc:hive2://127.0.0.1:${await freePort()}/;user=a;password=hush-hush` },
  });
  const worker = lab.spawn();
  for (const id of [1, 2, 3]) {
    lab.drop(`${id}.jsonl`, insert(id));
    await until(() => worker.events("staged").length === id && worker.events("retrying").length > 0);
  }
  expect(await worker.signal("SIGTERM").exited).toBe(0);
  const bounded = lab.spawn("--max-duration", "100ms");
  expect(await bounded.exited).toBe(1);
  expect(bounded.events("failed")).toMatchObject([{ kind: "transient" }]);
  expect(JSON.stringify([worker.log, bounded.log])).not.toContain("hush-hush");
  expect(await lab.use((stagemerge) => stagemerge.status())).toMatchObject([{ pendingChanges: 3, state: "behind" }]);
});

test("SIGTERM is obeyed while the store hangs, and nothing is lost", async () => {
  const bucket = await startBucket();
  const lab = new WorkerLab({ stage: { url: bucket.url }, oci: bucket.settings });
  lab.drop("a.jsonl", insert(1));
  bucket.faultFor = ({ operation }) => (operation === "put" ? "stall" : undefined);
  const worker = lab.spawn();
  // The worker's record of its health is written before any work has begun.
  await until(() => bucket.requests.some(({ operation, name }) => operation === "put" && !name.startsWith("workers/")));
  expect(await worker.signal("SIGTERM").exited).toBe(0);
  expect(worker.events("notice")).toMatchObject([{ msg: expect.stringContaining("work under way") }]);
  bucket.failNext();
  await lab.start({ maxEvents: 1 }).result;
  expect(await lab.ids()).toEqual([1]);
});

test("a batch file that is damaged before its manifest is written is written again", async () => {
  const bucket = await startBucket();
  const lab = new WorkerLab({ stage: { url: bucket.url }, oci: bucket.settings });
  let first: string | undefined;
  bucket.faultFor = ({ operation, name }) => {
    if (!name.startsWith("batches/")) return undefined;
    const isFirstWrite = first === undefined;
    first ??= name;
    if (isFirstWrite) return "lost-reply";
    return name === first && operation === "get" ? "flipped-bit" : undefined;
  };
  lab.drop("a.jsonl", insert(1));
  const worker = lab.start();
  await lab.merged(1);
  expect(await worker.stop()).toEqual({ errors: [] });
  expect(worker.events[0]).toMatchObject({ type: "retrying", error: { message: expect.stringContaining("MD5") } });
});

test("skipped tables and discards are told as they come", async () => {
  const lab = new WorkerLab({ map: { source: "SHOP.ITEM" }, onBadRecord: "discard" });
  lab.drop("a.jsonl", insert(1, { table: "HR.PAY" }), insert(2, { table: "HR.PAY" }), "{}", insert(3));
  lab.start();
  await lab.merged(1);
  expect(lab.events.filter(({ type }) => type === "notice")).toMatchObject([
    { message: expect.stringContaining("Skipping the changes of HR.PAY") },
    { message: expect.stringContaining("discarded: 1") },
  ]);
});

test("a worker with no source merges what another has staged", async () => {
  const lab = new WorkerLab({ map: { keys: "ABSENT" } });
  await lab.tryLoad(insert(1));
  lab.settings = { ...lab.settings, source: {}, map: undefined };
  lab.start();
  await lab.merged(1);
  expect(await lab.ids()).toEqual([1]);
});

test("a held table is not tried at every roll, others go on, and a bounded run ends in failure", async () => {
  const lab = new WorkerLab({ stage: { rollInterval: "20ms" } });
  const worker = lab.start({ maxEvents: 16 });
  for (let id = 1; id <= 8; id++) {
    lab.drop(`${id}.jsonl`, insert(id), insert(id, { table: "SHOP.KEYLESS", primary_keys: undefined }));
    await lab.merged(id);
  }
  expect((await worker.result).errors).toMatchObject([{ message: expect.stringMatching(/shop\.keyless is held/) }]);
  expect(lab.events.filter(({ type }) => type === "held").length).toBeLessThan(5);
});

test("a table with a backlog takes turns with the others", async () => {
  const lab = new WorkerLab({ map: { keys: "ABSENT" }, merge: { concurrency: 1, maxBytes: "1B" } });
  for (let id = 1; id <= 5; id++) await lab.tryLoad(insert(id));
  await lab.tryLoad(insert(6, { table: "SHOP.SMALL" }));
  lab.settings.map = undefined;
  lab.start();
  await lab.merged(6);
  const order = lab.events.flatMap((event) => (event.type === "merged" ? event.table : []));
  expect(order.indexOf("bronze.shop.small")).toBeLessThan(3);
});

test("of two workers on one folder, one stands by, and takes over when the other stops", async () => {
  const lab = new WorkerLab({ stage: { rollInterval: "1s" }, map: { mode: "append" } });
  const unplaced = (ID: number) => ({ table: "SHOP.ITEM", op_type: "I", after: { ID } });
  lab.drop("1.jsonl", unplaced(1));
  const workers = [lab.start(), lab.start()];
  const standsBy = () => workers.find(({ events }) => JSON.stringify(events).includes("standing by"));
  await until(() => standsBy() !== undefined);
  await workers.find((worker) => worker !== standsBy())?.stop();
  lab.drop("2.jsonl", unplaced(2));
  await until(() => lab.staged >= 2);
  expect(await standsBy()?.stop()).toEqual({ errors: [] });
  expect(await lab.ids()).toEqual([1, 2]);
});
