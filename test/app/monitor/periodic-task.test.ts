import { expect, onTestFinished, test, vi } from "vitest";
import { PeriodicTask } from "../../../src/app/monitor/periodic-task.js";

test("a hurried task runs after the pause that holds at the time, and never later than a calm one", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const start = performance.now();
  const runs: number[] = [];
  const pauses = [5, 20, 90];
  const work = async () => void runs.push(performance.now() - start);
  const task = new PeriodicTask(work, { calmMs: 60, hurriedMs: () => pauses[runs.length - 1] });
  task.start();
  for (const _ of pauses) {
    await vi.advanceTimersByTimeAsync(0);
    task.hurry();
    await vi.advanceTimersToNextTimerAsync();
  }
  await vi.advanceTimersToNextTimerAsync();
  await task.stop();
  expect(runs).toEqual([0, 5, 25, 85, 145]);
});
