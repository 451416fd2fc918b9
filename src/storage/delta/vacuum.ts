import { deleteAll, listed } from "../stores/bulk.js";
import type { DeltaLog } from "./log.js";
import { commitPath, listingOf, versionIn } from "./log-listing.js";
import type { LogState } from "./log-state.js";
import { CHANGE_FOLDER, TABLE_FILE } from "./paths.js";
import { FILE_RETENTION, LOG_RETENTION, retentionOf } from "./properties.js";

/** A file that the log does not know may belong to a commit in the making. Delta's VACUUM waits as long. */
const IN_FLIGHT_MILLIS = 7 * 24 * 60 * 60 * 1000;
const CLOCK_TOLERANCE_MILLIS = 24 * 60 * 60 * 1000;

/** All that is in a table's folder. */
interface Contents {
  /** When each path was written. */
  modified: Map<string, number>;
  commits: number[];
}

/**
 * Removes the files and log entries that neither the rows of `oldestVersion` nor a version since `since`, in
 * milliseconds, need. The table's own retentions count where they are longer. Returns the time at which another call would remove more.
 */
export async function vacuum(
  log: DeltaLog,
  state: LogState,
  since: number,
  oldestVersion = state.version,
): Promise<Date | undefined> {
  const sinceBy = (property: string): number => Date.now() - (retentionOf(state.metadata, property) ?? -Infinity);
  const keepSince = Math.min(since, sinceBy(FILE_RETENTION));
  const keepLogSince = Math.min(keepSince, sinceBy(LOG_RETENTION));
  const modified = new Map((await listed(log.store.listObjects(""))).map(({ path, modified }) => [path, modified]));
  const contents = { modified, commits: listingOf([...modified.keys()]).commits };
  const standIn = await log.afterCompactions(oldestVersion);
  const oldest = standIn < state.version ? await log.at(standIn) : undefined;
  const live = new Set(
    [...state.files.values(), ...(oldest?.files.values() ?? [])].flatMap((file) => log.pathsOf(file)),
  );
  const removals = log.lastRemovals(state);
  const abandonedBefore = Math.min(keepSince, Date.now() - IN_FLIGHT_MILLIS);

  const [expired, strays] = [new Set<string>(), new Set<string>()];
  let next = await expireChangeFiles(log, contents, expired, keepSince);
  for (const [path, written] of modified) {
    if (!TABLE_FILE.test(path) || live.has(path) || expired.has(path)) continue;
    const time = removals.get(path)?.deletionTimestamp;
    if (time === undefined || isImplausible(time)) {
      if (written < abandonedBefore) strays.add(path);
    } else if (time && time < keepSince) expired.add(path);
    else if (time) next = Math.min(next, time);
  }
  await spareRecentlyRemoved(log, contents, strays, keepSince);
  await deleteAll(log.store, [...expired, ...strays]);

  const nextOfLog = await trimLog(log, contents, keepLogSince, { oldestVersion, standIn });
  const wait = Math.min(next - keepSince, nextOfLog - keepLogSince);
  return wait < Infinity ? new Date(Date.now() + wait) : undefined;
}

/** Adds the change files of the commits before `keepSince` to `expired`. Returns the time of the first later commit. */
async function expireChangeFiles(
  log: DeltaLog,
  contents: Contents,
  expired: Set<string>,
  keepSince: number,
): Promise<number> {
  const present = new Set([...contents.modified.keys()].filter((path) => path.startsWith(`${CHANGE_FOLDER}/`)));
  for (const version of contents.commits) {
    if (present.size === 0) break;
    const time = await commitTime(log, contents, version);
    if (isImplausible(time)) continue;
    if (time >= keepSince) return time;
    for (const { cdc } of (await log.readCommit(version)) ?? []) {
      if (cdc && present.delete(log.pathOf(cdc))) expired.add(log.pathOf(cdc));
    }
  }
  return Infinity;
}

/** Keeps strays that a recent commit removed, or has as change files. Other writers drop the tombstones from their log checkpoints. */
async function spareRecentlyRemoved(
  log: DeltaLog,
  { modified, commits }: Contents,
  strays: Set<string>,
  since: number,
): Promise<void> {
  for (const version of commits.toReversed()) {
    if (strays.size === 0 || (modified.get(commitPath(version)) as number) < since) return;
    for (const { remove, cdc } of (await log.readCommit(version)) ?? []) {
      const file = remove ?? cdc;
      for (const path of file ? log.pathsOf(file) : []) strays.delete(path);
    }
  }
}

/**
 * Makes the log begin with the version that was current at `keepSince`, since the statistics in earlier entries hold
 * values of rows that are gone. Returns the time of the first commit that is not yet so old.
 */
async function trimLog(
  log: DeltaLog,
  contents: Contents,
  keepSince: number,
  { oldestVersion, standIn }: { oldestVersion: number; standIn: number },
): Promise<number> {
  let firstKept = 0;
  let next = Infinity;
  for (const version of contents.commits) {
    const time = await commitTime(log, contents, version);
    if (isImplausible(time)) continue;
    if (time >= keepSince) next = time;
    if (time >= keepSince || version > standIn) break;
    firstKept = version;
  }
  // The commits of the compactions stay, as the proof that the stand-in has the oldest version's rows.
  const expired = [...contents.modified.keys()].filter((path) => {
    const version = versionIn(path);
    return version < firstKept && (version <= oldestVersion || !path.endsWith(".json"));
  });
  const first = expired.length > 0 ? await log.at(firstKept) : undefined;
  if (!first) return next;
  await log.checkpoint(first);
  // Oldest first: a writer that finds its base commit in place then knows that the next one was not trimmed.
  for (const path of expired) await log.store.delete(path);
  return next;
}

/** Whether a time is too far ahead to be believed. A wrong date must not keep a file until then. */
function isImplausible(time: number): boolean {
  return time > Date.now() + CLOCK_TOLERANCE_MILLIS;
}

/** When a commit was made, or 0 if another process has just removed it. */
async function commitTime(log: DeltaLog, { modified }: Contents, version: number): Promise<number> {
  const actions = await log.readCommit(version);
  if (!actions) return 0;
  return (
    actions.find((action) => action.commitInfo)?.commitInfo?.timestamp ?? (modified.get(commitPath(version)) as number)
  );
}
