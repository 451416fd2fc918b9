import fc from "fast-check";
import { expect } from "vitest";
import { mergeJob } from "../../jobs/merge.js";
import { remergeJob } from "../../jobs/remerge.js";
import type { TableName } from "../../src/core/table-name.js";
import { createDecoder } from "../../src/decode/decoder.js";
import type { MergeContext } from "../../src/plan/context.js";
import { runIntake } from "../../src/stage/intake.js";
import { type History, SourceModel } from "./source-model.js";

const perRecord = fc.record({
  /** How far it falls behind. */
  delay: fc.oneof({ weight: 3, arbitrary: fc.constant(0) }, fc.nat(6), fc.nat(60)),
  repeatedAfter: fc.option(fc.nat(40), { freq: 2 }).map((delay) => (delay !== null && delay % 3 === 0 ? delay : null)),
  followedBy: fc.constantFrom("nothing", "nothing", "nothing", "roll", "merge", "merge"),
});

export const deliveries = fc.record({
  records: fc.array(perRecord, { minLength: 1, maxLength: 60, size: "max" }),
  inOrder: fc.nat(4).map((roll) => roll === 0),
  remergeAt: fc.nat(60),
  remergeFrom: fc.option(fc.nat(8), { nil: undefined }),
  /** So small that a replay is folded in several parts. */
  tinyMerges: fc.boolean(),
});

export type Delivery = typeof deliveries extends fc.Arbitrary<infer Value> ? Value : never;

export function settingsFor({ mode }: History, { tinyMerges }: Delivery, target: TableName) {
  return { map: [{ target, keys: ["ID"], mode }], merge: { maxBytes: tinyMerges ? "1KB" : "64MB" } };
}

/** Sends a history through the real intake, plans and engine, and compares the table with the source. */
export async function deliverAndCompare(context: MergeContext, table: TableName, history: History, delivery: Delivery) {
  const model = new SourceModel(history);
  const arrivals = arrivalOrder(model, delivery);
  let open: string[] = [];
  for (const [index, text] of arrivals.entries()) {
    open.push(text);
    const isLast = index === arrivals.length - 1;
    const remerges = index === delivery.remergeAt % arrivals.length;
    const next = isLast || remerges ? "merge" : delivery.records[index % delivery.records.length].followedBy;
    if (next === "nothing") continue;
    await stageRecords(context, open);
    open = [];
    if (next === "roll" || !(await context.stage.newest()).heads[table]) continue;
    expect(await mergeJob(context, table)).toBeUndefined();
    const { batch } = (await context.stage.newest()).heads[table];
    if (remerges)
      await remergeJob(context, table, { from: delivery.remergeFrom && Math.min(delivery.remergeFrom, batch) });
  }

  const { columns, rows } = await context.engine.query(`SELECT * FROM ${table}`);
  const actual = [];
  for await (const row of rows) actual.push(Object.fromEntries(columns.map(({ name }, index) => [name, row[index]])));
  const compared = (all: Record<string, string | null>[]) =>
    all.map((row) => model.comparedColumns.map((column) => `${column}=${row[column] ?? null}`).join(" ")).sort();
  expect(compared(actual)).toEqual(compared(model.expected));
}

export async function stageRecords(context: MergeContext, texts: string[]) {
  const decoder = createDecoder(context.settings);
  const { failure } = await runIntake(context, {
    name: "test",
    async *read() {
      yield texts.map((text, index) => decoder.decode(text, `test:${index + 1}`));
    },
    take() {},
    progress: () => undefined,
  });
  expect(failure).toBeUndefined();
}

/** DDL may overtake records and be overtaken, but keeps its own order, as it does in a topic of its own. */
function arrivalOrder({ records }: SourceModel, delivery: Delivery): string[] {
  let lastDdl = 0;
  const timed = records.flatMap(({ text, isDdl }, index) => {
    const { delay, repeatedAfter } = delivery.records[index % delivery.records.length];
    const at = Math.max(index + (delivery.inOrder ? 0 : delay), isDdl ? lastDdl : 0);
    if (isDdl) lastDdl = at;
    return repeatedAfter === null
      ? [{ text, at }]
      : [
          { text, at },
          { text, at: at + repeatedAfter },
        ];
  });
  return timed.sort((a, b) => a.at - b.at).map(({ text }) => text);
}
