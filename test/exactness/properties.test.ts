import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { mergeJob } from "../../jobs/merge.js";
import type { TableName } from "../../src/model/table-name.js";
import { Lab } from "../support/lab.js";
import { isFull, search } from "../support/size.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../support/spark.js";
import { deliverAndCompare, deliveries, settingsFor, stageRecords } from "./delivery.js";
import { inMemory } from "./in-memory.js";
import { histories, SourceModel, shapedHistories } from "./source-model.js";

const TABLE = "bronze.shop.item";
const MINUTES = 60_000;

const ON_SPARK = [
  ["mirror", "debezium", "avro"],
  ["soft-delete", "goldengate", "parquet"],
  ["history", "goldengate", "parquet"],
] as const;
const onSpark = test.runIf(hasSpark).each(isFull ? ON_SPARK : ON_SPARK.slice(0, 1));

describe("changes that arrive cut, repeated and shuffled, with a re-merge on the way, give the source's table", () => {
  test("in memory", { timeout: 30 * MINUTES }, async () => {
    const property = fc.asyncProperty(histories, deliveries, async (history, delivery) => {
      await deliverAndCompare(await inMemory(settingsFor(history, delivery, TABLE)), TABLE, history, delivery);
    });
    await fc.assert(property, search(150, 3000));
  });

  test("in memory, with a filter, a computed column and a mask", { timeout: 30 * MINUTES }, async () => {
    const property = fc.asyncProperty(shapedHistories, deliveries, async (history, delivery) => {
      await deliverAndCompare(await inMemory(settingsFor(history, delivery, TABLE)), TABLE, history, delivery);
    });
    await fc.assert(property, search(60, 3000));
  });

  test("on the embedded engine", { timeout: 10 * MINUTES }, async () => {
    const property = fc.asyncProperty(fc.oneof(histories, shapedHistories), deliveries, (history, delivery) =>
      new Lab(settingsFor(history, delivery, TABLE)).use(async (stagemerge) =>
        deliverAndCompare(await stagemerge.withEngine(), TABLE, history, delivery),
      ),
    );
    await fc.assert(property, search(10, 100));
  });

  onSpark("on Spark: %s, from %s, staged as %s", { timeout: 15 * MINUTES }, async (mode, format, staging) => {
    const engine = { url: await sparkUrl() };
    const { numRuns, seed } = search(1, 1);
    const property = fc.asyncProperty(histories, deliveries, async (drawn, delivery) => {
      const history = { ...drawn, format, mode, statements: drawn.statements.slice(0, 12) };
      const table: TableName = `${uniqueSchema()}.item`;
      const lab = new Lab({ ...settingsFor(history, delivery, table), engine, stage: { format: staging } });
      await lab.use(async (stagemerge) =>
        deliverAndCompare(await stagemerge.withEngine(), table, history, { ...delivery, inOrder: false }),
      );
    });
    await fc.assert(property, { numRuns, seed: seed + mode.length, unbiased: true, endOnFailure: true });
  });
});

describe("in a filtered table whose keys are shifted, a late update", () => {
  const write = (key: number, carried = 0) => ({ kind: "write", key, carried, nulls: 0 });
  const shift = (by: number) => ({ kind: "permute", by, carried: 0 });
  const remove = { kind: "delete", key: 0 };

  async function deliver({ logs, ...drawn }, arrivals: object[]) {
    const history = { joined: 0, wrongTime: null, shaping: { logs, outside: 0 }, ...drawn };
    const records = arrivals.map((own) => ({ delay: 0, repeatedAfter: null, followedBy: "nothing", ...own }));
    const delivery = { records, inOrder: false, remergeAt: 0 };
    await deliverAndCompare(await inMemory(settingsFor(history, delivery, TABLE)), TABLE, history, delivery);
  }

  test("follows its row to the new key", async () => {
    const statements = [shift(1), write(0), write(0), shift(1), write(0), remove, write(0)];
    const repeats = [{}, { repeatedAfter: 12 }, { repeatedAfter: 6 }, {}, { delay: 9, repeatedAfter: 0 }];
    await deliver({ format: "debezium", mode: "mirror", logs: "before", statements }, [
      ...repeats,
      { followedBy: "merge" },
    ]);
  });

  test("computes nothing from the row that has taken its key", async () => {
    const statements = [write(0, 1), write(1), write(3), shift(2), remove, { kind: "truncate" }];
    await deliver({ format: "goldengate", mode: "history", logs: "changed", statements }, [{}, { delay: 6 }, {}]);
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
  await fc.assert(property, search(50, 500));
});
