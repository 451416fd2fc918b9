import fc from "fast-check";
import { expect, test } from "vitest";
import { mergeJob } from "../../jobs/merge.js";
import { remergeJob } from "../../jobs/remerge.js";
import { release } from "../../src/app/operations/release.js";
import { search } from "../support/size.js";
import { stageRecords } from "./delivery.js";
import { inMemory, type Memory } from "./in-memory.js";
import { histories, SourceModel } from "./source-model.js";

const TABLE = "bronze.shop.item";

const accidents = fc.record({
  kind: fc.constantFrom("table restored", "stage restored", "stage lost"),
  /** Each counts transactions. */
  backupAt: fc.nat(24),
  strikesAfter: fc.nat(24),
  resentBefore: fc.nat(6),
  perMerge: fc.integer({ min: 1, max: 6 }),
});

test("after a restore or a lost stage, with changes sent again, the table is the source's", async () => {
  const property = fc.asyncProperty(histories, accidents, async (drawn, { kind, perMerge, ...when }) => {
    // A DDL that no row follows leaves no trace in the rows, and holds the table when it is sent again.
    const isDdl = (step: { kind: string }) => ["add", "rename", "drop"].includes(step.kind);
    const statements = drawn.statements.filter((step) => kind === "table restored" || !isDdl(step));
    // Rows whose times are a year early are all that a table with a new log would show, too.
    const wrongTime = kind === "table restored" || drawn.wrongTime?.years > 0 ? drawn.wrongTime : null;
    const model = new SourceModel({ ...drawn, statements, wrongTime });
    const { transactions } = model;
    const backupAt = 1 + (when.backupAt % transactions.length);
    const strikesAt = Math.min(backupAt + when.strikesAfter, transactions.length);

    const memory: Memory = { objects: new Map(), versions: [] };
    const open = () => inMemory({ map: [{ keys: ["ID"], mode: drawn.mode }] }, memory);
    const deliver = async (from: number, to: number) => {
      const context = await open();
      for (let at = from; at < to; at += perMerge) {
        await stageRecords(context, transactions.slice(at, Math.min(at + perMerge, to)).flat());
        // A doubt may hold the table until more has come.
        await mergeJob(context, TABLE);
      }
      // Rows cannot show whether the newest key shift was whole. Here every transaction is.
      const hold = await mergeJob(context, TABLE);
      // With the stage gone, only the rows' times tell an old log from a new one. Where they lie, it must ask.
      fc.pre(!(hold && kind !== "table restored" && model.hasWrongTimes));
      if (hold) expect(hold.message).toContain("move another row");
      if (hold) expect((await release(context, TABLE)).error).toBeUndefined();
    };

    await deliver(0, backupAt);
    const backup = { objects: new Map(memory.objects), versions: [...memory.versions] };
    await deliver(backupAt, strikesAt);
    if (kind === "table restored") memory.versions = backup.versions;
    else memory.objects = kind === "stage restored" ? backup.objects : new Map();
    await deliver(
      kind === "table restored" ? strikesAt : Math.max(backupAt - 1 - when.resentBefore, 0),
      transactions.length,
    );

    const context = await open();
    const compared = (rows: Record<string, string | null>[]) =>
      rows.map((row) => model.comparedColumns.map((column) => `${column}=${row[column] ?? null}`).join(" ")).sort();
    expect(compared(memory.versions.at(-1).rows)).toEqual(compared(model.expected));
    await remergeJob(context, TABLE, {});
    expect(compared(memory.versions.at(-1).rows)).toEqual(compared(model.expected));
  });
  await fc.assert(property, search(60, 1000));
}, 600_000);
