/**
 * A change's place in its table's order: whole numbers joined by dots, compared part by part.
 * A prefix sorts first. Equal ranks are ordered by arrival.
 *
 * A change with a position has the rank `EPOCH.ORDER.ORDINAL`, where the epoch numbers its log. Any other is placed.
 */
export type Rank = string;

export const LOWEST_RANK: Rank = "0";

/** Where a change goes that has no position to go by. Without a placement it follows all that has arrived. */
export type Placement =
  /** The rows of an export, which is older than the stream. */
  | { kind: "before-all" }
  /** Rows that were read from the database once `batch` was staged, when the highest position had the rank `floor`. */
  | { kind: "after-batch"; batch: number; floor: Rank }
  /** Just before a batch that was ordered by arrival, and whose lowest rank is `rank`. */
  | { kind: "before-batch"; rank: Rank }
  /** A record that was staged with this rank, and then set aside. */
  | { kind: "as-before"; rank: Rank };

/** Above any number that a rank has in its place. */
export const HIGHEST_PART = "9".repeat(200);

/** The rank that all changes of one position share, whatever their ordinals. */
export function positionRank({ rank, ordinal }: { rank: Rank; ordinal: string | undefined }): Rank {
  return ordinal === undefined ? rank : rank.slice(0, -ordinal.length - 1);
}

/** Names a staged change, and gives its order of arrival. */
export interface ChangeId {
  batch: number;
  index: number;
}

export interface Ordered extends ChangeId {
  rank: Rank;
}

export function compareRanks(a: Rank, b: Rank): number {
  if (a === b) return 0;
  let at = 0;
  while (a.charCodeAt(at) === b.charCodeAt(at)) at++;
  // No part has leading zeros, so of the two that differ the longer is the greater.
  return endOfPart(a, at) - endOfPart(b, at) || (a.charCodeAt(at) || 0) - (b.charCodeAt(at) || 0);
}

export function compareOrder(a: Ordered, b: Ordered): number {
  return compareRanks(a.rank, b.rank) || a.batch - b.batch || a.index - b.index;
}

export function higherRank(a: Rank | undefined, b: Rank): Rank {
  return a !== undefined && compareRanks(a, b) > 0 ? a : b;
}

export interface RankRange {
  low: Rank;
  high: Rank;
}

/** Widens `range` in place, or starts one. */
export function spanning(range: RankRange | undefined, rank: Rank): RankRange {
  if (!range) return { low: rank, high: rank };
  if (compareRanks(rank, range.high) > 0) range.high = rank;
  else if (compareRanks(rank, range.low) < 0) range.low = rank;
  return range;
}

export function overlaps(a: RankRange | undefined, b: RankRange | undefined): boolean {
  return !!a && !!b && compareRanks(a.low, b.high) <= 0 && compareRanks(b.low, a.high) <= 0;
}

function endOfPart(rank: Rank, from: number): number {
  const dot = rank.indexOf(".", from);
  return dot < 0 ? rank.length : dot;
}
