import type { Fence, HistoryEntry, OtherWrite, TableInfo } from "../../model/engine.js";
import { hasEnded } from "../../model/lineage.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "./merge-context.js";
import type { Done, TableState } from "./plan.js";
import type { TableLog } from "./table-log.js";

/** How a table compares with the stage's last done record. */
export type TableCheck =
  /** The table is as recorded. `otherWrite` is the newest change to its rows by another writer since then. */
  | { kind: "agrees"; otherWrite?: OtherWrite }
  /** The stage has not merged into this table yet. */
  | { kind: "unknown" }
  /** The table has commits of this stage that the stage does not know: the stage was restored. */
  | { kind: "ahead" }
  /** The table was restored to what the plan `to` left, or `otherWrite` has taken the place of our commit after that. */
  | { kind: "behind"; to: Done; otherWrite?: OtherWrite }
  /** The table is not what any kept plan left. If it `hasEnded`, it was dropped after its source, and is not missed. */
  | { kind: "lost"; cause: string; hasEnded?: boolean };

export const TABLE_GONE = "the table is gone";
export const RESTORED = "the table was restored to an earlier version";

export function fenceFor(stageId: string, { writerId }: TableState, plan: number): Fence {
  return { appId: writerId ? `${appIdOf(stageId)}-${writerId}` : appIdOf(stageId), version: plan };
}

/**
 * Compares a table with the stage's last done record, since either may have been restored or replaced. If the table's
 * newest commit is the recorded one, the engine is asked nothing. Otherwise the fences in the table's history decide.
 */
export async function checkTable(
  context: MergeContext,
  log: TableLog,
  last: Done | undefined,
  table: TableInfo | undefined,
): Promise<TableCheck> {
  if (!table && (!last?.table || last.state.through === 0)) return { kind: "agrees" };
  if (!table) return { kind: "lost", cause: TABLE_GONE, hasEnded: await isFinished(context, log.table, last) };
  if (!last?.table) return { kind: "unknown" };
  const { committed } = last.state;
  const { tableId, version } = last.table;
  const isSameTable = table.id === tableId;
  if (isSameTable && table.version === version && isSameFence(table.fence, committed?.fence)) return { kind: "agrees" };

  const stageId = await context.binding.stageId();
  const history = await context.engine.history(log.table, committed?.version ?? version);
  const later = history.filter((entry) => entry.version > version);
  // A worker that lost track of an abandoned plan may have committed it after all.
  const known = fenceFor(stageId, last.state, last.number);
  const isUnknown = ({ fence }: HistoryEntry): boolean =>
    isOf(stageId, fence) && (fence.appId !== known.appId || fence.version > known.version);
  const isLogIncomplete = isSameTable && later.length < table.version - version;
  if (later.some(isUnknown) || isLogIncomplete) return { kind: "ahead" };

  const recorded = history.find((entry) => entry.version === committed?.version);
  const hasLastCommit =
    table.version >= version && (!recorded || recorded.mayHideFence || isSameFence(recorded.fence, committed?.fence));
  if (isSameTable && hasLastCommit && !later.some(isRestore)) return agreement(later, stageId);

  const to = await findPlanOf(context, log, last, table);
  if (to?.number === last.number) return agreement(later, stageId);
  if (to)
    return { kind: "behind", to, otherWrite: history.some(isRestore) ? undefined : otherWriteIn(history, stageId) };
  if (last.state.through === 0) return { kind: "unknown" };
  if (!isSameTable) return lost("the table was replaced by another of the same name");
  const byTime = later.some((entry) => isRestore(entry) && entry.restoredVersion === undefined);
  return lost(byTime ? "the table was restored by a time, so its log does not say to which version" : RESTORED);
}

/** Whether a target's source table is gone, and all its changes are merged. */
export async function isFinished(
  { stage }: Pick<MergeContext, "stage">,
  table: TableName,
  last: Done | undefined,
): Promise<boolean> {
  const head = (await stage.newest()).heads[table];
  return (
    head !== undefined && hasEnded(head) && (await stage.entriesAfter(table, last?.state.through ?? 0)).length === 0
  );
}

/** The newest kept plan whose result the table holds. Version numbers come again after a restore, so fences decide. */
async function findPlanOf(
  { engine, binding }: MergeContext,
  log: TableLog,
  last: Done,
  table: TableInfo,
): Promise<Done | undefined> {
  const stageId = await binding.stageId();
  let { version } = table;
  let wasRestored = false;
  let newestFenced: HistoryEntry | undefined;
  for (const entry of await engine.history(log.table, 0)) {
    if (entry.version > version) continue;
    if (isOf(stageId, entry.fence)) {
      newestFenced = entry;
      break;
    }
    if (!isRestore(entry)) continue;
    if (entry.restoredVersion === undefined) return undefined;
    [version, wasRestored] = [entry.restoredVersion, true];
  }

  const boundary = await log.retentionBoundary();
  for (let done: Done | undefined = last; done && done.number >= boundary; done = await log.done.get(done.number - 1)) {
    // A rewrite on Spark changes the id, and RESTORE does not bring the old one back.
    const isThisTable = done.table?.tableId === table.id || (wasRestored && done.number >= last.state.since);
    if (!done.table || !isThisTable || done.table.version > version) continue;
    const { committed } = done.state;
    if (!committed || isSameFence(committed.fence, newestFenced?.fence)) return done;
  }
  return undefined;
}

function agreement(later: HistoryEntry[], stageId: string): TableCheck {
  return { kind: "agrees", otherWrite: otherWriteIn(later, stageId) };
}

function otherWriteIn(entries: HistoryEntry[], stageId: string): OtherWrite | undefined {
  const write = entries.find(({ changesRows, fence }) => changesRows && !isOf(stageId, fence));
  return write && { version: write.version, operation: write.operation };
}

function lost(cause: string): TableCheck {
  return { kind: "lost", cause };
}

function appIdOf(stageId: string): string {
  return `stagemerge-${stageId}`;
}

function isOf(stageId: string, fence: Fence | undefined): fence is Fence {
  return fence?.appId.startsWith(appIdOf(stageId)) === true;
}

function isSameFence(a: Fence | undefined, b: Fence | undefined): boolean {
  return a?.appId === b?.appId && a?.version === b?.version;
}

function isRestore({ operation }: HistoryEntry): boolean {
  return operation === "RESTORE";
}
