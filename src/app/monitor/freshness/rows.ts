import type { Cell, Column, ColumnType } from "../../../model/column.js";
import { formatTimestamp } from "../../../model/values/time.js";
import type { TableStatus } from "../../operations/status.js";

/** The freshness table's columns. It has no hold's cause and no drift's keys, as readers may not be entitled to values. */
const TYPES = {
  table_name: "string",
  source_table: "string",
  state: "string",
  merged_up_to: "timestamp",
  merged_position: "string",
  last_merge_at: "timestamp",
  pending_changes: "bigint",
  waiting_since: "timestamp",
  checked_at: "timestamp",
  worker_until: "timestamp",
  equal_at: "timestamp",
  repaired_rows: "bigint",
  drift_found_at: "timestamp",
  drift: "string",
  drift_fix: "string",
  snapshot_as_of: "timestamp",
  snapshot_fix: "string",
} as const satisfies Record<string, ColumnType>;

export const COLUMNS: Column[] = Object.entries(TYPES).map(([name, type]) => ({ name, type }));

export type FreshnessRow = Record<keyof typeof TYPES, Cell>;

/** Times are in milliseconds since 1970. */
export function rowOf(status: TableStatus, checkedAt: number, workerUntil?: number): FreshnessRow {
  const { drift, snapshot } = status;
  return {
    table_name: status.table,
    source_table: status.source,
    state: stateOf(status),
    merged_up_to: status.mergedUpTo,
    merged_position: status.mergedPosition,
    last_merge_at: status.lastMerge && timestamp(Date.parse(status.lastMerge)),
    pending_changes: String(status.pendingChanges),
    waiting_since: status.pendingBatches > 0 ? timestamp(checkedAt - status.lagSeconds * 1000) : null,
    checked_at: timestamp(checkedAt),
    worker_until: workerUntil === undefined ? null : timestamp(workerUntil),
    equal_at: status.equalAt && timestamp(Date.parse(status.equalAt)),
    repaired_rows: String(status.repairedRows),
    drift_found_at: drift && timestamp(Date.parse(drift.at)),
    drift: drift?.message ?? null,
    drift_fix: drift && `${drift.fix} \`stagemerge status\` lists some of the keys.`,
    snapshot_as_of: snapshot?.asOf ? timestamp(Date.parse(snapshot.asOf)) : null,
    snapshot_fix: snapshot?.fix ?? null,
  };
}

export function stateOf({ state }: TableStatus): string {
  return state === "merged" ? "quiet" : state;
}

/**
 * Merges fresh rows into the stored rows. Rows of other stages stay, and so do a row that was checked later and a later
 * `worker_until`. Undefined if only `checked_at` would change.
 */
export function withRows(stored: FreshnessRow[], fresh: FreshnessRow[]): FreshnessRow[] | undefined {
  const rows = new Map(stored.map((row) => [row.table_name, row]));
  for (const row of fresh) {
    const old = rows.get(row.table_name) ?? row;
    const newer = isAfter(old.checked_at, row.checked_at) ? old : row;
    const { worker_until } = isAfter(old.worker_until, row.worker_until) ? old : row;
    rows.set(row.table_name, { ...newer, worker_until });
  }
  const all = [...rows.values()];
  return comparable(all) === comparable(stored) ? undefined : all;
}

function comparable(rows: FreshnessRow[]): string {
  return JSON.stringify(rows.map((row) => ({ ...row, checked_at: null })));
}

function isAfter(time: Cell, other: Cell): boolean {
  return (time ?? "") > (other ?? "");
}

function timestamp(millis: number): string {
  return formatTimestamp(BigInt(Math.round(millis)) * 1000n);
}
