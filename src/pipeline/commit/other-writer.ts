import type { OtherWrite } from "../../model/engine.js";
import type { MergeContext } from "./merge-context.js";
import type { TableState } from "./plan.js";
import type { PlanRequest } from "./planner.js";

/**
 * Reports a change to the table's rows by another writer, such as a Replicat that still runs, and returns the last one
 * for `status` to show until a re-merge. People also fix rows on purpose, so it does not hold the table.
 */
export function reportOtherWriter(
  { listen }: MergeContext,
  { log, last, remerge }: PlanRequest,
  write: OtherWrite | undefined,
): TableState["otherWriter"] {
  if (remerge || !last) return undefined;
  if (!write) return last.state.otherWriter;
  const message =
    `Another writer changed ${log.table} (${write.operation}, version ${write.version}), so it may differ from the source. ` +
    "Stop that writer; `stagemerge verify` finds the differences, and `stagemerge remerge` fixes what the kept batches hold.";
  listen({ type: "notice", message });
  return write;
}
