import type { Cell } from "../../model/column.js";
import type { Commit, Fence, HistoryEntry, TableInfo } from "../../model/engine.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import type { Session } from "./session.js";
import { sql, tableIdentifier } from "./sql.js";
import { detailOf } from "./tables.js";

/** A row of DESCRIBE HISTORY. */
type HistoryRow = Record<string, Cell>;

/** Each entry costs a read of the log, and ours is nearly always the newest. */
const HISTORY_GROWTH = 16;

const LAST_COMMIT = "spark.databricks.delta.lastCommitVersionInSession";
const LABEL = "stagemerge txnAppId=";
const LABELLED_FENCE = new RegExp(`^${LABEL}(.+) txnVersion=(\\d+)$`);
const CHANGES_ROWS = /^(WRITE|MERGE|UPDATE|DELETE|TRUNCATE|RESTORE|COPY INTO|STREAMING UPDATE|.*REPLACE TABLE.*)$/;

/**
 * Runs one writing statement under a fence. Delta skips it if the table has this fence or a later one. The history
 * does not show fences, so the commit is also labelled with it. Answers with the result of the statement.
 */
export function runFenced(session: Session, fence: Fence, statement: string): Promise<Record<string, Cell>[]> {
  const settings = {
    "spark.databricks.delta.write.txnAppId": fence.appId,
    "spark.databricks.delta.write.txnVersion": String(fence.version),
    "spark.databricks.delta.commitInfo.userMetadata": labelOf(fence),
  };
  return session.withSettings(settings, () => session.records(statement));
}

/**
 * Spares reading the history after a MERGE that directly followed the version last seen. Undefined after any other:
 * one that changed no row may have been skipped, and a later version may be that of an automatic compaction.
 */
export async function commitOfMerge(
  session: Session,
  [counts]: Record<string, Cell>[],
  seen: TableInfo | undefined,
): Promise<Commit | undefined> {
  if (!counts || !(Number(counts.num_affected_rows) > 0) || !seen) return undefined;
  const [[, version] = []] = await session.rows(sql("get", { name: LAST_COMMIT }));
  if (Number(version) !== seen.version + 1) return undefined;
  return {
    tableId: seen.id,
    version: Number(version),
    inserted: Number(counts.num_inserted_rows),
    updated: Number(counts.num_updated_rows),
    deleted: Number(counts.num_deleted_rows),
  };
}

/** Answers with the fence's commit, whoever made it. `write` uses `runFenced`, and gives its commit if it knows it. */
export async function commitOnce(
  session: Session,
  table: TableName,
  fence: Fence,
  write: () => Promise<Commit | undefined>,
): Promise<Commit> {
  let refusal: StagemergeError | undefined;
  try {
    const commit = await write();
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

export async function historySince(session: Session, table: TableName, first: number): Promise<HistoryEntry[]> {
  for (let limit = HISTORY_GROWTH; ; limit *= HISTORY_GROWTH) {
    const rows = (await historyOf(session, table, limit)).filter(({ version }) => Number(version) >= first);
    if (rows.length < limit) return rows.map(entryOf);
  }
}

export async function newestCommit(
  session: Session,
  table: TableName,
  matches: (entry: HistoryEntry) => boolean,
): Promise<HistoryEntry | undefined> {
  for (let limit = HISTORY_GROWTH; ; limit *= HISTORY_GROWTH) {
    const entries = (await historyOf(session, table, limit)).map(entryOf);
    const found = entries.find(matches);
    if (found || entries.length < limit) return found;
  }
}

/** Newest first. */
export function historyOf(session: Session, table: TableName, limit: number): Promise<HistoryRow[]> {
  return session.records(sql("describe-history", { table: tableIdentifier(table), limit }));
}

export function fenceOf({ operation, userMetadata }: HistoryRow): Fence | undefined {
  const [, appId, version] = LABELLED_FENCE.exec(userMetadata ?? "") ?? [];
  // An automatic compaction carries the label of the commit that set it off.
  return appId === undefined || operation === "OPTIMIZE" ? undefined : { appId, version: Number(version) };
}

function entryOf(row: HistoryRow): HistoryEntry {
  const operation = row.operation ?? "";
  const restored = operation === "RESTORE" ? /"version":"(\d+)"/.exec(row.operationParameters ?? "") : null;
  return {
    version: Number(row.version),
    operation,
    at: Date.parse(row.timestamp ?? ""),
    changesRows: CHANGES_ROWS.test(operation),
    fence: fenceOf(row),
    restoredVersion: restored ? Number(restored[1]) : undefined,
  };
}

/** An application's fences only rise, so the search ends at the first that is not above this one. */
async function searchHistory(
  session: Session,
  table: TableName,
  fence: Fence,
): Promise<{ entry?: HistoryRow; overtaken: boolean }> {
  const versionOf = (entry: HistoryRow): number => (fenceOf(entry) as Fence).version;
  for (let limit = 1; ; limit *= HISTORY_GROWTH) {
    const history = await historyOf(session, table, limit);
    const ours = history.filter((entry) => fenceOf(entry)?.appId === fence.appId);
    const entry = ours.find((candidate) => versionOf(candidate) === fence.version);
    if (history.length < limit || ours.some((candidate) => versionOf(candidate) <= fence.version)) {
      return { entry, overtaken: ours.some((candidate) => versionOf(candidate) > fence.version) };
    }
  }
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

export function labelOf({ appId, version }: Fence): string {
  return `${LABEL}${appId} txnVersion=${version}`;
}
