import type { Cell, Column, ColumnType } from "../../../model/column.js";
import { formatTimestamp } from "../../../model/values/time.js";
import type { TableStatus } from "../../operations/status.js";
import { describePart, type Health, leastRecentlyHeard, tableHealth } from "../health.js";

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
  state_since: "timestamp",
  outage: "string",
  outage_since: "timestamp",
  outage_fix: "string",
  source_heard_at: "timestamp",
} as const satisfies Record<string, ColumnType>;

export const COLUMNS: Column[] = Object.entries(TYPES).map(([name, type]) => ({ name, type }));

/** `stage` is no column. It is kept only with the commit, to tell which stage has fed the table. */
export type FreshnessRow = Record<keyof typeof TYPES | "stage", Cell>;

/** `checkedAt` is when the tables were read, in milliseconds since 1970. */
export function rowsOf(health: Health, checkedAt: number, stage: string): FreshnessRow[] {
  return health.tables.map((status) => rowOf(health, status, checkedAt, stage));
}

function rowOf(health: Health, status: TableStatus, checkedAt: number, stage: string): FreshnessRow {
  const { drift, snapshot } = status;
  const { state, since } = tableHealth(health, status);
  const outages = health.services.filter(({ level }) => level === "down");
  return {
    stage,
    table_name: status.table,
    source_table: status.source,
    state,
    merged_up_to: status.mergedUpTo,
    merged_position: status.mergedPosition,
    last_merge_at: timestamp(status.lastMerge),
    pending_changes: status.isDamaged ? null : String(status.pendingChanges),
    waiting_since: timestamp(status.waitingSince),
    checked_at: timestamp(new Date(checkedAt).toISOString()),
    worker_until: timestamp(health.workerUntil),
    equal_at: timestamp(status.equalAt),
    repaired_rows: String(status.repairedRows),
    drift_found_at: timestamp(drift?.at),
    drift: drift?.message ?? null,
    drift_fix: drift && `${drift.fix} \`stagemerge status\` lists some of the keys.`,
    snapshot_as_of: timestamp(snapshot?.asOf),
    snapshot_fix: snapshot?.fix ?? null,
    state_since: timestamp(since),
    outage: outages.map(describePart).join(". ") || null,
    outage_since: timestamp(outages.flatMap((outage) => outage.since ?? []).sort()[0]),
    outage_fix: outages[0]?.fix ?? null,
    source_heard_at: timestamp(leastRecentlyHeard(health.services)),
  };
}

/**
 * Merges fresh rows into the stored rows. Rows of other stages stay, and so does a row that was checked later, unless
 * an outage has begun or ended since: the fresh row is then all that its writer knows. Undefined if only `checked_at` would change.
 */
export function withRows(stored: FreshnessRow[], fresh: FreshnessRow[]): FreshnessRow[] | undefined {
  const rows = new Map(stored.map((row) => [row.table_name, row]));
  for (const row of fresh) {
    const old = rows.get(row.table_name) ?? row;
    const newer = isAfter(old.checked_at, row.checked_at) && old.outage === row.outage ? old : row;
    // A worker of an older version leaves its promise only here.
    rows.set(row.table_name, { ...newer, worker_until: row.worker_until ?? old.worker_until });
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

function timestamp(time: string | null | undefined): Cell {
  return time ? formatTimestamp(BigInt(Date.parse(time)) * 1000n) : null;
}
