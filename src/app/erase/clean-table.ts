// Changes a Delta table by ordinary plans, so that an erasure takes its turn among the merges of any worker.

import { bareColumn, type Cell } from "../../model/column.js";
import { attemptId } from "../../model/digest.js";
import type { TableInfo } from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import { ERASED_AT } from "../../model/layout.js";
import { finishOpenPlans } from "../../pipeline/commit/empty-plan.js";
import { KeptBatches } from "../../pipeline/commit/kept-batches.js";
import { readOldRows } from "../../pipeline/commit/old-rows.js";
import { type Done, nextPlanNumber, type Plan } from "../../pipeline/commit/plan.js";
import { reshapePlan } from "../../pipeline/commit/recovery-plans.js";
import { runPlan } from "../../pipeline/commit/run-plan.js";
import { checkTable } from "../../pipeline/commit/table-check.js";
import { type Cells, reconcile, storedColumns, type TableSchema } from "../../pipeline/schema/schema.js";
import { encodeMergeRows } from "../../storage/files/row-files.js";
import type { Subject } from "./subject.js";
import type { Findings } from "./survey.js";
import { ownColumn, rowSearch } from "./table-rows.js";

/** A table that is as its last done record says. */
export interface Standing {
  last: Done;
  info: TableInfo;
}

/** Retention leaves a file of keys alone until the table has had the plan that it is filed under. */
const PLANS_AHEAD = 1000;

/** Undefined if there is no Delta table. Throws if it is not the one that the stage knows. */
export async function standing({ context, table, log }: Subject): Promise<Standing | undefined> {
  for (;;) {
    await context.binding.claim(table);
    const last = await context.withRetry(() => finishOpenPlans(context, log));
    if (last?.state.schema.landing) return undefined;
    const info = await context.withRetry(() => context.engine.describe(table));
    if (!info) return undefined;
    const check = await context.withRetry(() => checkTable(context, log, last, info));
    if (last && check.kind === "agrees") {
      const otherWriter = check.otherWrite ?? last.state.otherWriter;
      return { last: { ...last, state: { ...last.state, otherWriter } }, info };
    }
    if ((await log.plans.newestNumber()) >= nextPlanNumber(last)) continue;
    throw new StagemergeError("config", `${table} is not as the stage has left it, so it cannot be erased from`, {
      fix: `Resume it if it is paused, run \`stagemerge load\`, and end any hold that \`stagemerge status\` shows. Then erase again.`,
    });
  }
}

/** Reads the table's erased rows, in every version of history. */
export async function erasedRows(subject: Subject, findings: Findings): Promise<Cells[]> {
  const { context, log } = subject;
  for (let now = await standing(subject); now; now = await standing(subject)) {
    const { last, info } = now;
    const { ids, keys, isErased } = rowSearch(subject, findings, last.state.through);
    const schema = schemaOf(now);
    const at = { version: info.version, schema };
    const request = {
      plan: last.number + PLANS_AHEAD,
      at,
      today: { ...schema, keys: ids },
      keys,
      withEndedVersions: true,
    };
    const rows = await context.withRetry(() => readOldRows(context, log, request));
    if (rows) return rows.map(([, cells]) => cells).filter(isErased);
  }
  return [];
}

/** Deletes rows outright, whatever the table's mode. The plan has no range of keys, which would be their values. */
export async function deleteRows(subject: Subject, names: string[], rows: Cells[]): Promise<void> {
  if (rows.length === 0) return;
  const { context, table, log, reader } = subject;
  await carryOut(subject, async (now) => {
    const schema = schemaOf(now);
    const columns = storedColumns(schema);
    const ids = [
      ...names.map((name) => reader.find(name)?.id),
      ...schema.keys,
      ownColumn(schema, "_cdc_change_id")?.id,
    ];
    const matched = columns.filter(({ id }) => ids.includes(id));
    const cellsOf = (row: Cells): Cell[] =>
      columns.map((one) => (matched.includes(one) ? (row[one.id] ?? null) : null));
    const distinct = new Map(rows.map(cellsOf).map((cells) => [JSON.stringify(cells), { deleted: true, cells }]));

    const plan = reshapePlan(now.last, now.info, { kind: "adopt" }, now.last.state);
    const [format, folder] = [context.engine.formatOf(table), log.foldedFolder(plan.number, attemptId())];
    const bytes = await encodeMergeRows(format, columns, distinct.values());
    const files = [await context.stage.writeFile(`${folder}/part-0.${format}`, bytes)];
    const keys = matched.map(({ id, name }) => ({ name, hasNull: rows.some((row) => (row[id] ?? null) === null) }));
    const rest = { rowCount: distinct.size, partialColumns: [], others: undefined, expectedInserts: 0 };
    return {
      ...plan,
      action: { kind: "merge", format, folder, files, columns: columns.map(bareColumn), keys, ...rest },
    };
  });
}

/** Takes out the columns that no merge has, as in a table that is held or that another tool filled. */
export async function dropColumns(subject: Subject, names: string[]): Promise<void> {
  await carryOut(subject, async (now) => {
    const { last, info } = now;
    const schema = schemaOf(now);
    const ids = names.map((name) => subject.reader.find(name)?.id);
    const leaving = storedColumns(schema).filter(({ id }) => ids.includes(id));
    if (leaving.length === 0) return undefined;
    const columns = info.columns
      .filter(({ name }) => !leaving.some((column) => column.name === name))
      .map((column) => ({ ...column, from: column.name }));
    const known = last.state.schema;
    const removed = [...(known.removed ?? []), ...leaving.flatMap(({ source }) => source ?? [])];
    const after = { ...known, columns: known.columns.filter(({ id }) => !ids.includes(id)), removed };
    return reshapePlan(last, info, { kind: "rewrite", columns }, { ...last.state, schema: after });
  });
}

/**
 * Writes anew the files in which rows are only marked as deleted, and makes the commit with which the table's history
 * is to begin. Its plan tells later replays that no earlier version is left, except the one without rows.
 */
export async function beginHistory(subject: Subject): Promise<Done | undefined> {
  const { context, table } = subject;
  if (!(await standing(subject))) return undefined;
  await context.withRetry(() => context.engine.maintain(table, undefined, { purge: true }));
  return carryOut(subject, async ({ last, info }) => {
    const change = { properties: { [ERASED_AT]: new Date().toISOString() } };
    const state = { ...last.state, erasedBefore: nextPlanNumber(last) };
    const plan = reshapePlan(last, info, { kind: "add-columns", columns: [], change }, state);
    return { ...plan, rewind: { to: (await planWithoutRows(subject, last)) ?? 0 } };
  });
}

/** The kept plan after which the table had no rows yet, if there is one. A replay can begin there without reading it. */
export async function planWithoutRows({ context, log }: Subject, last: Done): Promise<number | undefined> {
  const points = await (await KeptBatches.open(context.stage, log, last)).allMergePoints();
  return points.findLast(({ done }) => done.state.beganEmpty && done.state.through === 0)?.plan;
}

async function carryOut(
  subject: Subject,
  prepare: (now: Standing) => Promise<Plan | undefined>,
): Promise<Done | undefined> {
  const { context, log } = subject;
  for (;;) {
    const now = await standing(subject);
    const plan = now && (await prepare(now));
    if (!plan) return undefined;
    if (!(await log.propose(plan))) continue;
    const done = await context.withRetry(() => runPlan(context, log, plan, now.last, false));
    // Another worker has run the plan too, and has met a refusal.
    if (done.kind !== "abandoned") return done;
  }
}

function schemaOf({ last, info }: Standing): TableSchema {
  return reconcile(last.state.schema, info.columns, []);
}
