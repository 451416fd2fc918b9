import type { TableInfo } from "../../model/engine.js";
import type { MergeContext } from "./merge-context.js";
import { reportOtherWriter } from "./other-writer.js";
import type { Done } from "./plan.js";
import { reshapePlan } from "./recovery-plans.js";
import { runPlan } from "./run-plan.js";
import { checkTable } from "./table-check.js";
import type { TableLog } from "./table-log.js";

/**
 * Records, in a plan of its own, the commits that maintenance or another writer has made since the plan `last`, whose
 * version may no longer be readable. Returns `last` if there are none, or if a merge is under way or must put things right.
 */
export async function recordVersion(
  context: MergeContext,
  log: TableLog,
  last: Done,
  table: TableInfo | undefined,
): Promise<Done> {
  if (!table || table.id !== last.table?.tableId || table.version === last.table.version) return last;
  const check = await checkTable(context, log, last, table);
  if (check.kind !== "agrees") return last;
  await context.binding.claim(log.table);
  const hold = await log.holdAfter(last);
  const otherWriter = reportOtherWriter(context, { log, last }, check.otherWrite);
  const plan = reshapePlan(last, table, { kind: "adopt" }, { ...last.state, otherWriter });
  if (!(await log.propose(plan))) return last;
  const done = await runPlan(context, log, plan, last, false);
  if (hold) await log.holds.replace({ ...hold, after: done.number });
  return done;
}
