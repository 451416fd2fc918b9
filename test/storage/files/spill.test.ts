import { expect, onTestFinished, test } from "vitest";
import { Spill } from "../../../src/storage/files/spill.js";

test("each part gives back its lines in order, from disk and from memory", async () => {
  const spill = new Spill<string>();
  onTestFinished(() => spill.remove());
  const lines = Array.from({ length: 20 }, (_, index) => `${index}\n€`.padEnd(2 ** 20));
  for (const [index, line] of lines.entries()) await spill.add(index % 2, line);
  expect(await spill.read(1)).toEqual(lines.filter((_, index) => index % 2 === 1));
  expect(await spill.read(2)).toEqual([]);
});
