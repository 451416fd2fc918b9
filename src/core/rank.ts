/**
 * A change's place in its table's order: whole numbers joined by dots, compared part by part.
 * A prefix sorts first. Equal ranks are ordered by arrival.
 *
 * | Change | Rank |
 * |---|---|
 * | has a comparable position | `EPOCH.POSITION` |
 * | ordered by arrival | `FLOOR.BATCH`, where the floor is the highest rank of the first form so far |
 * | a row of an export | `0` |
 */
export type Rank = string;

export const LOWEST_RANK: Rank = "0";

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
