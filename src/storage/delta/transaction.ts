import type { Commit, Fence, HistoryEntry } from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import { labelOf } from "../../model/fence-label.js";
import type { TableLayout } from "../../model/layout.js";
import { deleteAll } from "../stores/bulk.js";
import type { Action, AddFile, ChangeFile, CommitInfo } from "./actions.js";
import { definitionActions, newDefinition } from "./definition.js";
import { assertReadable, assertWritable } from "./features.js";
import type { DeltaLog } from "./log.js";
import type { LogState, TableDefinition } from "./log-state.js";
import { placeOf } from "./paths.js";
import { CHECKPOINT_INTERVAL } from "./properties.js";
import type { Field } from "./schema.js";

const ENGINE_NAME = "stagemerge";
const MAX_ATTEMPTS = 5;
const USUAL_CHECKPOINT_INTERVAL = 20;

export type Counts = Pick<Commit, "inserted" | "updated" | "deleted">;

const NO_ROWS: Counts = { inserted: 0, updated: 0, deleted: 0 };

/** What one commit does. The files in `added` have been written. A file that gets a new vector is removed and added. */
export interface Edit {
  operation:
    | "MERGE"
    | "WRITE"
    | "ADD COLUMNS"
    | "SET TBLPROPERTIES"
    | "RENAME COLUMN"
    | "UPDATE"
    | "REPLACE TABLE AS SELECT"
    | "OPTIMIZE"
    | "FSCK";
  /** The parts of the table's definition that change. */
  definition?: Partial<TableDefinition>;
  added?: AddFile[];
  removed?: AddFile[];
  /** All that the change data feed shows of this commit, if there are any. */
  changeFiles?: ChangeFile[];
  counts?: Counts;
  /** Kept in the commit, for the next writer to read. */
  note?: unknown;
}

export async function readableState(log: DeltaLog): Promise<LogState> {
  const state = await log.latest();
  if (!state) {
    throw new StagemergeError("engine", `it does not exist in ${placeOf(log.store, "")}`, {
      fix: "Check the name against `stagemerge status`, and the setting `lake`. If the table was deleted, `stagemerge remerge TABLE` builds it again.",
    });
  }
  assertReadable(state);
  return state;
}

/** Makes an empty table, unless there is one. */
export async function createTable(log: DeltaLog, fields: Field[], layout: TableLayout = {}): Promise<void> {
  if (await log.latest()) return;
  const actions = definitionActions(undefined, newDefinition(fields, layout));
  await log.commit(undefined, [{ commitInfo: commitInfo("CREATE TABLE") }, ...actions]);
}

interface Terms {
  fence?: Fence;
  attempts?: number;
  /**
   * Tries the log state that was last seen before it looks for a newer one, and if that is old, fails as in a lost race.
   * A plan, which has a fence, has just looked at its table.
   */
  triesKnown?: boolean;
}

/** Commits the edit, if any, that `prepare` makes of the latest log state. After a lost race it prepares again. */
export async function transact(
  log: DeltaLog,
  prepare: (state: LogState) => Promise<Edit | undefined>,
  { fence, attempts = MAX_ATTEMPTS, triesKnown = fence !== undefined }: Terms = {},
): Promise<Commit> {
  const { known } = log;
  if (known && triesKnown && !(fence && hasReached(known, fence))) {
    const commit = await commitOn(log, known, prepare, fence).catch(async (error: unknown) => {
      if ((await log.latest()) === known) throw error;
    });
    // Only a commit proves that the state was current.
    if (commit && commit.version > known.version) return commit;
  }
  for (let attempt = 0; attempt < attempts; attempt++) {
    const state = await readableState(log);
    if (fence && hasReached(state, fence)) return firstCommit(log, state, fence);
    const commit = await commitOn(log, state, prepare, fence);
    if (commit) return commit;
  }
  throw new StagemergeError("transient", `another writer committed first, ${attempts} times in a row`);
}

/** Undefined if another writer has committed on `state` first. */
async function commitOn(
  log: DeltaLog,
  state: LogState,
  prepare: (state: LogState) => Promise<Edit | undefined>,
  fence: Fence | undefined,
): Promise<Commit | undefined> {
  assertReadable(state);
  assertWritable(state);
  const previousAt = (await log.readCommit(state.version))?.find((action) => action.commitInfo)?.commitInfo?.timestamp;
  const edit = await prepare(state);
  const commit = { tableId: state.metadata.id, version: state.version, ...(edit?.counts ?? NO_ROWS) };
  if (!edit) return commit;
  const committed = await log.commit(state, actionsOf(state, edit, fence, previousAt));
  if (!committed) return void (await discard(log, edit));
  // The commit stands even if its log checkpoint fails, and the next log checkpoint makes up for that.
  const interval = Number(committed.metadata.configuration?.[CHECKPOINT_INTERVAL]) || USUAL_CHECKPOINT_INTERVAL;
  if (committed.version % interval === 0) await log.checkpoint(committed).catch(() => {});
  return { ...commit, version: committed.version };
}

/** Removes the files that were written for an edit that will not be committed. */
export async function discard(
  log: DeltaLog,
  { added = [], removed = [], changeFiles = [] }: Partial<Edit>,
): Promise<void> {
  const written = new Set([...added, ...changeFiles].flatMap((file) => log.pathsOf(file)));
  for (const file of removed) written.delete(log.pathOf(file));
  await deleteAll(log.store, written);
}

export async function findCommit(log: DeltaLog, state: LogState, fence: Fence): Promise<Commit | undefined> {
  if (!hasReached(state, fence)) return undefined;
  const tableId = state.metadata.id;
  for (let version = state.version; ; version--) {
    const actions = await log.readCommit(version);
    if (!actions) {
      // The log was cleaned up. The log checkpoint still proves the newest fence, though not that commit's counts.
      const isNewest = state.txns.get(fence.appId)?.version === fence.version;
      return isNewest ? { tableId, version: Math.min(version + 1, state.version), ...NO_ROWS } : undefined;
    }
    const txn = actions.find((action) => action.txn?.appId === fence.appId)?.txn;
    if (txn?.version === fence.version) return { tableId, version, ...countsOf(actions) };
    if (txn && txn.version < fence.version) return undefined;
  }
}

/** Undefined if the log no longer has that commit. */
export async function readHistoryEntry(log: DeltaLog, version: number): Promise<HistoryEntry | undefined> {
  const actions = await log.readCommit(version);
  if (!actions) return undefined;
  const info = actions.find((action) => action.commitInfo)?.commitInfo;
  const txn = actions.find((action) => action.txn)?.txn;
  const restored = info?.operation === "RESTORE" ? info.operationParameters?.version : undefined;
  return {
    version,
    operation: info?.operation ?? "WRITE",
    at: info?.timestamp ?? Date.now(),
    previousAt: info?.previousAt,
    changesRows: actions.some(({ add, remove }) => (add ?? remove)?.dataChange),
    fence: txn && isOurs(info) ? { appId: txn.appId, version: txn.version } : undefined,
    restoredVersion: /^\d+$/.test(restored ?? "") ? Number(restored) : undefined,
  };
}

/** Whether stagemerge made a commit. On Spark, it labels its commits in `userMetadata`. */
function isOurs(info: CommitInfo | undefined): boolean {
  return info?.engineInfo === ENGINE_NAME || info?.userMetadata?.startsWith(`${ENGINE_NAME} `) === true;
}

function commitInfo(operation: string): CommitInfo {
  return { timestamp: Date.now(), operation, operationParameters: {}, engineInfo: ENGINE_NAME };
}

function hasReached(state: LogState, fence: Fence): boolean {
  return (state.txns.get(fence.appId)?.version ?? -Infinity) >= fence.version;
}

async function firstCommit(log: DeltaLog, state: LogState, fence: Fence): Promise<Commit> {
  const commit = await findCommit(log, state, fence);
  if (commit) return commit;
  throw new StagemergeError("conflict", `a later plan than number ${fence.version} has been committed`, {
    fix: "Another worker has gone ahead, or the stage is older than the table. Run again.",
  });
}

function actionsOf(state: LogState, edit: Edit, fence?: Fence, previousAt?: number): Action[] {
  const { operation, definition, added = [], removed = [], changeFiles = [], counts, note } = edit;
  const info = commitInfo(operation);
  // A merge that changes no row may still compact.
  const dataChange = operation !== "OPTIMIZE" && (!counts || counts.inserted + counts.updated + counts.deleted > 0);
  const operationMetrics = counts && {
    numTargetRowsInserted: String(counts.inserted),
    numTargetRowsUpdated: String(counts.updated),
    numTargetRowsDeleted: String(counts.deleted),
  };
  return [
    { commitInfo: { ...info, operationMetrics, stagemerge: note, previousAt, userMetadata: fence && labelOf(fence) } },
    ...(definition ? definitionActions(state, { ...state, ...definition }) : []),
    ...(fence ? [{ txn: { appId: fence.appId, version: fence.version, lastUpdated: info.timestamp } }] : []),
    ...removed.map(({ path, size, partitionValues, deletionVector }) => ({
      remove: {
        path,
        size,
        partitionValues,
        extendedFileMetadata: true,
        deletionVector,
        deletionTimestamp: info.timestamp,
        dataChange,
      },
    })),
    ...added.map((file) => ({ add: { ...file, dataChange } })),
    ...changeFiles.map(({ path, partitionValues, size }) => ({
      cdc: { path, partitionValues, size, dataChange: false },
    })),
  ];
}

function countsOf(actions: Action[]): Counts {
  const metrics = actions.find((action) => action.commitInfo)?.commitInfo?.operationMetrics;
  return {
    inserted: Number(metrics?.numTargetRowsInserted ?? 0),
    updated: Number(metrics?.numTargetRowsUpdated ?? 0),
    deleted: Number(metrics?.numTargetRowsDeleted ?? 0),
  };
}
