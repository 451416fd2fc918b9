import { expect, test } from "vitest";
import { sharingCalls } from "../../src/model/shared-call.js";

test("callers who ask during a read share the next one, and never get an older result or its error", async () => {
  const calls: { resolve(value: string): void; reject(error: Error): void }[] = [];
  const read = sharingCalls(() => new Promise<string>((resolve, reject) => calls.push({ resolve, reject })));
  const [first, second, third] = [read(), read(), read()];
  expect(calls).toHaveLength(1);
  calls[0].reject(new Error("old"));
  await expect(first).rejects.toThrow("old");
  await expect.poll(() => calls.length).toBe(2);
  const fourth = read();
  calls[1].resolve("second");
  await expect.poll(() => calls.length).toBe(3);
  calls[2].resolve("third");
  expect(await Promise.all([second, third, fourth])).toEqual(["second", "second", "third"]);
});
