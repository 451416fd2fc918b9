import { readdir, rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { DRAFT_PREFIX, ifExists } from "./disk.js";
import type { DeltaLog, Listing } from "./log.js";
import type { Snapshot } from "./snapshot.js";

/** A file that the log does not know may belong to a commit in the making. Delta's VACUUM waits as long. */
const IN_FLIGHT_MILLIS = 7 * 24 * 60 * 60 * 1000;

/** Removes the data files and log entries that no version since `keepSince`, in milliseconds, needs. */
export async function vacuum(log: DeltaLog, snapshot: Snapshot, keepSince: number): Promise<void> {
  const listing = await log.list();
  const live = new Set(Array.from(snapshot.files.values(), (file) => log.pathOf(file)));
  const removedAt = new Map(Array.from(snapshot.tombstones.values(), (t) => [log.pathOf(t), t.deletionTimestamp]));
  const abandonedBefore = Math.min(keepSince, Date.now() - IN_FLIGHT_MILLIS);

  const strays = new Set<string>();
  for (const path of await dataFilesIn(log.tableFolder)) {
    if (live.has(path)) continue;
    const time = removedAt.get(path);
    if (time === undefined && (await isOlder(path, abandonedBefore))) strays.add(path);
    else if (time && time < keepSince) await removeWithChecksum(path);
  }
  await spareRecentlyRemoved(log, listing, strays, keepSince);
  for (const path of strays) await removeWithChecksum(path);

  for (const name of listing.names.filter((name) => name.startsWith(DRAFT_PREFIX))) {
    if (await isOlder(join(log.logFolder, name), abandonedBefore)) await rm(join(log.logFolder, name), { force: true });
  }
  await trimLog(log, listing, keepSince);
}

/** Other writers drop tombstones from their checkpoints, so only the commits tell that a stray was lately in use. */
async function spareRecentlyRemoved(
  log: DeltaLog,
  listing: Listing,
  strays: Set<string>,
  since: number,
): Promise<void> {
  for (const version of listing.commits.toReversed()) {
    if (strays.size === 0 || (await isOlder(log.commitPath(version), since))) return;
    for (const { remove } of (await log.readCommit(version)) ?? []) if (remove) strays.delete(log.pathOf(remove));
  }
}

/** Keeps the newest checkpoint from before `keepSince`, and all after it. */
async function trimLog(log: DeltaLog, { names, checkpoints }: Listing, keepSince: number): Promise<void> {
  let firstKept = 0;
  for (const { version, parts } of checkpoints) {
    if (!(await isOlder(parts[0] as string, keepSince))) break;
    firstKept = version;
  }
  // Oldest first: a writer that finds its base commit in place then knows that the next one was not trimmed.
  for (const name of names) {
    if (Number.parseInt(name, 10) < firstKept) await removeWithChecksum(join(log.logFolder, name));
  }
}

async function dataFilesIn(folder: string): Promise<string[]> {
  const names = await readdir(folder);
  return names.filter((name) => /^[^._].*\.parquet$/.test(name)).map((name) => join(folder, name));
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
