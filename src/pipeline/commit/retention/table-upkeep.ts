import { NumberedLog } from "../../../storage/stores/numbered-log.js";
import type { MergeContext } from "../merge-context.js";
import { recordVersion } from "../record-version.js";
import type { TableLog } from "../table-log.js";
import { CLOCK_MARGIN_MS } from "./clock.js";
import type { NeededVersions } from "./retention.js";

const DAY_MS = 86_400_000;

/** What the engine's last maintenance of a table left to do. Times are milliseconds since 1970. */
interface Upkeep {
  at: number;
  /** The newest plan then. */
  plan: number;
  /** When to come back if no plan follows. Undefined if nothing is left to remove. */
  dueAt?: number;
  /** The last purge of deletion vectors. */
  purged: { at: number; plan: number };
}

/**
 * Has the engine compact a table and remove what has expired. A quiet table is visited only when something expires, so
 * that its deleted rows leave the disk, yet its cluster may sleep. `pinned` gives the oldest version that a point has.
 */
export async function tidyTable(
  context: MergeContext,
  log: TableLog,
  needed: NeededVersions,
  isIdle: boolean,
  pinned: () => Promise<number | undefined> = async () => undefined,
): Promise<void> {
  const { engine, stage, settings } = context;
  const records = new NumberedLog<Upkeep>(stage.store, `tables/${log.table}/upkeep`);
  const [last, found] = await Promise.all([records.newest(), log.done.newest()]);
  const now = Date.now();
  // A record from the future was made by a wrong clock.
  const upkeep = last && last.at <= now ? last : undefined;
  const isResting = upkeep?.plan === found?.number && now < (upkeep?.dueAt ?? Infinity);
  if (!found || (isIdle && (needed.isHeldBack || isResting))) return;

  const table = await engine.describe(log.table);
  // A table that was dropped or replaced is not ours to tidy.
  if (!table || table.id !== found.table?.tableId) {
    const purged = upkeep?.purged ?? { at: 0, plan: 0 };
    return records.replace({ at: now, plan: found.number, dueAt: now + DAY_MS, purged });
  }
  // After a whole retention without a plan, the commits of maintenance will leave the table's log, and a gap after the
  // last recorded version looks like a restored stage.
  const hasExpired = isIdle && (await log.retentionBoundary()) >= found.number;
  const newest = hasExpired ? await recordVersion(context, log, found, table) : found;

  const { oldestVersion, keepSince } = await keeping(context, log, needed, await pinned(), table.version);

  // A purge writes anew every file that has a deleted row, which is too costly for each turn.
  const purgeInterval = Math.min(DAY_MS, settings.stage.retention);
  const isPurged = upkeep && (upkeep.purged.plan === found.number || now < upkeep.purged.at + purgeInterval);
  const options = { oldestVersion, knownVersion: newest.table?.version, purge: !isPurged };
  const expiry = await engine.maintain(log.table, keepSince, options);

  const { at, plan } = isPurged ? upkeep.purged : { at: now, plan: found.number };
  const purged = { at, plan: plan === found.number ? newest.number : plan };
  // What a point keeps can go only when the point has.
  const nextExpiry = keepSince === needed.keepSince ? (expiry?.getTime() ?? Infinity) : now + purgeInterval;
  const dueAt = Math.min(
    needed.isHeldBack ? now : nextExpiry,
    purged.plan === newest.number ? Infinity : at + purgeInterval,
  );
  await records.replace({ at: now, plan: newest.number, dueAt: dueAt < Infinity ? dueAt : undefined, purged });
}

/** Keeps a version readable as it is. That takes all that the commits after it have removed, even a compaction. */
async function keeping(
  { engine }: MergeContext,
  log: TableLog,
  needed: NeededVersions,
  version: number | undefined,
  newest: number,
): Promise<NeededVersions> {
  const { oldestVersion = newest, keepSince } = needed;
  if (version === undefined || version > oldestVersion || version >= newest || !keepSince) return needed;
  const replacedAt = (await engine.history(log.table, version + 1)).at(-1)?.at;
  const since = new Date((replacedAt ?? Infinity) - CLOCK_MARGIN_MS);
  return { ...needed, oldestVersion: version, keepSince: since < keepSince ? since : keepSince };
}
