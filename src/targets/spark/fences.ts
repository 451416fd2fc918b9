import type { Cell } from "../../model/column.js";
import type { Commit, Fence, TableInfo } from "../../model/engine.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import { labelOf } from "../../model/fence-label.js";
import type { TableName } from "../../model/table-name.js";
import { fenceOf, type HistoryRow, historyUntil } from "./history.js";
import type { Session } from "./session.js";
import { RefusedSetting } from "./statement-error.js";
import { detailOf } from "./tables.js";

export const BY_LABEL = "the labels in the table's history";

const TXN = "spark.databricks.delta.write.txn";
const LAST_COMMIT = "spark.databricks.delta.lastCommitVersionInSession";

/**
 * Runs one writing statement under a fence. Delta skips it if the table has this fence or a later one. The history
 * does not show fences, so the commit is also labelled with it. Returns the statement's result.
 */
export function runFenced(session: Session, fence: Fence, statement: string): Promise<Record<string, Cell>[]> {
  const txn = { [`${TXN}AppId`]: fence.appId, [`${TXN}Version`]: String(fence.version) };
  const label = { "spark.databricks.delta.commitInfo.userMetadata": labelOf(fence) };
  const run = (): Promise<Record<string, Cell>[]> => session.records(statement);
  return session.ways.first(
    "fence",
    {
      "Delta's own": () => session.withSettings({ ...txn, ...label }, run),
      [BY_LABEL]: () => session.withSettings(label, run),
    },
    (error) => !(error instanceof RefusedSetting && error.setting.startsWith(TXN)),
  );
}

/** Whether a table, as it was described, cannot have reached the fence. */
export function isBefore({ version, fence: newest }: TableInfo, fence: Fence): boolean {
  return newest ? newest.appId === fence.appId && newest.version < fence.version : version === 0;
}

/**
 * The commit of a MERGE that directly followed the version last seen, without reading the history. Otherwise undefined:
 * a MERGE that changed no row may have been skipped, and a later version may be that of an automatic compaction.
 */
export async function commitOfMerge(
  session: Session,
  [counts]: Record<string, Cell>[],
  seen: TableInfo | undefined,
): Promise<Commit | undefined> {
  if (!counts || !(Number(counts.num_affected_rows) > 0) || !seen) return undefined;
  const version = await session.get(LAST_COMMIT);
  if (Number(version) !== seen.version + 1) return undefined;
  return {
    tableId: seen.id,
    version: Number(version),
    inserted: Number(counts.num_inserted_rows),
    updated: Number(counts.num_updated_rows),
    deleted: Number(counts.num_deleted_rows),
  };
}

/**
 * Runs `write`, which uses `runFenced`, and returns the fence's commit, even if an earlier attempt made it. Unless the
 * fence `isNew`, its label is looked for first, so that a repeat is safe on a cluster that ignores fences too.
 */
export async function commitOnce(
  session: Session,
  table: TableName,
  fence: Fence,
  write: () => Promise<Commit | undefined>,
  isNew = false,
): Promise<Commit> {
  let refusal: StagemergeError | undefined;
  try {
    const isRepeat = (!isNew || session.ways.otherWay("fence")) && (await hasReached(session, table, fence));
    const commit = isRepeat ? undefined : await write();
    if (commit) return commit;
  } catch (error) {
    // A repeat can be refused before Delta looks at its fence: its files are gone, or a column has been renamed.
    if (!isKind(error, "engine")) throw error;
    refusal = error;
  }
  const { entry, overtaken } = await searchHistory(session, table, fence).catch((error: unknown) => {
    throw refusal && isKind(error, "engine") ? refusal : error;
  });
  if (entry) return commitOf(session, table, entry);
  if (refusal && !overtaken) throw refusal;
  throw new StagemergeError("conflict", `${table} has already passed commit ${fence.version} of ${fence.appId}`, {
    fix: "Another worker has gone ahead, or the stage is older than the table. Run again.",
  });
}

export async function findCommit(session: Session, table: TableName, fence: Fence): Promise<Commit | undefined> {
  const { entry } = await searchHistory(session, table, fence);
  return entry && commitOf(session, table, entry);
}

/** Whether the table has this fence or a later one. */
export async function hasReached(session: Session, table: TableName, fence: Fence): Promise<boolean> {
  const { entry, overtaken } = await searchHistory(session, table, fence);
  return entry !== undefined || overtaken;
}

/** An application's fences only rise, so the search ends at the first that is not above this one. */
async function searchHistory(
  session: Session,
  table: TableName,
  fence: Fence,
): Promise<{ entry?: HistoryRow; overtaken: boolean }> {
  const versionOf = (entry: HistoryRow): number => (fenceOf(entry) as Fence).version;
  const isOurs = (entry: HistoryRow): boolean => fenceOf(entry)?.appId === fence.appId;
  const history = await historyUntil(session, table, (entry) => isOurs(entry) && versionOf(entry) <= fence.version, 1);
  const ours = history.filter(isOurs);
  return {
    entry: ours.find((entry) => versionOf(entry) === fence.version),
    overtaken: ours.some((entry) => versionOf(entry) > fence.version),
  };
}

async function commitOf(session: Session, table: TableName, entry: HistoryRow): Promise<Commit> {
  const metrics: Record<string, string> = JSON.parse(entry.operationMetrics ?? "{}");
  return {
    tableId: (await detailOf(session, table)).id,
    version: Number(entry.version),
    inserted: Number(metrics.numTargetRowsInserted ?? 0),
    updated: Number(metrics.numTargetRowsUpdated ?? 0),
    deleted: Number(metrics.numTargetRowsDeleted ?? 0),
  };
}
