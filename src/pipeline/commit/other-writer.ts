import type { OtherWrite } from "../../model/engine.js";
import type { MergeContext } from "./context.js";
import type { TableState } from "./plan.js";
import type { PlanRequest } from "./planner.js";

/**
 * The last change that somebody else made to the table's rows, such as a Replicat that still runs. People also mend
 * rows on purpose, so it is said and stays in `status`, until a re-merge, but it does not hold the table.
 */
export function noteOtherWriter(
  { listen }: MergeContext,
  { log, last, remerge }: PlanRequest,
  write: OtherWrite | undefined,
): TableState["otherWriter"] {
  if (remerge || !last) return undefined;
  if (!write) return last.state.otherWriter;
  const message =
    `Another writer changed ${log.table} (${write.operation}, version ${write.version}), so it may differ from the source. ` +
    "Stop that writer; `stagemerge verify` finds the differences, and `stagemerge remerge` mends what the kept batches hold.";
  listen({ type: "notice", message });
  return write;
}
