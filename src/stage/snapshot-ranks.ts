import type { Change } from "../core/change.js";
import { compareRanks, LOWEST_RANK, type Rank } from "../core/rank.js";
import type { TableHead } from "./manifest.js";

const KEPT_SNAPSHOTS = 16;

/**
 * PostgreSQL's first transaction after a snapshot names no earlier commit, so its changes rank by where they were
 * written, which can be before the snapshot's LSN. They were committed after it. Whichever of the two arrives second is
 * moved to the right side of the other, and the head remembers how, so that a repeat gets the same rank.
 */
export function rankAroundSnapshots(
  head: TableHead,
  { position, snapshot, time }: Pick<Change, "position" | "snapshot" | "time">,
  rank: Rank,
): Rank {
  if (position?.kind !== "postgresql" || position.commitOrdered) return rank;
  if (!snapshot) return rankOfChange(head, rank, time);
  // The rows of an incremental snapshot have places of their own in the stream.
  return rank.endsWith(".0") ? rankOfSnapshot(head, rank, time) : rank;
}

function rankOfChange(head: TableHead, rank: Rank, time: number | undefined): Rank {
  const { snapshots, opening } = head;
  if (!snapshots && (!opening || compareRanks(rank, opening.rank) < 0)) head.opening = { rank, time };
  const missed = snapshots?.find((taken) => compareRanks(taken.floor, rank) < 0 && compareRanks(rank, taken.rank) < 0);
  return missed ? `${missed.rank}${rank.slice(rank.lastIndexOf("."))}` : rank;
}

function rankOfSnapshot(head: TableHead, sent: Rank, time: number | undefined): Rank {
  const { snapshots = [], opening } = head;
  const known = snapshots.find((taken) => taken.sent === sent);
  if (known) return known.rank;
  const isOvertaken = opening?.time !== undefined && time !== undefined && opening.time >= time;
  const rank = isOvertaken && compareRanks(opening.rank, sent) < 0 ? opening.rank.replace(/\d+$/, "0") : sent;
  head.snapshots = [...snapshots, { sent, rank, floor: isOvertaken ? LOWEST_RANK : head.floor }].slice(-KEPT_SNAPSHOTS);
  head.opening = undefined;
  return rank;
}
