import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { readAhead } from "../../../src/app/initial-load/read-ahead.js";

test("reads only so far ahead, and closes its source when it is left", async () => {
  let [read, isClosed] = [0, false];
  async function* numbers(): AsyncIterable<number> {
    try {
      for (;;) yield ++read;
    } finally {
      isClosed = true;
    }
  }
  for await (const number of readAhead(numbers(), 4)) {
    await setImmediate();
    expect(read).toBe(number + 3);
    if (number === 3) break;
  }
  expect([read, isClosed]).toEqual([6, true]);
});

test("gives what came before an error, and then the error", async () => {
  async function* failing(): AsyncIterable<number> {
    yield* [1, 2];
    throw new Error("lost");
  }
  const seen: number[] = [];
  const reading = async (): Promise<void> => {
    for await (const number of readAhead(failing(), 8)) seen.push(await setImmediate(number));
  };
  await expect(reading()).rejects.toThrow("lost");
  expect(seen).toEqual([1, 2]);
});
