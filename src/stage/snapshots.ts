// The snapshots that a connector takes: where their rows rank, and which rows a second one shows to be gone.
import type { Position } from "../core/position.js";
import { compareRanks, LOWEST_RANK, type Rank } from "../core/rank.js";
import type { Arrival, LogPoint } from "./arrival.js";
import type { TableHead, TakenSnapshot } from "./manifest.js";

const KEPT_SNAPSHOTS = 16;

/**
 * Some changes rank by where they were written, not by their commit: PostgreSQL's first transaction after a snapshot,
 * and Oracle's without `commit_scn`. That can be before a snapshot that they were committed after. Whichever of the two
 * arrives second is moved to the right side of the other, and the head remembers how, so that a repeat gets the same rank.
 */
export function rankAroundSnapshots(head: TableHead, arrival: LogPoint, rank: Rank): Rank {
  if (arrival.initialSnapshot) return rankOfSnapshot(head, rank, arrival.time);
  return arrival.sourcePosition.commitOrdered || arrival.snapshot ? rank : rankOfChange(head, rank, arrival.time);
}

function rankOfChange(head: TableHead, rank: Rank, time: number | undefined): Rank {
  const { snapshots, opening } = head;
  if (!snapshots && (!opening || compareRanks(rank, opening.rank) < 0)) head.opening = { rank, time };
  const missed = snapshots?.find((taken) => compareRanks(taken.floor, rank) < 0 && compareRanks(rank, taken.rank) < 0);
  return missed ? [missed.rank, ...rank.split(".").slice(2)].join(".") : rank;
}

function rankOfSnapshot(head: TableHead, sent: Rank, time: number | undefined): Rank {
  const { snapshots = [], opening } = head;
  const known = snapshots.find((taken) => taken.sent === sent);
  if (known) return known.rank;
  const isOvertaken = opening?.time !== undefined && time !== undefined && opening.time >= time;
  const isAbove = isOvertaken && compareRanks(opening.rank, sent) < 0;
  const rank = isAbove ? `${opening.rank.split(".", 2).join(".")}.0` : sent;
  head.snapshots = [...snapshots, { sent, rank, floor: isOvertaken ? LOWEST_RANK : head.floor }].slice(-KEPT_SNAPSHOTS);
  head.opening = undefined;
  return rank;
}

/**
 * Notes the marks on a snapshot row that has its rank. Once the table's first and last row have arrived, the rows that
 * the snapshot lacks are gone from the source. True if that is so now, and the table may have such rows.
 */
export function completesSnapshot(head: TableHead, row: LogPoint): boolean {
  const { beginsTable, endsTable, mayBeFiltered } = row.initialSnapshot ?? {};
  const taken = (beginsTable || endsTable) && !mayBeFiltered ? snapshotAt(head, row.sourcePosition) : undefined;
  if (!taken || isWhole(taken)) return false;
  taken.hasFirst ||= beginsTable;
  taken.hasLast ||= endsTable;
  return isWhole(taken) && hasOlderRows(head, row);
}

/** A truncate just before a snapshot's rows, which removes all others. `row` has the snapshot's position and rank. */
export function sweepBefore(row: Arrival): Arrival {
  const images = { before: undefined, after: undefined, shape: undefined };
  return {
    ...row,
    ...images,
    operation: "truncate",
    rank: justBefore(row.rank),
    ordinal: undefined,
    unique: true,
    isSweep: true,
  };
}

/** Notes that the table may have rows which the snapshot of `row` lacks. `row` has its rank in this table. */
export function noteMissedSnapshot(head: TableHead, row: LogPoint): void {
  head.missedSnapshot = { position: row.sourcePosition, time: row.time, rank: justBefore(row.rank) };
}

/** The table no longer has rows that the missed snapshot lacks, or they are to stay. */
export function settleMissedSnapshot(head: TableHead): void {
  const taken = head.missedSnapshot && snapshotAt(head, head.missedSnapshot.position);
  if (taken) taken.hasFirst = taken.hasLast = true;
  head.missedSnapshot = undefined;
}

/**
 * Whether a table may have rows that are gone, now that its connector's snapshot has ended with `last`. A table that
 * was empty sends nothing, and one of a single row has only one of the two marks.
 */
export function hasMissedSnapshot(head: TableHead, last: LogPoint): boolean {
  const { kind, connector } = last.sourcePosition.log;
  const epoch = head.epochs.at(-1);
  if (epoch?.kind !== kind || (epoch.connector ?? connector) !== connector) return false;
  const taken = snapshotAt(head, last.sourcePosition);
  return !(taken && isWhole(taken)) && hasOlderRows(head, last);
}

/** One that was asked for in mid-stream has the position of a change that has been sent. */
export function isMidStream(head: TableHead, row: LogPoint, rank: Rank): boolean {
  if (!row.initialSnapshot?.mayBeFiltered || snapshotAt(head, row.sourcePosition)) return false;
  return compareRanks(rank, `${head.epochs.length}.${head.epochs.at(-1)?.high ?? 0}`) < 0;
}

function snapshotAt({ snapshots }: TableHead, { order }: Pick<Position, "order">): TakenSnapshot | undefined {
  return snapshots?.findLast(({ sent }) => sent.slice(sent.indexOf(".") + 1) === order);
}

function justBefore(rank: Rank): Rank {
  return rank.slice(0, rank.lastIndexOf("."));
}

function isWhole({ hasFirst, hasLast }: TakenSnapshot): boolean {
  return hasFirst === true && hasLast === true;
}

function hasOlderRows({ firstRow, epochs }: TableHead, { sourcePosition, sentAt }: LogPoint): boolean {
  if (!firstRow || firstRow.order === sourcePosition.order) return false;
  if (firstRow.sentAt !== undefined && sentAt !== undefined && firstRow.sentAt !== sentAt)
    return firstRow.sentAt < sentAt;
  return epochs.length > 1 || epochs[0]?.closed === true || compareRanks(firstRow.order, sourcePosition.order) < 0;
}
