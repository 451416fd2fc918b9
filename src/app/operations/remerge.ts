import { withoutHold } from "../../../jobs/remerge.js";
import type { BatchEntry } from "../../model/manifest.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import type { Plan } from "../../pipeline/commit/plan.js";
import type { Remerge } from "../../pipeline/commit/remerge-scope.js";
import { mergeRequest } from "../../pipeline/commit/run-plan.js";
import { TableMerger } from "../../pipeline/commit/table-merger.js";

export interface RemergePreview {
  /** The merged batches that would be folded again. */
  batches: BatchEntry[];
  /** The batches that would be merged after them, for the first time. */
  waiting: BatchEntry[];
  /** What would be done to the table: changes of shape in words, the merge in the engine's SQL. */
  steps: string[];
}

/** Folds as a re-merge would, and so meets the same errors, but changes no table. */
export async function previewRemerge(
  context: MergeContext,
  table: TableName,
  remerge: Remerge,
): Promise<RemergePreview> {
  const merger = new TableMerger(context, table);
  const { plans, replayed } = await withoutHold(context, table, () => merger.preview(remerge));
  const stepOf = ({ action }: Plan): string => {
    if (action.kind === "adopt" || action.kind === "land") return "-- take the table as it is";
    if (action.kind === "drop-lost-files") return "-- take the lost data files out of the table";
    if (action.kind !== "merge")
      return `-- ${action.kind}: ${action.columns.map(({ name, type }) => `${name} ${type}`).join(", ")}`;
    if (action.files.length === 0) return "-- no rows to merge";
    return `-- ${action.rowCount} folded rows\n${context.engine.explain(mergeRequest(merger.log, action, { appId: "", version: 0 }))}`;
  };
  const through = (await merger.log.done.newest())?.state.through ?? 0;
  return { batches: replayed, waiting: await context.stage.entriesAfter(table, through), steps: plans.map(stepOf) };
}
