import { expect, test, vi } from "vitest";
import { StagemergeError } from "../../src/model/errors.js";
import { retryTransient } from "../../src/model/retry.js";

const outage = new StagemergeError("transient", "down");
const ignore = () => {};

test("a transient error is announced before each retry, and thrown after the last", async () => {
  const [work, listen] = [vi.fn(() => Promise.reject(outage)), vi.fn()];
  await expect(retryTransient(2, listen)(work)).rejects.toBe(outage);
  expect([work.mock.calls.length, listen.mock.calls.length]).toEqual([3, 2]);
});

test.each([new StagemergeError("store", "refused"), "a signal's reason"])("%s is thrown as it is", async (thrown) => {
  const work = vi.fn(() => Promise.reject(thrown));
  await expect(retryTransient(2, ignore)(work)).rejects.toBe(thrown);
  expect(work).toHaveBeenCalledOnce();
});

test("a signal ends the waiting, and not the work", async () => {
  const stop = new AbortController();
  const withRetry = retryTransient(Number.POSITIVE_INFINITY, () => stop.abort(), stop.signal);
  await expect(withRetry(() => Promise.reject(outage))).rejects.toBe(outage);
  expect(await withRetry(async () => "done")).toBe("done");
});
