import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Lab } from "../../support/lab.js";
import { until, WorkerLab } from "../../support/worker.js";
import { bare, Logs } from "./logs.js";

const appending = () => new Logs(new Lab({ map: [{ mode: "append" }] }));

test.each([
  [["x.log.10.gz", "x.log.2.gz", "x.log.1", "x.log"]],
  [["x.2.log", "x.1.log", "x.log"]],
  [["x.log-20260228.gz", "x.log-20260301", "x.log"]],
  [["x.log.2026-02-28", "x.log.2026-03-01", "x.log"]],
  [["x.log.2.gz", "x.log.1"]],
  [["part.jsonl.1", "part.jsonl.2", "part.jsonl.10"]],
  [["x-20260227.log", "x-20260228.log", "x-20260301.log"]],
])("files that are seen for the first time are read in the order %j, once", async (names) => {
  const logs = appending();
  const values = "abac".slice(0, names.length);
  for (const [at, name] of names.entries()) logs.write(name, values[at]);
  await logs.load(names.toSorted((a, b) => a.localeCompare(b, "en", { numeric: true })));
  await logs.load();
  expect(await logs.values()).toBe(values);
});

describe.each(["create", "copytruncate"])("a log that is rotated with %s", (how) => {
  // A bar is a rotation, and a dot a run.
  const STORIES = ["a.|b.|c.|d.|e.", "a.b|c.", "a.|a.|a.", "a.|b|a.", "a.b|ac.", "a.|b.|a.|b|c."];

  test.each(STORIES)("gives each record of %s once, in order", async (story) => {
    const logs = appending();
    for (const step of `${story}.`) {
      if (step === ".") await logs.load();
      else if (step === "|") logs.rotate(how);
      else logs.append("x.log", step);
    }
    expect(await logs.values()).toBe(story.replace(/\W/g, ""));
  });

  test("does so in a watched folder", async () => {
    const lab = new WorkerLab({ map: [{ mode: "append" }], stage: { rollInterval: "20ms" } });
    const logs = new Logs(lab, lab.path(""));
    const worker = lab.start();
    let written = "";
    for (const step of "a.b|ac.|ac.|b|a.") {
      if (step === ".") await until(() => lab.staged >= written.length);
      else if (step === "|") logs.rotate(how);
      else {
        logs.append("x.log", step);
        written += step;
      }
    }
    await lab.merged(written.length);
    expect(await worker.stop()).toEqual({ errors: [] });
    expect(await logs.values()).toBe(written);
  });
});

test.each(["x.log", "x.log.1"])("%s is new when it is rewritten to what it held earlier", async (name) => {
  const logs = appending();
  for (const values of ["a", "b", "a", "a", "ab", "a"]) {
    logs.write(name, values);
    await logs.load([name]);
  }
  expect(await logs.values()).toBe("ababa");
});

test("a log that is copied but not yet truncated gives no record twice", async () => {
  const logs = appending();
  const values = "ab".repeat(50);
  logs.write("x.log", values);
  await logs.load();
  logs.append("x.log", "c");
  copyFileSync(logs.path("x.log"), logs.path("x.log.1"));
  expect((await logs.tryLoad()).errors[0].message).toContain("still holds the records that were copied");
  logs.write("x.log", "d");
  await logs.load();
  expect(await logs.values()).toBe(`${values}cd`);
});

test("a file that is renamed or compressed is known, and a new one with its text is not", async () => {
  const logs = appending();
  logs.write("1.jsonl", "a");
  logs.write("2.jsonl", "b");
  await logs.load();
  logs.move("1.jsonl", "done.jsonl");
  rmSync(logs.path("2.jsonl"));
  logs.write("2.jsonl.gz", "b");
  logs.write("3.jsonl", "b");
  await logs.load();
  expect(await logs.values()).toBe("abb");
});

test("a fingerprint of stage format 1 is honoured when its file is rotated", async () => {
  const logs = appending();
  logs.write("x.log", "a");
  await logs.load();
  const folder = join(logs.lab.folder, ".stagemerge/files");
  await logs.lab.load({ ...bare("z"), table: "SHOP.OTHER", pos: "1" });
  rmSync(join(folder, "paths"), { recursive: true });
  for (const name of readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((one) =>
    one.endsWith(".json"),
  )) {
    const { count, digest, location, routes } = JSON.parse(readFileSync(join(folder, name), "utf8"));
    writeFileSync(join(folder, name), JSON.stringify({ count, digest, location, routes }));
  }
  await logs.load();
  for (const value of "ba") {
    logs.rotate("create");
    logs.append("x.log", value);
  }
  await logs.load();
  expect(await logs.values()).toBe("aba");
});

test("an older file that turns up late stops the run, and the printed fix gives the right row", async () => {
  const logs = new Logs(new Lab());
  logs.write("x.log", "b");
  await logs.load();
  logs.write("x.log.1", "a");
  const [error] = (await logs.tryLoad()).errors;
  expect(error.message).toMatch(/x\.log\.1:1: .* older than .*x\.log, which is loaded already/);
  expect([error.fix, await logs.values()]).toEqual([expect.stringContaining("--again"), "b"]);
  for (const name of ["x.log.1", "x.log"]) await logs.load([name], true);
  expect(await logs.tryLoad()).toMatchObject({ errors: [], staged: 0 });
  expect(await logs.values()).toBe("b");
});

test("numbers that rise with the files' times stop the run until the files are loaded one by one", async () => {
  const logs = new Logs(new Lab());
  logs.write("x.log.1", "a", 20);
  logs.write("x.log.2", "b", 10);
  logs.write("x.log", "");
  expect((await logs.tryLoad()).errors[0].message).toContain("names and times do not show");
  for (const name of ["x.log.1", "x.log.2"]) await logs.load([name], true);
  expect(await logs.tryLoad()).toMatchObject({ errors: [], staged: 0 });
  expect(await logs.values()).toBe("b");
});
