import fc from "fast-check";
import { expect, test } from "vitest";
import { mergeJob } from "../../../jobs/merge.js";
import { witnessJob } from "../../../jobs/witness.js";
import { CheckLog } from "../../../src/pipeline/commit/check-log.js";
import type { MergeContext } from "../../../src/pipeline/commit/merge-context.js";
import { TableLog } from "../../../src/pipeline/commit/table-log.js";
import { deliverAndCompare, deliveries, settingsFor, stageRecords } from "../../exactness/delivery.js";
import { inMemory } from "../../exactness/in-memory.js";
import { histories, SourceModel } from "../../exactness/source-model.js";
import { TABLE } from "../../pipeline/records.js";
import { search } from "../../support/size.js";

const LONG = { timeout: 1_800_000 };

const checksOf = ({ stage }: MergeContext) => new CheckLog(stage.store, TABLE);

/** Checks one plan with no limit of time, and returns the drift. */
async function witness(context: MergeContext, plan: number) {
  await witnessJob(context, TABLE, { plans: [plan], earned: 1e9, grace: 0 });
  return (await checksOf(context).read()).drift;
}

/** An empty table equals its source, which lets the witness expect a row for every update. */
async function beginEqual(context: MergeContext) {
  await checksOf(context).update(() => ({ equalAt: new Date(0).toISOString() }));
}

/** Runs the witness as soon as each plan is done, before the records that are late have come. */
function witnessingEachPlan(context: MergeContext, alarms: unknown[]): void {
  const { store } = context.stage;
  const put = store.putIfAbsent;
  store.putIfAbsent = async (path, bytes) => {
    const isWritten = await put(path, bytes);
    const drift = path.includes("/done/") && (await witness(context, JSON.parse(String(bytes)).number));
    if (drift) alarms.push(drift);
    return isWritten;
  };
}

test("no drift is left once all records have come, and none is ever shown if they come in order", LONG, async () => {
  let withdrawn = 0;
  const property = fc.asyncProperty(histories, deliveries, fc.boolean(), async (history, delivery, isEqual) => {
    const context = await inMemory(settingsFor(history, delivery, TABLE));
    const alarms: unknown[] = [];
    if (isEqual) await beginEqual(context);
    witnessingEachPlan(context, alarms);
    await deliverAndCompare(context, TABLE, history, delivery);
    expect((await checksOf(context).read()).drift).toBeUndefined();
    if (delivery.inOrder) expect(alarms).toEqual([]);
    if (alarms.length > 0) withdrawn++;
  });
  await fc.assert(property, search(60, 3000));
  expect(withdrawn).toBeGreaterThan(0);
});

test("a dropped record is found by the next update of its row", LONG, async () => {
  const writes = fc.array(fc.nat(4), { minLength: 6, maxLength: 16 });
  const modes = fc.constantFrom("mirror", "soft-delete", "history");
  const formats = fc.constantFrom("numbered", "one-scn");
  const property = fc.asyncProperty(
    writes,
    modes,
    formats,
    fc.nat(),
    fc.nat(3),
    async (keys, mode, format, at, cut) => {
      const dropped = at % keys.length;
      fc.pre(keys.includes(keys[dropped], dropped + 1));
      const statements = keys.map((key) => ({ kind: "write" as const, key, carried: 15, nulls: 0 }));
      const { transactions } = new SourceModel({ format, mode, statements, joined: 0, wrongTime: null });
      const context = await inMemory({ map: [{ keys: ["ID"], mode }] });
      await beginEqual(context);
      const sent = transactions.filter((_, index) => index !== dropped + 1);
      for (let size = 1; sent.length > 0; size = cut + 1) {
        await stageRecords(context, sent.splice(0, size).flat());
        await mergeJob(context, TABLE);
        await witness(context, await new TableLog(context.stage.store, TABLE).done.newestNumber());
      }
      expect((await checksOf(context).read()).drift?.keys).toEqual([`ID=${keys[dropped]}`]);
    },
  );
  await fc.assert(property, search(20, 500));
});
