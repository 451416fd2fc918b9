import type { CopyTarget } from "../../model/copy.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import { pause } from "../../model/retry.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { type CopiedTable, copiesOfTable } from "../../settings/copies/copied-tables.js";
import { copyLabel } from "../../settings/copies/copy-settings.js";
import { matchesTarget } from "../../settings/map/table-pattern.js";
import { withCopyDatabases } from "./databases.js";
import { type CopyOutcome, TableCopy } from "./table-copy.js";

const BUSY_WAIT_MS = 200;

/** The copies of these tables, or of all that are staged. */
export async function copiesIn(
  { stage, settings }: Pick<MergeContext, "stage" | "settings">,
  tables?: TableName[],
): Promise<CopiedTable[]> {
  if (settings.copies.length === 0) return [];
  const names = tables ?? (Object.keys((await stage.newest()).heads) as TableName[]);
  return names.flatMap((table) => copiesOfTable(settings, table));
}

/** Names each pattern in the `tables` of a copy that matches no staged table, since it may be misspelled. */
export async function announceUnmatched({ stage, settings, listen }: MergeContext): Promise<void> {
  const staged = settings.copies.length > 0 ? (Object.keys((await stage.newest()).heads) as TableName[]) : [];
  if (staged.length === 0) return;
  for (const copy of settings.copies)
    for (const pattern of copy.tables.filter((one) => !staged.some((table) => matchesTarget(one, table))))
      listen({ type: "notice", message: `No table so far matches ${pattern}, in the copy to ${copyLabel(copy)}` });
}

/** Ends a command by bringing the copies up to date. Returns why some are not; an outage is reported once. */
export async function updateCopies(
  context: MergeContext,
  tables?: TableName[],
  signal?: AbortSignal,
): Promise<StagemergeError[]> {
  const copies = await copiesIn(context, tables);
  await announceUnmatched(context);
  const errors: StagemergeError[] = [];
  const unreachable = new Set<string>();
  await withCopyDatabases(context.settings, signal, (databases) =>
    Promise.all(
      copies.map((copy) =>
        databases
          .use(copy.settings, async (target) => {
            if (!unreachable.has(copy.database)) await updateCopy(context, copy, target, { signal });
          })
          .catch((error: unknown) => {
            if (!(error instanceof StagemergeError)) throw error;
            if (!isKind(error, "transient") || !unreachable.has(copy.database)) errors.push(error);
            if (error.kind === "transient") unreachable.add(copy.database);
          }),
      ),
    ),
  );
  return errors;
}

/** Brings one copy up to date, with the context's retries. It waits for another worker that is writing the copy. */
export async function updateCopy(
  context: MergeContext,
  copy: CopiedTable,
  target: CopyTarget,
  { refill = false, signal }: { refill?: boolean; signal?: AbortSignal } = {},
): Promise<CopyOutcome> {
  const tryOnce = (): Promise<CopyOutcome> => {
    const attempt = new TableCopy(context, copy, target);
    return attempt.catchUp({ refill, signal }).finally(() => {
      refill &&= !attempt.hasBegunRefill;
    });
  };
  for (; ; await pause(BUSY_WAIT_MS, signal)) {
    const outcome = await context.withRetry(tryOnce);
    if (outcome !== "busy" || signal?.aborted) return outcome;
  }
}
