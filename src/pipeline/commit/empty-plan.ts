import { attemptId } from "../../model/digest.js";
import { isKind } from "../../model/errors.js";
import type { MergeContext } from "./merge-context.js";
import { type Done, NOTHING_MERGED, nextPlanNumber, type Plan, type TableState } from "./plan.js";
import { runPlan } from "./run-plan.js";
import type { TableLog } from "./table-log.js";

/**
 * Finishes a table's open plan, and gives the next number to a plan that leaves the table as it is. A worker that is
 * planning meanwhile loses the race for that number, and so must look at the stage again before it commits anything.
 */
export async function recordEmptyPlan(
  context: MergeContext,
  log: TableLog,
  change: Partial<TableState> = {},
): Promise<void> {
  for (;;) {
    const last = await log.done.newest();
    const number = nextPlanNumber(last);
    const open = await log.plans.get(number);
    if (open) {
      await runPlan(context, log, open, last, true).catch(async (error: unknown) => {
        if (!isKind(error, "engine", "damaged", "conflict") || !(await log.done.get(number))) throw error;
      });
      continue;
    }
    if (!last?.table) return;
    const shared = { number, state: { ...last.state, ...change }, ...NOTHING_MERGED };
    const plan: Plan = { ...shared, id: attemptId(), action: { kind: "adopt" }, found: last.table };
    const done: Done = { ...shared, at: new Date().toISOString(), kind: "adopt", table: last.table };
    const hold = await log.holdAfter(last);
    if (!(await log.propose(plan)) || !(await log.done.put(number, done))) continue;
    if (hold) await log.holds.replace({ ...hold, after: number });
    return;
  }
}
