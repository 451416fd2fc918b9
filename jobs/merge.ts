import { isKind, StagemergeError } from "../src/model/errors.js";
import type { Listener } from "../src/model/events.js";
import type { TableName } from "../src/model/table-name.js";
import { completeFix } from "../src/pipeline/commit/complete-fix.js";
import type { MergeContext } from "../src/pipeline/commit/merge-context.js";
import { TableMerger } from "../src/pipeline/commit/table-merger.js";
import { Hold } from "../src/pipeline/schema/hold.js";

/**
 * Merges the batches that wait for a table now, unless `signal` aborts. Later ones may be left, as a busy stream never
 * stops staging. Returns why the table is held, if it is.
 * Throws only what concerns every table: an outage that outlasts the context's retries, or a wrong setting.
 */
export function mergeJob(
  context: MergeContext,
  table: TableName,
  signal?: AbortSignal,
): Promise<StagemergeError | undefined> {
  return holdOnError(context, table, async (merger): Promise<undefined> => {
    let lastBatch: number | undefined;
    while (!signal?.aborted && (await context.withRetry(() => merger.mergeNext()))) {
      lastBatch ??= context.stage.knownHead(table)?.batch;
      if (merger.hasMerged(lastBatch)) return;
    }
  });
}

/** Makes one plan only, so that a busy table leaves room for the others. Returns whether more may wait, or the hold. */
export function mergeOnceJob(context: MergeContext, table: TableName): Promise<boolean | StagemergeError> {
  return holdOnError(context, table, (merger) => merger.mergeNext());
}

/** A merger whose notices have their commands completed. `announced` waits until they have all been given. */
export function mergerFor(
  context: MergeContext,
  table: TableName,
): { merger: TableMerger; announced(): Promise<void> } {
  let announcing = Promise.resolve();
  const listen: Listener = (event) => {
    if (event.type !== "notice" || !event.message.includes("`stagemerge ")) return context.listen(event);
    const completed = completeFix(context, table, event.message);
    announcing = announcing.then(async () => context.listen({ type: "notice", message: await completed }));
  };
  return { merger: new TableMerger({ ...context, listen }, table), announced: () => announcing };
}

/** Runs work on one table, and turns an error that concerns that table alone into a hold. */
async function holdOnError<Result>(
  context: MergeContext,
  table: TableName,
  work: (merger: TableMerger) => Promise<Result>,
): Promise<Result | StagemergeError> {
  const { merger, announced } = mergerFor(context, table);
  try {
    return await work(merger).finally(announced);
  } catch (cause) {
    if (!isKind(cause, "held", "engine", "damaged", "conflict")) throw cause;
    const canRelease = cause instanceof Hold && cause.blocking.length > 0;
    const release = canRelease ? ` \`stagemerge release ${table}\` moves the blocking records to the discards.` : "";
    const error = new StagemergeError("held", `${table} is held: ${cause.message}`, {
      fix: await completeFix(context, table, `${cause.fix ?? "Fix the cause and run again."}${release}`),
      cause,
    });
    await merger.recordHold(error);
    context.listen({ type: "held", table, error });
    return error;
  }
}
