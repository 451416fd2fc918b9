// Reads a table's Delta history, in which each commit of ours is labelled with its fence.

import type { Cell } from "../../model/column.js";
import type { Fence, HistoryEntry } from "../../model/engine.js";
import { fenceIn } from "../../model/fence-label.js";
import type { TableName } from "../../model/table-name.js";
import { byNameOrPath } from "./by-path.js";
import type { Session } from "./session.js";
import { sql } from "./sql.js";

/** A row of DESCRIBE HISTORY. */
export type HistoryRow = Record<string, Cell>;

/** A search asks for so many times more entries each round. Each costs a read, and most searches end at the newest. */
const GROWTH = 16;
const CHANGES_ROWS = /^(WRITE|MERGE|UPDATE|DELETE|TRUNCATE|RESTORE|COPY INTO|STREAMING UPDATE|.*REPLACE TABLE.*)$/;

/** The newest commits, newest first. */
export function historyOf(session: Session, name: TableName, limit: number): Promise<HistoryRow[]> {
  return byNameOrPath(session, "history", name, (table) => session.records(sql("describe-history", { table, limit })));
}

/** Reads ever more of the history, until it includes a row for which `isFarEnough` holds, or there is no more. */
export async function historyUntil(
  session: Session,
  table: TableName,
  isFarEnough: (row: HistoryRow) => boolean,
  limit = GROWTH,
): Promise<HistoryRow[]> {
  const rows = await historyOf(session, table, limit);
  return rows.length < limit || rows.some(isFarEnough)
    ? rows
    : historyUntil(session, table, isFarEnough, limit * GROWTH);
}

export async function historySince(session: Session, table: TableName, first: number): Promise<HistoryEntry[]> {
  const rows = await historyUntil(session, table, ({ version }) => Number(version) < first);
  return rows.map(entryOf).filter(({ version }) => version >= first);
}

export async function newestCommit(
  session: Session,
  table: TableName,
  matches: (entry: HistoryEntry) => boolean,
): Promise<HistoryEntry | undefined> {
  return (await historyUntil(session, table, (row) => matches(entryOf(row)))).map(entryOf).find(matches);
}

export function fenceOf({ operation, userMetadata }: HistoryRow): Fence | undefined {
  // An automatic compaction carries the label of the commit that set it off.
  return operation === "OPTIMIZE" ? undefined : fenceIn(userMetadata ?? "");
}

function entryOf(row: HistoryRow): HistoryEntry {
  const operation = row.operation ?? "";
  const restored = operation === "RESTORE" ? /"version":"(\d+)"/.exec(row.operationParameters ?? "") : null;
  return {
    version: Number(row.version),
    operation,
    at: Date.parse(row.timestamp ?? ""),
    changesRows: CHANGES_ROWS.test(operation),
    fence: fenceOf(row),
    mayHideFence: row.engineInfo === "stagemerge" && !row.userMetadata ? true : undefined,
    restoredVersion: restored ? Number(restored[1]) : undefined,
  };
}
