import { filesOf } from "../../../model/manifest.js";
import type { TableName } from "../../../model/table-name.js";
import type { Settings } from "../../../settings/settings.js";
import { NumberedLog } from "../../../storage/stores/numbered-log.js";
import { lastWhole } from "../../stage/partial-manifests.js";
import { batchFolder, type Stage } from "../../stage/stage.js";
import { archivePlans } from "../audit-log.js";
import type { Done } from "../plan.js";
import { TableLog } from "../table-log.js";
import { CLOCK_MARGIN_MS, type ClockReading, dateOf } from "./clock.js";

/** With the marks of those that an erasure has rewritten. */
const BATCH_FILE = /\/[\w.]+-[0-9a-f]{16}\.(parquet|avro)(\.[0-9a-f]{64})?$/;

export interface NeededVersions {
  /** The table version of the oldest kept plan. */
  oldestVersion: number | undefined;
  /** Undefined if a jump of the clock has made the plans' dates doubtful. */
  keepSince: Date | undefined;
  /** More is kept than the retention asks for, as for a table that is held. */
  isHeldBack: boolean;
}

interface RetentionOptions {
  clock?: ClockReading;
  tableAgrees?(newest: Done): Promise<boolean>;
  /** The folded rows of later plans stay for the table's copies, but no longer than their batches. */
  copiedThrough?: number;
}

/** How often a table is maintained: hourly, or more often where little is kept. */
export function maintenanceInterval({ stage }: Settings): number {
  return Math.min(Math.max(stage.retention / 2, 1000), 3_600_000);
}

/**
 * Removes the batches that were merged before `before`, oldest first, and their plans. The new retention boundary is
 * recorded first, so no replay relies on what is about to go, and a later call finishes after a crash.
 * Returns which of the table's versions are still needed; undefined if it has none, as a landing table.
 */
export async function removeOldBatches(
  stage: Stage,
  log: TableLog,
  before: Date,
  { clock, tableAgrees, copiedThrough = Number.POSITIVE_INFINITY }: RetentionOptions = {},
): Promise<NeededVersions | undefined> {
  const newest = await log.done.newest();
  if (!newest?.table) return undefined;
  const oldBoundary = await log.retentionBoundary();
  let boundary = oldBoundary;
  // The way out of a hold or a pause may be a re-merge, which needs all that is kept.
  const isBeingCopied = (await stage.newest()).heads[log.table]?.lineage?.heirs?.some(({ pending }) => pending);
  const isStuck = isBeingCopied || newest.state.needsRebuild || (await log.holdAfter(newest)) || (await log.isPaused());
  const limit = isStuck ? boundary : (newest.state.openKeyShift?.cut ?? newest.number);
  for (; boundary < limit; boundary++) {
    const next = await log.done.get(boundary + 1);
    if (!next || dateOf(next, clock) >= before.getTime()) break;
  }
  // A table that was restored or dropped needs these batches, and no merge may have noticed yet.
  if (boundary > oldBoundary && (await tableAgrees?.(newest)) === false) boundary = oldBoundary;
  await advance(log.retentionBoundaries, oldBoundary, boundary, { plan: boundary });

  const expired: Done[] = [];
  for (let done = await log.done.get(boundary); done; done = await log.done.get(done.number - 1)) expired.unshift(done);
  const written = await Promise.all(expired.slice(0, -1).map(({ number }) => log.done.asWritten(number)));
  const archived = written.filter((done) => done !== undefined);
  await archivePlans(stage.store, log.table, archived);
  for (const { number, batches } of expired) {
    for (const { path } of batches.flatMap(filesOf)) await stage.store.delete(path);
    // The boundary's own records stay: it is the oldest merge point, and its number must stay taken.
    if (number === boundary) continue;
    await log.plans.delete(number);
    await log.done.delete(number);
  }
  await removeUpTo(stage, log.foldedRoot, Math.min(newest.number, Math.max(copiedThrough, boundary)));
  for (const root of [log.releasedRoot, log.digestRoot])
    await removeUpTo(stage, root, expired.at(-1)?.state.through ?? 0);
  // A plan that merged nothing names the files of an earlier one.
  const oldestDisplaced = expired.at(-1)?.state.displaced?.rows?.plan ?? boundary + 1;
  if (expired.length > 0) await removeUpTo(stage, log.displacedRoot, oldestDisplaced - 1);

  const oldestKept = await log.done.get(Math.max(boundary, 1));
  // Another process has moved the boundary further, and goes on from here.
  if (!oldestKept || newest.state.schema.landing) return undefined;
  const isDoubtful = clock?.jump !== undefined && clock.jump.plan > boundary;
  // The boundary's version is current until the next plan, so what its own merge replaced is no longer needed.
  const next = await log.done.get(boundary + 1);
  const since = Math.min(next ? dateOf(next, clock) : Infinity, before.getTime());
  return {
    oldestVersion: oldestKept.table?.version,
    keepSince: isDoubtful ? undefined : new Date(since - CLOCK_MARGIN_MS),
    isHeldBack: isDoubtful || Boolean(isStuck) || since < before.getTime(),
  };
}

/** Removes the manifests from before `before` whose batches are gone, and what writers that lost their number left. */
export async function removeOldManifests(stage: Stage, before: Date): Promise<void> {
  const removed = new NumberedLog<object>(stage.store, "removed-manifests");
  const start = await removed.newestNumber();
  const oldestNeeded = lastWhole(await stage.newest());
  const removedThrough = new Map<TableName, number>();
  const newestRemovedBatch = async (table: TableName): Promise<number> => {
    const log = new TableLog(stage.store, table);
    if (!removedThrough.has(table))
      removedThrough.set(table, (await log.done.get(await log.retentionBoundary()))?.state.through ?? 0);
    return removedThrough.get(table) as number;
  };

  let through = start;
  while (through + 1 < oldestNeeded) {
    const manifest = await stage.manifests.get(through + 1);
    const at = manifest ? Date.parse(manifest.at) : 0;
    // A date in the future is wrong, and then the tables' retention boundaries alone decide.
    if (at >= before.getTime() && at <= Date.now() + CLOCK_MARGIN_MS) break;
    let isNeeded = false;
    for (const { table, batch } of manifest?.entries ?? []) isNeeded ||= batch > (await newestRemovedBatch(table));
    if (isNeeded) break;
    through++;
    for await (const path of stage.store.list(batchFolder(through)))
      if (BATCH_FILE.test(path)) await stage.store.delete(path);
    await stage.manifests.delete(through);
  }
  await advance(removed, start, through, {});
}

/** Moves a mark forward. Its value is also its record's number, so that a slow process cannot move it back. */
async function advance<Mark>(marks: NumberedLog<Mark>, from: number, to: number, mark: Mark): Promise<void> {
  if (to <= from) return;
  await marks.put(to, mark);
  if (from > 0) await marks.delete(from);
}

/** Removes the files below `folder` whose names start with a number up to `last`. */
export async function removeUpTo({ store }: Stage, folder: string, last: number): Promise<void> {
  for await (const path of store.list(folder)) {
    const number = Number(/^(\d{12})-/.exec(path.slice(folder.length + 1))?.[1]);
    if (number > last) return;
    if (number <= last) await store.delete(path);
  }
}
