import { appendFileSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import avsc from "avsc";
import { expect, onTestFinished, test, vi } from "vitest";
import { ogg } from "../../support/lab.js";
import { insert, jsonLines, startBucket, until, WorkerLab } from "../../support/worker.js";

const OTHER = { table: "SHOP.OTHER" };

/** With neither position nor time, only its place in a file tells it from a repeat. */
function unplaced(NAME: string) {
  return { table: "SHOP.ITEM", op_type: "I", primary_keys: ["ID"], after: { ID: 1, NAME } };
}

test("a worker merges the files that are there and those that come, and makes no commit while idle", async () => {
  const lab = new WorkerLab();
  lab.drop("a.jsonl", insert(1));
  writeFileSync(lab.path("b.jsonl.tmp"), jsonLines(insert(9)));
  const worker = lab.start();
  await lab.merged(1);
  lab.drop("day 2/b.jsonl", insert(2));
  await lab.merged(2);
  expect(await worker.stop()).toEqual({ errors: [] });
  expect(await lab.ids()).toEqual([1, 2]);

  const idle = lab.start({ maxDuration: 1500 });
  expect(await idle.result).toEqual({ errors: [] });
  expect(idle.events).toEqual([]);
});

const RECORDS = [1, 2, 3].map((id) => insert(id, { after: { ID: id, NAME: "Zoë 😀" } }));

const AVRO = avsc.Type.forValue(RECORDS[0]).schema();

test.each([
  ["lines", Buffer.from(jsonLines(...RECORDS))],
  [
    "CRLF lines with no last line end",
    Buffer.from(
      jsonLines(...RECORDS)
        .trim()
        .replaceAll("\n", "\r\n"),
    ),
  ],
  ["indented records", Buffer.from(RECORDS.map((record) => JSON.stringify(record, null, 2)).join("\n"))],
  ["an array", Buffer.from(JSON.stringify(RECORDS, null, 2))],
  ["gzip", gzipSync(jsonLines(...RECORDS))],
  ["Avro", await buffer(Readable.from(RECORDS).pipe(new avsc.streams.BlockEncoder(AVRO, { blockSize: 100 })))],
])("a file of %s that is written in pieces is staged once, and is never broken", async (_, bytes) => {
  const lab = new WorkerLab({ stage: { rollInterval: "20ms" } });
  const worker = lab.start();
  const inCharacter = bytes.indexOf("😀") + 2;
  const cuts = [1, inCharacter, bytes.indexOf("\n") + 1, bytes.length >> 1, bytes.length - 1, bytes.length];
  let written = 0;
  for (const [step, cut] of cuts.sort((a, b) => a - b).entries()) {
    appendFileSync(lab.path("a.json"), bytes.subarray(written, cut));
    written = cut;
    // Once a later file is staged, the worker has seen this piece.
    lab.drop(`z${step}.jsonl`, insert(step + 1, OTHER));
    const hasOther = (event: object) => "tables" in event && String(event.tables).includes("other");
    await until(() => lab.events.filter(hasOther).length > step);
  }
  await lab.merged(3 + cuts.length);
  expect(await worker.stop()).toEqual({ errors: [] });
  expect(await lab.rows()).toEqual(["1", "2", "3"].map((ID) => ({ ID, NAME: "Zoë 😀" })));
  expect(lab.staged).toBe(3 + cuts.length);
});

test("a growing file keeps its line numbers, and leaves one fingerprint", async () => {
  const lab = new WorkerLab();
  const worker = lab.start();
  for (const id of [1, 2, 3]) {
    appendFileSync(lab.path("a.jsonl"), jsonLines(insert(id)));
    await lab.merged(id);
  }
  appendFileSync(lab.path("a.jsonl"), jsonLines(insert(4), "not a record"));
  expect((await worker.result).errors[0]?.message).toMatch(/a\.jsonl:5: the text here is not a JSON record/);
  expect(await lab.ids()).toEqual([1, 2, 3, 4]);
  const fingerprints = readdirSync(join(lab.folder, ".stagemerge/files"), { recursive: true });
  expect(fingerprints.filter((name) => String(name).endsWith(".json"))).toHaveLength(1);
});

test("a file that stays cut off is a bad record in the end, and is read on once it is whole", async () => {
  const lab = new WorkerLab({ source: { folder: { url: "in", cutOffAfter: "300ms" } } });
  const text = jsonLines(insert(1), insert(2));
  writeFileSync(lab.path("a.jsonl"), text.slice(0, -20));
  expect((await lab.start().result).errors[0]?.message).toMatch(/a\.jsonl:2: the record is cut off/);
  writeFileSync(lab.path("a.jsonl"), text);
  expect(await lab.start({ maxEvents: 1 }).result).toEqual({ errors: [] });
  expect([await lab.ids(), lab.staged]).toEqual([[1, 2], 2]);
});

test("a file that was cut off long before the run began is a bad record at once", async () => {
  const lab = new WorkerLab({ source: { folder: { url: "in", cutOffAfter: "1h" } } });
  writeFileSync(lab.path("a.jsonl"), jsonLines(insert(1)).slice(0, -20));
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 2 * 3_600_000, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  expect((await lab.start().result).errors[0]?.message).toMatch(/a\.jsonl:1: the record is cut off/);
});

test.each([
  ["a.jsonl", (text: string) => Buffer.from(text)],
  ["a.jsonl.gz", (text: string) => gzipSync(text, { level: 0 })],
])("a known file that is written again as %s, in two steps, stages nothing", async (name, encode) => {
  const lab = new WorkerLab({ stage: { rollInterval: "20ms" } });
  const text = jsonLines(...[1, 2, 3].map((id) => insert(id, { pos: undefined })));
  writeFileSync(lab.path("a.jsonl"), text);
  const worker = lab.start();
  await lab.merged(3);
  const bytes = encode(text);
  for (const [step, length] of [bytes.length - 40, bytes.length].entries()) {
    writeFileSync(lab.path(".next"), bytes.subarray(0, length));
    renameSync(lab.path(".next"), lab.path(name));
    // Once a later file is merged, the worker has seen this one.
    lab.drop(`z${step}.jsonl`, insert(step + 1, OTHER));
    await lab.merged(4 + step);
  }
  expect(await worker.stop()).toEqual({ errors: [] });
  expect(lab.staged).toBe(5);
});

test("a file that is replaced, renamed or removed gives each record once, even before the roll", async () => {
  const lab = new WorkerLab({ stage: { rollInterval: "1h" } });
  const notices = () => lab.events.filter(({ type }) => type === "notice").length;
  // A DDL is reported as soon as it is read.
  const marker = (pos: number) => ogg("DDL", pos, { ddl: `create index I${pos} on SHOP.ITEM (ID)` });
  const worker = lab.start();
  lab.drop("a.jsonl", insert(1), marker(2));
  await until(() => notices() === 1);
  lab.drop("a.jsonl", insert(1), marker(2), insert(3), marker(4));
  await until(() => notices() === 2);
  renameSync(lab.path("a.jsonl"), lab.path("a.1.jsonl"));
  writeFileSync(lab.path("a.jsonl"), jsonLines(insert(5), marker(6)));
  await until(() => notices() === 3);
  rmSync(lab.path("a.1.jsonl"));
  writeFileSync(lab.path("a.jsonl"), jsonLines(insert(7), insert(8), marker(9)));
  await until(() => notices() === 4);
  await worker.stop();
  expect([await lab.ids(), lab.staged]).toEqual([[1, 3, 5, 7, 8], 9]);
});

test("records without positions go in the order of their files' names, and wait for an unfinished file", async () => {
  const lab = new WorkerLab();
  const second = jsonLines(unplaced("second"));
  writeFileSync(lab.path("9.jsonl"), jsonLines(unplaced("first")) + second.slice(0, 30));
  lab.drop("10.jsonl", unplaced("third"));
  const worker = lab.start();
  await lab.merged(1);
  expect(lab.staged).toBe(1);
  appendFileSync(lab.path("9.jsonl"), second.slice(30));
  await until(() => lab.staged === 3);
  await worker.stop();
  expect(await lab.rows()).toEqual([{ ID: "1", NAME: "third" }]);
});

test("a bucket prefix is read once: not again at a poll or a restart, but again for a newly mapped table", async () => {
  const bucket = await startBucket();
  const lab = new WorkerLab({
    source: { folder: bucket.url },
    stage: { url: `${bucket.url}/stage` },
    oci: bucket.settings,
    map: { source: "SHOP.ITEM" },
  });
  const reads = () => bucket.requests.filter(({ operation, name }) => operation === "get" && name === "a.jsonl").length;
  writeFileSync(join(bucket.folder, "a.jsonl"), jsonLines(insert(1), insert(2, OTHER)));
  const first = lab.start();
  await lab.merged(1);
  await first.stop();
  const readsAtFirst = reads();

  const second = lab.start();
  bucket.failNext(...Array(12).fill("reset"));
  writeFileSync(join(bucket.folder, "b.jsonl"), jsonLines(insert(3)));
  await lab.merged(2);
  expect(await second.stop()).toEqual({ errors: [] });
  expect(reads()).toBe(readsAtFirst);

  lab.settings.map = { source: "SHOP.*" };
  await lab.start({ maxEvents: 1 }).result;
  expect([await lab.ids(), await lab.ids("bronze.shop.other")]).toEqual([[1, 3], [2]]);
});

test("a folder that is not there stops the worker with its name", async () => {
  const { errors } = await new WorkerLab({ source: { folder: "inbox" } }).start().result;
  expect(errors[0]?.message).toMatch(/inbox: there is no such file or folder/);
});
