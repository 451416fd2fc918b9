import { setImmediate } from "node:timers/promises";
import pLimit from "p-limit";
import { expect, test } from "vitest";
import { withFoldTurn } from "../../../src/pipeline/commit/fold-turn.js";

test("a small plan passes a large one, while a plan that grows waits until that has ended, even by an error", async () => {
  const turn = pLimit(1);
  const steps: string[] = [];
  let fail = (_: Error) => {};
  const plan = (name: string, reads: number[], end?: Promise<void>) =>
    withFoldTurn(turn, async (beforeReading) => {
      for (const [index, bytes] of reads.entries()) {
        await beforeReading(bytes);
        steps.push(`${name} ${index}`);
      }
      await end;
    });
  const large = plan(
    "large",
    [5e6],
    new Promise((_, reject) => {
      fail = reject;
    }),
  );
  await setImmediate();
  const growing = plan("growing", [6e5, 6e5]);
  await plan("small", [1000]);
  await setImmediate();
  expect(steps).toEqual(["large 0", "growing 0", "small 0"]);
  fail(new Error("held"));
  await expect(large).rejects.toThrow("held");
  await growing;
  expect([steps.at(-1), turn.pendingCount]).toEqual(["growing 1", 0]);
});
