import { isKind, StagemergeError } from "../src/model/errors.js";
import type { TableName } from "../src/model/table-name.js";
import type { MergeContext } from "../src/pipeline/commit/merge-context.js";
import type { Remerge } from "../src/pipeline/commit/remerge-scope.js";
import { TableMerger } from "../src/pipeline/commit/table-merger.js";
import { mergeJob } from "./merge.js";

/** Folds a table's kept batches again, and then merges those that wait. It is safe beside running workers. */
export async function remergeJob(context: MergeContext, table: TableName, remerge: Remerge): Promise<void> {
  const merger = new TableMerger(context, table);
  await withoutHold(table, () => context.withRetry(() => merger.remerge(remerge)));
  const held = await mergeJob(context, table);
  if (held) throw held;
}

/** Turns a hold into a refusal, since a re-merge that cannot be done leaves its table as it was. */
export async function withoutHold<Result>(table: TableName, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    if (!isKind(cause, "held")) throw cause;
    throw new StagemergeError("config", `Cannot re-merge ${table}: ${cause.message}`, { fix: cause.fix, cause });
  }
}
