import { expect, test, vi } from "vitest";
import { Lab } from "../../support/lab.js";
import { until, WorkerLab } from "../../support/worker.js";
import { Logs } from "./logs.js";

/** Called before each time that the worker looks at the folder or at a log. */
const hook = vi.hoisted(() => ({ before: (_path: string) => {} }));

vi.mock("node:fs/promises", async (original) => {
  const fs = await original<typeof import("node:fs/promises")>();
  const hooked =
    (name: "readdir" | "stat" | "open") =>
    (path: string, ...rest: unknown[]) => {
      hook.before(String(path));
      return fs[name](path, ...rest);
    };
  return { ...fs, readdir: hooked("readdir"), stat: hooked("stat"), open: hooked("open") };
});

// A letter is a record, a bar a rotation, and a dot waits until all is staged.
const CASES = ["create", "copytruncate"].flatMap((how) =>
  [
    ["a.", "b|ac"],
    ["a.b|ac.", "|ac"],
    ["a.|ac.b", "|b|a"],
  ].map(([before, during]) => ({ how, before, during })),
);

test.each(CASES)(
  "after $before, $during with $how loses no record, whenever it happens",
  async ({ how, before, during }) => {
    for (let moment = 0; moment < 7; moment++) {
      const lab = new WorkerLab({ map: [{ mode: "append" }], stage: { rollInterval: "20ms" } });
      const logs = new Logs(lab, lab.path(""));
      const written = (before + during).replace(/\W/g, "");
      const play = (step: string) => (step === "|" ? logs.rotate(how) : logs.append("x.log", step));
      const worker = lab.start();
      let count = 0;
      for (const step of before) {
        if (step === ".") await until(() => lab.staged >= count);
        else play(step);
        if (/\w/.test(step)) count++;
      }
      let looks = 0;
      hook.before = (path) => {
        if (path.startsWith(logs.folder) && looks++ === moment) [...during].forEach(play);
      };
      await lab.merged(written.length);
      expect(await worker.stop()).toEqual({ errors: [] });
      expect(await logs.values(), `at look ${moment}`).toBe(written);
    }
  },
);

test("a load that meets a rotation stops, and the next one gives each record once", async () => {
  const logs = new Logs(new Lab({ map: [{ mode: "append" }] }));
  logs.append("x.log", "a");
  await logs.load();
  hook.before = (path) => {
    if (path !== logs.path("x.log")) return;
    hook.before = () => {};
    logs.append("x.log", "b");
    logs.rotate("copytruncate");
    logs.append("x.log", "ac");
  };
  expect((await logs.tryLoad()).errors).toMatchObject([
    { message: expect.stringContaining("rotated"), fix: "Run again." },
  ]);
  await logs.load();
  expect(await logs.values()).toBe("abac");
});
