import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { ogg } from "../support/lab.js";
import { scratchFolder } from "../support/scratch.js";

const TABLE = "bronze.shop.item";
const lines = (...records: object[]) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
const objects = (stdout: string) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test("loads gzip from standard input, and prints tables for people and for programs", async () => {
  const folder = scratchFolder();
  const input = gzipSync(
    lines(ogg("I", 1, { after: { ID: 1, V: "東\u001b[2J", N: "@" } })).replace('"@"', "9007199254740993.5"),
  );
  const load = await runCli(folder, ["load", "-"], { input });
  expect(load).toMatchObject({ code: 0, stderr: "" });
  expect(load.stdout).toMatch(/bronze\.shop\.item +1 +0 +0/);

  const sql = `SELECT ID, V, N, _cdc_time FROM ${TABLE}`;
  expect((await runCli(folder, ["query", sql, "--format", "jsonl"])).stdout).toBe(
    '{"ID":1,"V":"東\\u001b[2J","N":9007199254740993.5,"_cdc_time":"2026-03-01T09:00:01.000000Z"}\n',
  );
  expect((await runCli(folder, ["query", sql])).stdout.split("\n")[2]).toBe(
    " 1  東\\u001b[2J  9007199254740993.5  2026-03-01T09:00:01.000000Z",
  );
  expect(JSON.parse((await runCli(folder, ["status", "--json"])).stdout).tables).toMatchObject([
    { table: TABLE, state: "merged" },
  ]);
});

test("loads a folder in the order of its numbers, and not its own files", async () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, "in"));
  for (const V of [9, 10])
    writeFileSync(join(folder, `in/part-${V}.json`), lines(ogg("U", 0, { pos: undefined, after: { ID: 1, V } })));
  writeFileSync(join(folder, "stagemerge.yaml"), "# nothing set\n");
  for (let run = 0; run < 2; run++) expect((await runCli(folder, ["load", "."])).code).toBe(0);
  expect((await runCli(folder, ["query", `SELECT V FROM ${TABLE}`, "--format", "jsonl"])).stdout).toBe('{"V":10}\n');
});

test("lists batches, traces a key, and takes mended discards back", async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "stagemerge.yaml"), "onBadRecord: discard\n");
  const input = lines(
    ogg("I", 1, { after: { ID: 1 } }),
    ogg("Z", 2, { after: { ID: 7 } }),
    ogg("U", 3, { before: { ID: 1 }, after: { ID: 2 } }),
  );
  expect((await runCli(folder, ["load", "-"], { input })).stderr).toContain("Discarded 1 bad record");

  const [{ id, place }] = objects((await runCli(folder, ["discards", "--format", "jsonl"])).stdout);
  expect(place).toBe("stdin:2");
  const mended = (await runCli(folder, ["discards", "export", id])).stdout.replace('"Z"', '"I"');
  await runCli(folder, ["load", "-"], { input: mended });
  await runCli(folder, ["discards", "clear", id]);
  expect((await runCli(folder, ["discards", "--format", "jsonl"])).stdout).toBe("");

  const listed = async (...args: string[]) =>
    objects((await runCli(folder, ["batches", ...args, "--format", "jsonl"])).stdout);
  expect(await listed()).toMatchObject([
    { batch: 1, inserts: 1, updates: 1, state: "merged" },
    { batch: 2, inserts: 1 },
  ]);
  expect(await listed("--show", "2")).toMatchObject([{ position: "2", after: { ID: 7 } }]);
  expect(await listed(TABLE, "--key", "id=1")).toMatchObject([
    { operation: "insert" },
    { operation: "update", after: { ID: 2 } },
  ]);
  expect((await runCli(folder, ["remerge", TABLE, "--from", "2020-01-01", "--dry-run"])).stdout).toMatch(
    /batches\/0+2\/[\s\S]*MERGE INTO/,
  );
});

test.each([
  [["load", "missing.json"], "Cannot read missing.json: there is no such file or folder"],
  [["load", "broken.json"], "broken.json:2: "],
  [["load", "-c", "none.yaml"], "Cannot read none.yaml"],
  [["query", "SELEC 1"], "The query failed"],
  [["remerge", "item"], "is not a table name"],
  [["release", "a.b.c"], "Nothing has been staged for a.b.c"],
  [["ddl", "skip", "abc"], "No DDL has the id abc"],
])("%j fails with cause and fix, and no stack trace", async (args, cause) => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "broken.json"), `${lines(ogg("I", 1, { after: { ID: 1 } }))}{"table":`);
  const { code, stderr } = await runCli(folder, args);
  expect(code).toBe(1);
  expect(stderr).toContain(cause);
  expect(stderr).toContain("\nFix: ");
  expect(stderr).not.toMatch(/\n\s+at /);
});
