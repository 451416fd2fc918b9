import type { OtherWrite } from "../../model/engine.js";
import type { MergeContext } from "./merge-context.js";
import type { TableState } from "./plan.js";
import type { PlanRequest } from "./planner.js";

/**
 * Reports a change to the table's rows by another writer, such as a Replicat that still runs, and returns the last one
 * for `status` to show until a re-merge. People also fix rows on purpose, so it does not hold the table.
 */
export function reportOtherWriter(
  { listen, settings }: MergeContext,
  { log, last, remerge }: Pick<PlanRequest, "log" | "last" | "remerge">,
  write: OtherWrite | undefined,
): TableState["otherWriter"] {
  if (remerge || !last) return undefined;
  if (!write) return last.state.otherWriter;
  const verify = settings.source.database ? ` \`stagemerge verify ${log.table}\` finds any other difference.` : "";
  const message =
    `Another writer changed ${log.table} (${write.operation}, version ${write.version}), so it may differ from the source. ` +
    `Stop that writer. \`stagemerge remerge ${log.table}\` fixes what the kept batches hold.${verify}`;
  listen({ type: "notice", message });
  return write;
}
