// The snapshots that a connector takes: where their rows rank, and which rows a second one shows to be gone.

import type { LogPoint } from "../../../model/change.js";
import type { Manifest, SourceState, TakenSnapshot } from "../../../model/manifest.js";
import type { Position } from "../../../model/position.js";
import { compareRanks, higherRank, LOWEST_RANK, type Rank } from "../../../model/rank.js";
import { ownRank } from "../../../model/shards.js";
import type { PositionedChange, RoutedChange } from "../routed-change.js";
import { enterEpoch, isSameSource } from "./epochs.js";

const KEPT_SNAPSHOTS = 16;

/**
 * Some changes rank by where they were written, not by their commit: PostgreSQL's first transaction after a snapshot,
 * and Oracle's without `commit_scn`. That can be before a snapshot that they were committed after. Whichever of the two
 * arrives second is moved to the right side of the other, and the head remembers how, so that a repeat gets the same rank.
 */
export function rankAroundSnapshots(head: SourceState, change: PositionedChange, rank: Rank): Rank {
  if (!change.snapshot) return change.sourcePosition.commitOrdered ? rank : rankOfChange(head, rank, change.time);
  const taken = change.initialSnapshot ? rankOfSnapshot(head, rank, change.time) : rank;
  if (change.sourcePosition.isPause) recordPause(head, taken, change.sentAt ?? Date.now() * 1000);
  return taken;
}

/** A blocking snapshot's rows may show changes that rank above them, and were committed until they were sent. */
function recordPause(head: SourceState, rank: Rank, until: number): void {
  const { pauses = [] } = head;
  const known = pauses.find((pause) => pause.rank === rank);
  if (known && known.until >= until) return;
  head.pauses = [...pauses.filter((pause) => pause !== known), { rank, until }].slice(-KEPT_SNAPSHOTS);
}

function rankOfChange(head: SourceState, rank: Rank, time: number | undefined): Rank {
  const { snapshots, opening } = head;
  if (!snapshots && (!opening || compareRanks(rank, opening.rank) < 0)) head.opening = { rank, time };
  const missed = snapshots?.find((taken) => compareRanks(taken.floor, rank) < 0 && compareRanks(rank, taken.rank) < 0);
  return missed ? [missed.rank, ...rank.split(".").slice(2)].join(".") : rank;
}

function rankOfSnapshot(head: SourceState, sent: Rank, time: number | undefined): Rank {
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
 * Records whether a ranked snapshot row is its table's first or last. Once both have arrived, the rows that the
 * snapshot lacks are gone from the source. Returns true if that is so now, and the table may have such rows.
 */
export function completesSnapshot(head: SourceState, row: LogPoint): boolean {
  const { beginsTable, endsTable, mayBeFiltered } = row.initialSnapshot ?? {};
  const taken = (beginsTable || endsTable) && !mayBeFiltered ? snapshotAt(head, row.sourcePosition) : undefined;
  if (!taken || taken.isSettled || isWhole(taken)) return false;
  taken.hasFirst ||= beginsTable;
  taken.hasLast ||= endsTable;
  taken.isSettled = isWhole(taken) && hasOlderRows(head, row);
  return taken.isSettled;
}

/**
 * Whether a ranked row begins its table for the second time at one position, as when a connector is restarted in the
 * snapshot of a quiet database. A table's only row is marked as its last.
 */
export function restartsSnapshot(head: SourceState, { initialSnapshot, sourcePosition, sentAt }: LogPoint): boolean {
  const taken = snapshotAt(head, sourcePosition);
  const begins = initialSnapshot?.beginsTable || (initialSnapshot?.endsTable && !taken?.hasFirst);
  if (!taken || !begins || sentAt === undefined) return false;
  const earlier = taken.firstSentAt ?? sentAt;
  taken.firstSentAt = Math.max(earlier, sentAt);
  return sentAt > earlier && !initialSnapshot.mayBeFiltered;
}

/** Makes the truncate that ranks just before a snapshot's rows, and so removes all others. `row` is one of those rows. */
export function sweepBefore(row: RoutedChange): RoutedChange {
  const cleared = { before: undefined, after: undefined, shape: undefined, ordinal: undefined, proviso: undefined };
  return {
    ...row,
    ...cleared,
    operation: "truncate",
    rank: justBefore(ownRank(row.rank)),
    unique: true,
    isSweep: true,
  };
}

/** Records that the table may have rows which a snapshot lacks. The snapshot takes its place in the table's log as a row would. */
export function recordMissedSnapshot(head: SourceState, point: LogPoint): void {
  const { order, ordinal } = point.sourcePosition;
  const epoch = head.epochs.length + (head.epochs.at(-1)?.closed ? 1 : 0);
  const known = snapshotAt(head, point.sourcePosition);
  if (!known) enterEpoch(head.epochs, epoch, point);
  const rank = known?.rank ?? rankOfSnapshot(head, `${epoch}.${order}`, point.time);
  head.floor = higherRank(head.floor, rank);
  const { sourcePosition: position, time } = point;
  head.missedSnapshot = { position, time, rank: ordinal === undefined ? justBefore(rank) : rank };
}

/** Records that the table no longer has rows that the missed snapshot lacks, or that they are to stay. */
export function settleMissedSnapshot(head: SourceState): void {
  const taken = head.missedSnapshot && snapshotAt(head, head.missedSnapshot.position);
  if (taken) taken.isSettled = true;
  head.missedSnapshot = undefined;
}

/**
 * Whether a table may have rows that are gone, now that a snapshot has ended with `last`. A table that was empty sends
 * nothing, and one of a single row has only one of the two marks.
 */
export function hasMissedSnapshot(head: SourceState, last: LogPoint): boolean {
  return isOfTablesConnector(head, last) && isUnsettled(head, last) && hasOlderRows(head, last);
}

export function isUnsettled(head: SourceState, point: LogPoint): boolean {
  return snapshotAt(head, point.sourcePosition)?.isSettled !== true;
}

/** Keeps the latest end for each connector. */
export function withSnapshotEnd(ends: LogPoint[], end: LogPoint): LogPoint[] {
  const known = ends.find((other) => other.sourcePosition.log.connector === end.sourcePosition.log.connector);
  const isLatest = !known || (end.sentAt ?? end.time ?? 0) >= (known.sentAt ?? known.time ?? 0);
  return isLatest ? [...ends.filter((other) => other !== known), end] : ends;
}

export function lastSnapshotEnd(head: SourceState, ends: Manifest["snapshotEnds"] = []): LogPoint | undefined {
  return ends.findLast((end) => isOfTablesConnector(head, end));
}

/** After `stagemerge epoch`, another connector may have taken the place of the table's own. */
function isOfTablesConnector({ epochs }: SourceState, { sourcePosition: { log } }: LogPoint): boolean {
  const epoch = epochs.at(-1);
  return epoch?.kind === log.kind && (epoch.closed || isSameSource(epoch, log));
}

/** Records a ranked row as the table's oldest, if it is. Returns whether it is. */
export function recordOldestRow(head: SourceState, row: PositionedChange): boolean {
  const { sentAt, after, initialSnapshot } = row;
  const { order } = row.sourcePosition;
  const { firstRow } = head;
  if (after === undefined || order === firstRow?.order) return false;
  const isOlder =
    !firstRow ||
    (sentAt !== undefined && firstRow.sentAt !== undefined
      ? sentAt < firstRow.sentAt
      : initialSnapshot !== undefined && head.epochs.length === 1 && compareRanks(order, firstRow.order) < 0);
  if (isOlder) head.firstRow = { order, sentAt };
  return isOlder;
}

/** Whether a snapshot was asked for in mid-stream. It then has the position of a change that has been sent. */
export function isMidStream(head: SourceState, row: LogPoint, rank: Rank): boolean {
  if (!row.initialSnapshot?.mayBeFiltered || snapshotAt(head, row.sourcePosition)) return false;
  return compareRanks(rank, `${head.epochs.length}.${head.epochs.at(-1)?.high ?? 0}`) < 0;
}

function snapshotAt({ snapshots }: SourceState, { order }: Pick<Position, "order">): TakenSnapshot | undefined {
  return snapshots?.findLast(({ sent }) => sent.slice(sent.indexOf(".") + 1) === order);
}

function justBefore(rank: Rank): Rank {
  return rank.slice(0, rank.lastIndexOf("."));
}

function isWhole({ hasFirst, hasLast }: TakenSnapshot): boolean {
  return hasFirst === true && hasLast === true;
}

function hasOlderRows({ firstRow, epochs }: SourceState, { sourcePosition, sentAt }: LogPoint): boolean {
  if (!firstRow || firstRow.order === sourcePosition.order) return false;
  if (firstRow.sentAt !== undefined && sentAt !== undefined && firstRow.sentAt !== sentAt)
    return firstRow.sentAt < sentAt;
  return epochs.length > 1 || epochs[0]?.closed === true || compareRanks(firstRow.order, sourcePosition.order) < 0;
}
