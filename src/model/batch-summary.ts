import type { FollowingRows } from "./change.js";
import { type BatchSummary, noCounts } from "./manifest.js";
import { compareRanks, spanning } from "./rank.js";
import { estimatedBytes, estimatedBytesOf, type StagedChange, transactionOf } from "./staged-change.js";

/** Makes the summary of a batch file from its changes, as they come. */
export class Summarizer {
  private readonly summary: BatchSummary;
  private highest: StagedChange;

  /** `first` must be added too. */
  constructor(private readonly first: StagedChange) {
    this.highest = first;
    this.summary = { counts: noCounts(), weight: 0, ranks: spanning(undefined, first.rank), isLoad: true };
  }

  add(change: StagedChange, following?: FollowingRows): void {
    const { summary } = this;
    const { operation, rank, position, time } = change;
    summary.counts[operation] += 1 + (following?.images.length ?? 0);
    summary.weight += estimatedBytes(change) + (following ? estimatedBytesOf(following) : 0);
    spanning(summary.ranks, rank);
    if (rank === summary.ranks.high) this.highest = change;
    if (operation === "truncate" && compareRanks(rank, summary.lastTruncate ?? rank) >= 0) summary.lastTruncate = rank;
    if (change.unranked && position !== undefined) summary.positions = spanning(summary.positions, position);
    if (summary.isLoad && !(isLoadedRow(change) && change.shape === this.first.shape)) summary.isLoad = undefined;
    if (time === undefined) return;
    summary.times ??= { first: time, last: time };
    summary.times.first = Math.min(summary.times.first, time);
    summary.times.last = Math.max(summary.times.last, time);
  }

  result(): BatchSummary {
    return { ...this.summary, lastXid: transactionOf(this.highest), lastPosition: this.highest.position };
  }
}

/** There must be at least one change. */
export function summarize(changes: StagedChange[]): BatchSummary {
  const summarizer = new Summarizer(changes[0] as StagedChange);
  for (const change of changes) summarizer.add(change);
  return summarizer.result();
}

function isLoadedRow({ operation, snapshot, position, time, before }: StagedChange): boolean {
  return operation === "insert" && snapshot && position === undefined && time === undefined && !before;
}
