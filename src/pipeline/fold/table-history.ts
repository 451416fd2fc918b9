import type { BatchEntry } from "../../model/manifest.js";
import type { Rank } from "../../model/rank.js";
import type { Key } from "../schema/keys.js";

/** The highest values among all changes up to some plan. They tell a search backwards where it can stop. */
export interface HighWaterMarks {
  rank: Rank;
  /** The transaction and the position of the change with that rank. */
  xid?: string;
  lastPosition?: string;
  /** Among changes that are ordered by arrival. */
  position?: string;
  time?: number;
}

/** A batch that a plan has merged. */
export interface MergedBatch extends BatchEntry {
  /** Runs of indexes, `[first, last]`, of the changes that were repeats. */
  repeats: [number, number][];
  /** The changes whose ordinal was out of order, by index, with the rank and the ordinal that they have instead. */
  moved?: [number, Rank, string][];
}

/** Table versions after plan `to` are out of date for these keys, or for all: they must not serve as cuts. */
export interface Rewind {
  to: number;
  keys?: Key[];
}

/** A done plan, as a point in the table's past to step back to. */
export interface MergePoint {
  plan: number;
  /** The table then held exactly the batches up to this one. */
  through: number;
  /** Undefined if nothing had been merged. */
  peaks: HighWaterMarks | undefined;
  batches: MergedBatch[];
  rewind: { to: number; keys?: ReadonlySet<Key> } | undefined;
  /** Retention has removed its batches, and all before them. */
  isRetentionBoundary: boolean;
}

/** A table's past, for the fold, which does no I/O of its own. */
export interface TableHistory<Change> {
  /** Newest first, down to the horizon or the first plan. */
  mergePoints(): AsyncIterable<MergePoint>;
  /** Without repeats and released changes. */
  read(batch: MergedBatch): Promise<Change[]>;
}
