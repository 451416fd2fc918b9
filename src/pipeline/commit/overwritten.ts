// A writer without create-only writes can replace a commit of ours. While that commit is the last of ours, `checkTable`
// finds the table behind the stage, and its changes are merged again. Once we have committed on top of it, the newest
// commit looks right, and only the history tells.
import type { HistoryEntry } from "../../model/engine.js";
import { Hold } from "../schema/hold.js";
import type { MergeContext } from "./merge-context.js";
import type { Done } from "./plan.js";
import type { TableLog } from "./table-log.js";

/** The oldest version since the plan `from` that was overwritten and has a commit of ours after it. */
export async function findOverwritten(
  { engine }: MergeContext,
  log: TableLog,
  last: Done,
  from: number,
): Promise<number | undefined> {
  const first = Math.max(from, last.state.since, await log.retentionBoundary());
  const fences = new Map<number, number>();
  let oldest = last.table?.version ?? 0;
  for (let done: Done | undefined = last; done && done.number >= first; done = await log.done.get(done.number - 1)) {
    const { committed } = done.state;
    if (committed) fences.set(committed.version, committed.fence.version);
    oldest = Math.min(oldest, done.table?.version ?? oldest);
  }
  const history = await engine.history(log.table, oldest);
  const isAsRecorded = ({ version, fence }: HistoryEntry): boolean => fence?.version === fences.get(version);
  const newestOwn = history.find((entry) => entry.fence && isAsRecorded(entry))?.version ?? -1;
  const stale = firstStale(history);
  return history.findLast((entry, index) => {
    // A compaction has no fence and no plan, so only the commit after it knows of it.
    const expectedAt = history[index - 1]?.previousAt ?? entry.at;
    const lacksFence = fences.has(entry.version) && !entry.fence && !entry.mayHideFence;
    return entry === stale || expectedAt !== entry.at || (lacksFence && entry.version < newestOwn);
  })?.version;
}

/** A commit whose fence does not rise. Only a cluster that ignores fences lets a statement through that was given up. */
function firstStale(history: HistoryEntry[]): HistoryEntry | undefined {
  const reached = new Map<string, number>();
  return history.findLast(({ fence, changesRows }) => {
    if (!fence || !changesRows) return false;
    const before = reached.get(fence.appId) ?? -1;
    reached.set(fence.appId, fence.version);
    return fence.version <= before;
  });
}

/** Whether the table that the stage has now is the one in which a commit was found overwritten. */
export function isOverwritten(last: Done | undefined): boolean {
  return last?.state.overwritten !== undefined && last.state.overwritten.since === last.state.since;
}

/** Holds such a table until it is dropped. It may have rows twice, which no MERGE can undo. */
export async function refuseOverwritten(
  { engine }: MergeContext,
  log: TableLog,
  last: Done | undefined,
): Promise<void> {
  if (!isOverwritten(last) || !(await engine.describe(log.table))) return;
  throw new Hold(
    `another writer has overwritten version ${last?.state.overwritten?.version}, on which later commits build, or has repeated an old commit there, so rows may be missing or doubled`,
    "Stop that writer. Then drop the table and run `stagemerge remerge`.",
  );
}
