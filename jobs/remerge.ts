import { isKind, StagemergeError } from "../src/model/errors.js";
import type { TableName } from "../src/model/table-name.js";
import { completeError, completeFix } from "../src/pipeline/commit/complete-fix.js";
import type { MergeContext } from "../src/pipeline/commit/merge-context.js";
import type { Remerge } from "../src/pipeline/commit/remerge-scope.js";
import { mergeJob, mergerFor } from "./merge.js";

/** Folds a table's kept batches again, and then merges those that wait. It is safe beside running workers. */
export async function remergeJob(context: MergeContext, table: TableName, remerge: Remerge): Promise<void> {
  const { merger, announced } = mergerFor(context, table);
  await withoutHold(context, table, () => context.withRetry(() => merger.remerge(remerge))).finally(announced);
  const held = await mergeJob(context, table);
  if (held) throw held;
}

/** Turns a hold into a refusal, since a re-merge that cannot be done leaves its table as it was. */
export async function withoutHold<Result>(
  context: MergeContext,
  table: TableName,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    if (isKind(cause, "engine", "damaged")) throw await completeError(context, table, cause);
    if (!isKind(cause, "held")) throw cause;
    const fix = cause.fix && (await completeFix(context, table, cause.fix));
    throw new StagemergeError("config", `Cannot re-merge ${table}: ${cause.message}`, { fix, cause });
  }
}
