import type { Commit, Fence, MergeRequest } from "../../model/engine.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import { addCounts } from "../../model/manifest.js";
import { copiesOfTable } from "../../settings/copies/copied-tables.js";
import type { MergeContext } from "./merge-context.js";
import { type Done, type Merge, NOTHING_MERGED, type Plan } from "./plan.js";
import { checkTable, fenceFor } from "./table-check.js";
import type { TableLog } from "./table-log.js";

type Outcome = Pick<Commit, "tableId" | "version"> & Partial<Commit>;

/**
 * Carries out a plan that is in the stage, and records its end. A crash anywhere here is safe: whoever comes next runs
 * the plan again, and the fence makes its commit happen once. A plan that the engine refuses is abandoned, so that it
 * cannot block the one that the user's fix will lead to.
 */
export async function runPlan(
  context: MergeContext,
  log: TableLog,
  plan: Plan,
  last: Done | undefined,
  resumed: boolean,
): Promise<Done> {
  const fence = fenceFor(await context.binding.stageId(), plan.state, plan.number);
  let outcome: Outcome | undefined;
  try {
    if (resumed) await checkStillValid(context, log, plan, last);
    outcome = await execute(context, log, plan, fence);
  } catch (error) {
    if (!isKind(error, "engine", "damaged", "conflict")) throw error;
    const finished = await log.done.get(plan.number);
    if (finished) return finished;
    outcome = await findOutcome(context, log, plan, fence);
    if (!outcome) {
      await finish(context, log, plan, abandonment(plan, last));
      throw error;
    }
  }
  return finish(context, log, plan, completion(plan, outcome, fence, last));
}

/** The request that a merge plan makes of the engine. */
export function mergeRequest({ table }: TableLog, merge: Merge, fence: Fence): MergeRequest {
  const { folder, files, columns, rowCount, areDataFiles, keys, partialColumns, others } = merge;
  return {
    table,
    fence,
    files: { folder, paths: files.map(({ path }) => path), columns, rowCount, areDataFiles },
    keys,
    partialColumns,
    others,
  };
}

/** Checks that a plan still fits the table, since anything may have happened after a crashed worker wrote it. */
async function checkStillValid(
  context: MergeContext,
  log: TableLog,
  { action, found }: Plan,
  last: Done | undefined,
): Promise<void> {
  const { engine, stage } = context;
  if (found) {
    const table = await engine.describe(log.table);
    // An `adopt` describes one version of the table. Any other plan builds on the one before it.
    const isAsFound =
      table?.id === found.tableId &&
      (action.kind === "adopt"
        ? table.version === found.version
        : (await checkTable(context, log, last, table)).kind === "agrees");
    if (!isAsFound)
      throw new StagemergeError("conflict", "the table was dropped, replaced or restored while a plan was under way");
  }
  if (action.kind === "create") {
    const table = await engine.describe(log.table);
    if (table && (table.fence || !(await engine.isEmpty(log.table))))
      throw new StagemergeError("conflict", "the table was filled while the plan to create it was under way");
  }
  if (action.kind !== "merge") return;
  if (action.format !== engine.formatOf(log.table))
    throw new StagemergeError("conflict", "`stage.format` changed while a plan was under way");
  for (const file of action.files) await stage.readFile(file);
}

async function execute(
  { engine, stage }: MergeContext,
  log: TableLog,
  { number, action, found }: Plan,
  fence: Fence,
): Promise<Outcome> {
  const { table } = log;
  if (action.kind === "land") {
    // The file comes last: a plan that is abandoned must have landed nothing.
    if (action.external) {
      // An engine may refuse a location that is not there yet. Readers skip names that start with _.
      await stage.store.putIfAbsent(`${action.external.folder}/_landing`, Buffer.from(table));
      await engine.defineExternal(table, action.external);
    }
    for (const file of action.files) await stage.store.putIfAbsent(action.path, await stage.readFile(file));
    return { tableId: "external", version: number };
  }
  if (action.kind === "rewrite") return engine.rewrite(table, action.columns, fence, action.partitionBy);
  if (action.kind === "drop-lost-files") return engine.dropLostFiles(table, fence);
  if (action.kind === "merge" && action.files.length > 0) return engine.merge(mergeRequest(log, action, fence));
  if (action.kind === "merge" || action.kind === "adopt") return found as Outcome;

  if (action.kind === "create") await engine.create(table, action.columns, action.layout);
  else await engine.addColumns(table, action.columns, action.change);
  const info = await engine.describe(table);
  if (!info) throw new StagemergeError("engine", "the engine reported no error, yet the table is not there");
  return { tableId: info.id, version: info.version };
}

async function findOutcome(
  { engine, stage }: MergeContext,
  { table }: TableLog,
  { number, action }: Plan,
  fence: Fence,
): Promise<Outcome | undefined> {
  if (action.kind !== "land") return commitsUnderFence(action) ? engine.committed(table, fence) : undefined;
  return (await stage.store.get(action.path)) && { tableId: "external", version: number };
}

function commitsUnderFence(action: Plan["action"]): boolean {
  return action.kind === "merge" ? action.files.length > 0 : ["rewrite", "drop-lost-files"].includes(action.kind);
}

function completion(
  { number, action, found, state, batches, rewind, counts, isRemerge, notice }: Plan,
  outcome: Outcome,
  fence: Fence,
  last: Done | undefined,
): Done {
  const unexpected =
    action.kind === "merge" && batches.length > 0 ? (outcome.inserted ?? 0) - action.expectedInserts : 0;
  const allCounts = addCounts(counts, { missing: Math.max(unexpected, 0) });
  // If the table was replaced under this merge, keeping the old id makes the next plan notice.
  const tableId = action.kind === "merge" ? (found?.tableId ?? outcome.tableId) : outcome.tableId;
  // A merge is planned before the plan that reshapes the table for it has run.
  const inherited = action.kind === "merge" ? last?.state.committed : state.committed;
  const committed = commitsUnderFence(action) ? { fence, version: outcome.version } : inherited;
  return {
    number,
    at: new Date().toISOString(),
    kind: action.kind,
    table: { tableId, version: outcome.version },
    state: { ...state, committed, totals: addCounts(state.totals, allCounts) },
    batches,
    rewind,
    counts: allCounts,
    isRemerge,
    notice,
  };
}

function abandonment({ number, state }: Plan, last: Done | undefined): Done {
  const at = new Date().toISOString();
  return { number, at, kind: "abandoned", table: last?.table, state: last?.state ?? state, ...NOTHING_MERGED };
}

/**
 * Writes the done record and removes the plan's files, unless a copy is still to read them. Of two workers that ran one
 * plan, the first record stands.
 */
async function finish({ stage, settings }: MergeContext, log: TableLog, { action }: Plan, done: Done): Promise<Done> {
  const recorded = (await log.done.put(done.number, done)) ? done : await log.done.get(done.number);
  const isForCopies = recorded?.kind === "merge" && copiesOfTable(settings, log.table).length > 0;
  if ("files" in action && !isForCopies) for (const { path } of action.files) await stage.store.delete(path);
  return recorded ?? done;
}
