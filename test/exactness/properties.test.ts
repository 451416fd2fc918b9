import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { mergeJob } from "../../jobs/merge.js";
import type { TableName } from "../../src/model/table-name.js";
import { Lab } from "../support/lab.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../support/spark.js";
import { deliverAndCompare, deliveries, settingsFor, stageRecords } from "./delivery.js";
import { inMemory } from "./in-memory.js";
import { histories, SourceModel } from "./source-model.js";

const TABLE = "bronze.shop.item";
const MINUTES = 60_000;

/** `SEED=7 RUNS=100000 npx vitest run properties -t memory` searches further; a failure prints its seed. */
const runs = (count: number) => ({
  seed: Number(process.env.SEED ?? 20260301),
  numRuns: Number(process.env.RUNS ?? count),
});

describe("changes that arrive cut, repeated and shuffled, with a re-merge on the way, give the source's table", () => {
  test("in memory", { timeout: 30 * MINUTES }, async () => {
    const property = fc.asyncProperty(histories, deliveries, async (history, delivery) => {
      await deliverAndCompare(await inMemory(settingsFor(history, delivery, TABLE)), TABLE, history, delivery);
    });
    await fc.assert(property, runs(600));
  });

  test("on the embedded engine", { timeout: 10 * MINUTES }, async () => {
    const property = fc.asyncProperty(histories, deliveries, (history, delivery) =>
      new Lab(settingsFor(history, delivery, TABLE)).use(async (stagemerge) =>
        deliverAndCompare(await stagemerge.withEngine(), TABLE, history, delivery),
      ),
    );
    await fc.assert(property, runs(40));
  });

  test.runIf(hasSpark).each([
    ["mirror", "debezium", "avro"],
    ["soft-delete", "goldengate", "parquet"],
    ["history", "goldengate", "parquet"],
  ] as const)("on Spark: %s, from %s, staged as %s", { timeout: 15 * MINUTES }, async (mode, format, staging) => {
    const engine = { url: await sparkUrl() };
    const property = fc.asyncProperty(histories, deliveries, async (drawn, delivery) => {
      const history = { ...drawn, format, mode, statements: drawn.statements.slice(0, 12) };
      const table: TableName = `${uniqueSchema()}.item`;
      const lab = new Lab({ ...settingsFor(history, delivery, table), engine, stage: { format: staging } });
      await lab.use(async (stagemerge) =>
        deliverAndCompare(await stagemerge.withEngine(), table, history, { ...delivery, inOrder: false }),
      );
    });
    await fc.assert(property, { ...runs(1), seed: runs(1).seed + mode.length, unbiased: true, endOnFailure: true });
  });
});

test("transactions that arrive in order are merged without reading an earlier batch", async () => {
  const property = fc.asyncProperty(histories, async (history) => {
    const context = await inMemory({ map: [{ keys: ["ID"], mode: history.mode }] });
    const reads = vi.spyOn(context.stage, "readChanges");
    for (const texts of new SourceModel(history).transactions) {
      await stageRecords(context, texts);
      expect(await mergeJob(context, TABLE)).toBeUndefined();
    }
    expect(reads).toHaveBeenCalledTimes((await context.stage.newest()).number);
  });
  await fc.assert(property, runs(200));
});
