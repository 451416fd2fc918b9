import { rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { DRAFT_PREFIX, ifExists } from "../disk.js";
import type { DeltaLog, Listing } from "./log.js";
import type { LogState } from "./log-state.js";

/** A file that the log does not know may belong to a commit in the making. Delta's VACUUM waits as long. */
const IN_FLIGHT_MILLIS = 7 * 24 * 60 * 60 * 1000;
const CLOCK_TOLERANCE_MILLIS = 24 * 60 * 60 * 1000;

/**
 * Removes the files and log entries that neither the rows of `oldestVersion` nor a version since `keepSince`, in
 * milliseconds, need. Returns the time at which another call would remove more.
 */
export async function vacuum(
  log: DeltaLog,
  state: LogState,
  keepSince: number,
  oldestVersion = state.version,
): Promise<Date | undefined> {
  const listing = await log.list();
  const standIn = await log.afterCompactions(oldestVersion);
  const oldest = standIn < state.version ? await log.at(standIn) : undefined;
  const live = new Set(
    [...state.files.values(), ...(oldest?.files.values() ?? [])].flatMap((file) => log.pathsOf(file)),
  );
  const removals = log.lastRemovals(state);
  const abandonedBefore = Math.min(keepSince, Date.now() - IN_FLIGHT_MILLIS);

  const strays = new Set<string>();
  let next = Infinity;
  for (const path of await log.filesOnDisk()) {
    if (live.has(path)) continue;
    const time = removals.get(path)?.deletionTimestamp;
    if (time === undefined || isImplausible(time)) {
      if (await isOlder(path, abandonedBefore)) strays.add(path);
    } else if (time && time < keepSince) await removeWithChecksum(path);
    else if (time) next = Math.min(next, time);
  }
  await spareRecentlyRemoved(log, listing, strays, keepSince);
  for (const path of strays) await removeWithChecksum(path);

  for (const name of listing.names.filter((name) => name.startsWith(DRAFT_PREFIX))) {
    if (await isOlder(join(log.logFolder, name), abandonedBefore)) await rm(join(log.logFolder, name), { force: true });
  }
  next = Math.min(next, await trimLog(log, listing, keepSince, { oldestVersion, standIn }));
  return next < Infinity ? new Date(Date.now() + next - keepSince) : undefined;
}

/** Keeps strays that a recent commit removed. Other writers drop the tombstones from their log checkpoints. */
async function spareRecentlyRemoved(
  log: DeltaLog,
  listing: Listing,
  strays: Set<string>,
  since: number,
): Promise<void> {
  for (const version of listing.commits.toReversed()) {
    if (strays.size === 0 || (await isOlder(log.commitPath(version), since))) return;
    for (const { remove } of (await log.readCommit(version)) ?? []) {
      for (const path of remove ? log.pathsOf(remove) : []) strays.delete(path);
    }
  }
}

/**
 * Makes the log begin with the version that was current at `keepSince`, since the statistics in earlier entries hold
 * values of rows that are gone. Returns the time of the first commit that is not yet so old.
 */
async function trimLog(
  log: DeltaLog,
  { names, commits }: Listing,
  keepSince: number,
  { oldestVersion, standIn }: { oldestVersion: number; standIn: number },
): Promise<number> {
  let firstKept = 0;
  let next = Infinity;
  for (const version of commits) {
    const time = await commitTime(log, version);
    if (isImplausible(time)) continue;
    if (time >= keepSince) next = time;
    if (time >= keepSince || version > standIn) break;
    firstKept = version;
  }
  // The commits of the compactions stay, as the proof that the stand-in has the oldest version's rows.
  const expired = names.filter((name) => {
    const version = Number.parseInt(name, 10);
    return version < firstKept && (version <= oldestVersion || !name.endsWith(".json"));
  });
  const first = expired.length > 0 ? await log.at(firstKept) : undefined;
  if (!first) return next;
  await log.checkpoint(first);
  // Oldest first: a writer that finds its base commit in place then knows that the next one was not trimmed.
  for (const name of expired) await removeWithChecksum(join(log.logFolder, name));
  return next;
}

/** Whether a time is too far ahead to be believed. A wrong date must not keep a file until then. */
function isImplausible(time: number): boolean {
  return time > Date.now() + CLOCK_TOLERANCE_MILLIS;
}

/** When a commit was made, or 0 if another process has just removed it. */
async function commitTime(log: DeltaLog, version: number): Promise<number> {
  const info = (await log.readCommit(version))?.find((action) => action.commitInfo)?.commitInfo;
  return info?.timestamp ?? (await ifExists(stat(log.commitPath(version))))?.mtimeMs ?? 0;
}

async function isOlder(path: string, time: number): Promise<boolean> {
  const file = await ifExists(stat(path));
  return file !== undefined && file.mtimeMs < time;
}

/** Spark leaves a hidden checksum beside each file that it writes to a local disk. */
async function removeWithChecksum(path: string): Promise<void> {
  await rm(path, { force: true });
  await rm(join(dirname(path), `.${basename(path)}.crc`), { force: true });
}
