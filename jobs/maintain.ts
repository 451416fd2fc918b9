import pLimit from "p-limit";
import { copiedThrough } from "../src/app/copies/progress.js";
import { pinnedVersion } from "../src/app/points/publish.js";
import { StagemergeError } from "../src/model/errors.js";
import { TABLES_AT_ONCE } from "../src/model/store.js";
import type { TableName } from "../src/model/table-name.js";
import { recordEmptyPlan } from "../src/pipeline/commit/empty-plan.js";
import type { MergeContext } from "../src/pipeline/commit/merge-context.js";
import { findOverwritten, isOverwritten } from "../src/pipeline/commit/overwritten.js";
import type { Done } from "../src/pipeline/commit/plan.js";
import { readClock } from "../src/pipeline/commit/retention/clock.js";
import {
  maintenanceInterval,
  removeOldBatches,
  removeOldManifests,
} from "../src/pipeline/commit/retention/retention.js";
import { tidyTable } from "../src/pipeline/commit/retention/table-upkeep.js";
import { checkTable } from "../src/pipeline/commit/table-check.js";
import { TableLog } from "../src/pipeline/commit/table-log.js";
import { TableMerger } from "../src/pipeline/commit/table-merger.js";
import { NumberedLog } from "../src/storage/stores/numbered-log.js";
import { mergeJob } from "./merge.js";

/** A table that is merged often gathers small files before the interval is over. */
export const PLANS_PER_MAINTENANCE = 100;

/** The last commits before a turn may be overwritten just after it. */
const RECHECKED_PLANS = 3;

/** When a table was last maintained, and its newest plan then. */
interface Turn {
  at: string;
  plan: number;
}

/**
 * Maintains the tables that no process has maintained lately. Each of the others costs three requests to the store. An
 * error is reported and left for the next turn, since it harms no data. Returns whether any was due.
 */
export async function maintainIfDue(context: MergeContext, tables: TableName[]): Promise<boolean> {
  const oneAtATime = pLimit(1);
  let wasDue = false;
  await pLimit(TABLES_AT_ONCE).map(tables, async (table) => {
    try {
      const turn = await claimTurn(context, table);
      wasDue ||= turn !== undefined;
      if (turn) await oneAtATime(() => maintainJob(context, table, turn));
    } catch (error) {
      if (!(error instanceof StagemergeError)) throw error;
      context.listen({ type: "notice", message: `Maintenance of ${table} is put off: ${error.message}` });
    }
  });
  return wasDue;
}

/** Applies `stage.retention` to one table, then compacts it and vacuums what no kept plan needs. Safe beside merges. */
export async function maintainJob(
  context: MergeContext,
  table: TableName,
  { isIdle = false, afterPlan = 0 } = {},
): Promise<void> {
  const { stage, engine, settings, withRetry } = context;
  await context.binding.check();
  await context.binding.claim(table);
  await stage.claimFormat();
  const log = new TableLog(stage.store, table);
  const newest = await log.done.newest();
  if (!isIdle && newest) await withRetry(() => checkHistory(context, log, newest, afterPlan));
  // Its batches are needed to build it again.
  if (isOverwritten(await log.done.newest())) return;
  const clock = newest && (await readClock(log, newest, settings.stage.retention));
  const before = new Date((clock?.at ?? Date.now()) - settings.stage.retention);
  const tableAgrees = async (last: Done): Promise<boolean> => {
    if (last.state.schema.landing) return true;
    const check = await withRetry(async () => checkTable(context, log, last, await engine.describe(table)));
    // On a busy table, `ahead` is only the next merge.
    return check.kind === "lost" ? check.hasEnded === true : check.kind !== "behind";
  };
  const options = { clock, tableAgrees, copiedThrough: await copiedThrough(context, table) };
  const needed = await removeOldBatches(stage, log, before, options);
  await removeOldManifests(stage, before);
  if (needed) await withRetry(() => tidyTable(context, log, needed, isIdle, () => pinnedVersion(context, table)));
}

/** Looks for commits that another writer has overwritten. On a quiet table, no merge would come to notice them. */
async function checkHistory(context: MergeContext, log: TableLog, last: Done, afterPlan: number): Promise<void> {
  if (!last.table || last.state.schema.landing || isOverwritten(last)) return;
  const table = await context.engine.describe(log.table);
  // An overwrite takes no version away. Other damage is left to the next merge.
  if (table?.id !== last.table.tableId || table.version < last.table.version) return;
  const version = await findOverwritten(context, log, last, afterPlan - RECHECKED_PLANS);
  if (version !== undefined) await recordEmptyPlan(context, log, { overwritten: { version, since: last.state.since } });
  else if ((await checkTable(context, log, last, table)).kind !== "behind") return;
  new TableMerger(context, log.table).checkAgain();
  await mergeJob(context, log.table);
}

/** Records a turn of maintenance if one is due. The first call for a new table only starts its clock. */
async function claimTurn(
  { stage, settings }: MergeContext,
  table: TableName,
): Promise<{ isIdle: boolean; afterPlan: number } | undefined> {
  const turns = new NumberedLog<Turn>(stage.store, `tables/${table}/maintained`);
  const [last, plan] = await Promise.all([turns.newest(), new TableLog(stage.store, table).done.newestNumber()]);
  const isDue =
    plan - (last?.plan ?? 0) >= PLANS_PER_MAINTENANCE ||
    (last !== undefined && Math.abs(Date.now() - Date.parse(last.at)) >= maintenanceInterval(settings));
  if (isDue || !last) await turns.replace({ at: new Date().toISOString(), plan: isDue ? plan : 0 });
  return isDue ? { isIdle: plan === last?.plan, afterPlan: last?.plan ?? 0 } : undefined;
}
