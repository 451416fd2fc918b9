import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { runIntake } from "../../../src/pipeline/stage/intake.js";
import { createDecoder } from "../../../src/sources/decode/decoder.js";
import { readRecords } from "../../../src/sources/decode/read-records.js";
import { inMemory } from "../../exactness/in-memory.js";
import { ogg } from "../../support/lab.js";

setFlagsFromString("--expose-gc");

function liveBytes(): number {
  runInNewContext("gc")();
  return process.memoryUsage().heapUsed;
}

test("an open batch does not keep in memory the skipped records between its own", async () => {
  const context = await inMemory({ map: [{ source: "SHOP.ITEM" }] });
  const line = (record: object) => `${JSON.stringify(record)}\n`;
  const skipped = line(ogg("I", 1, { table: "SHOP.OTHER", after: { ID: 1, V: "x".repeat(20_000) } })).repeat(10);
  let grown = 0;
  async function* input() {
    const before = liveBytes();
    for (let id = 1; id <= 500; id++) {
      const after = { ID: id, V: "long enough to be a slice" };
      yield Buffer.from(skipped + line(ogg("I", 1e9 + id, { xid: `transaction number ${id}`, after })));
    }
    grown = liveBytes() - before;
  }
  const read = () => readRecords(input(), "in", createDecoder(context.settings));
  const { staged } = await runIntake(context, { name: "test", read, take() {}, progress: () => undefined });
  expect(staged).toBe(500);
  expect(grown).toBeLessThan((500 * skipped.length) / 10);
});
