import type { TableName } from "../../model/table-name.js";
import { CheckLog, EXAMPLE_KEYS } from "../../pipeline/commit/check-log.js";
import { completeFix } from "../../pipeline/commit/complete-fix.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import type { Judgement } from "./live-comparison.js";
import { type Limits, type Obstacle, repair, type Sides } from "./repair.js";
import type { TargetTable } from "./target-table.js";

/** What a comparison of one table has found so far. A worker stores it, to go on after a restart. */
export interface Outcome {
  startedAt: string;
  /** The DDL with an unknown result that the table had when the comparison began. */
  after?: string;
  repaired: number;
  /** How many rows differ and were not repaired, with a few of their keys and the first reason. */
  left: number;
  keys: string[];
  obstacle?: Obstacle;
}

export function newOutcome({ done }: TargetTable): Outcome {
  const after = done?.state.schema.unknownResult?.ddl;
  return { startedAt: new Date().toISOString(), after, repaired: 0, left: 0, keys: [] };
}

/** Adds a judgement's findings to the outcome, once it has repaired them within `limits`. Undefined repairs nothing. */
export async function settleFindings(
  comparison: Sides,
  judgement: Judgement,
  outcome: Outcome,
  limits: Limits | undefined,
): Promise<void> {
  if (judgement.findings.length === 0) return;
  const { context, target } = comparison;
  const { count, left } = limits
    ? await repair(comparison, judgement, limits)
    : { count: 0, left: judgement.findings.map((finding) => [finding, undefined] as const) };
  outcome.repaired += count;
  outcome.left += left.length;
  outcome.obstacle ??= left[0]?.[1];
  const keys = left.slice(0, EXAMPLE_KEYS).map(([{ key }]) => comparison.columns.describeKey(key));
  outcome.keys = [...outcome.keys, ...keys].slice(0, EXAMPLE_KEYS);

  const fix = await fixFor(context, target.name, outcome);
  const rows = outcome.left === 1 ? "1 row" : `${outcome.left} rows`;
  const why = outcome.obstacle ? `. It was not repaired, as ${outcome.obstacle.cause}` : "";
  const message = `${target.name} differs from its source in at least ${rows}${why}`;
  await new CheckLog(context.stage.store, target.name).update((record) => ({
    ...record,
    repairedRows: (record.repairedRows ?? 0) + count,
    drift:
      left.length > 0
        ? { at: new Date().toISOString(), foundBy: "database", message, keys: outcome.keys, fix }
        : record.drift,
  }));
}

export function fixFor(context: MergeContext, table: TableName, { obstacle }: Outcome): Promise<string> {
  return completeFix(context, table, obstacle?.fix ?? `Run \`stagemerge verify ${table} --repair\`.`);
}

/** Records that a comparison has been through the whole table. */
export async function recordOutcome({ stage }: MergeContext, table: TableName, outcome: Outcome): Promise<void> {
  const { startedAt, after, left } = outcome;
  if (left > 0) return;
  await new CheckLog(stage.store, table).update((record) => {
    if ((record.equalAt ?? "") > startedAt) return record;
    // What was found since may concern rows that this comparison had passed.
    const drift = record.drift && record.drift.at > startedAt ? record.drift : undefined;
    return { ...record, equalAt: startedAt, drift, comparedAfter: after };
  });
  if ((await stage.newest()).heads[table]?.risks?.swap)
    await stage.amend((heads) => void delete heads[table]?.risks?.swap);
}
