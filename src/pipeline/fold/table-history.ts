import type { BatchEntry } from "../../model/manifest.js";
import type { ChangeId, Rank } from "../../model/rank.js";
import { Hold } from "../schema/hold.js";
import type { Key } from "../schema/keys.js";

/** The highest values among all changes up to some plan. They tell a search backwards where it can stop. */
export interface HighWaterMarks {
  rank: Rank;
  /** The transaction and the position of the change with that rank. */
  xid?: string;
  lastPosition?: string;
  /** The highest position among changes that are ordered by arrival. */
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

/** Records that a replay rewrote rows: for these keys, or all, the versions after plan `to` are no replay base. */
export interface Rewind {
  to: number;
  keys?: Key[];
}

/** How far a merge point knows the rows that key changes had displaced. It keeps those of its newest transaction. */
export interface Displacement {
  /** Why those rows are not enough to go on with that transaction. */
  doubt?: "lent values" | "unrecorded";
  /** Other transactions, up to this rank, may have had displaced rows that are no longer kept. */
  givenUpTo?: Rank;
}

/** Version 0.1 recorded no displaced rows. */
export function displacementAt(recorded: Displacement | undefined, marks: HighWaterMarks | undefined): Displacement {
  return recorded ?? (marks ? { doubt: "unrecorded", givenUpTo: marks.rank } : {});
}

/** A done plan, as a point in the table's history. */
export interface MergePoint {
  plan: number;
  /** The table then held exactly the batches up to this one. */
  through: number;
  /** Undefined if nothing had been merged. */
  highWaterMarks: HighWaterMarks | undefined;
  batches: MergedBatch[];
  displacement: Displacement;
  rewind: { to: number; keys?: ReadonlySet<Key> } | undefined;
  /** Retention has removed this plan's batches, and all before them. */
  isRetentionBoundary: boolean;
}

/** A table's merge points and merged batches. The fold reads them through this, as it does no I/O of its own. */
export interface TableHistory<Change> {
  /** Newest first, down to the retention boundary or the first plan. */
  mergePoints(): AsyncIterable<MergePoint>;
  /** Reads a batch's changes, without repeats and released ones. Typed changes come in order. */
  read(batch: MergedBatch): Promise<Change[]>;
}

/** The indexes of changes of one batch, in runs, each as `[first, last]`. */
export function runsOf(changes: ChangeId[]): [number, number][] {
  const runs: [number, number][] = [];
  for (const index of changes.map((change) => change.index).sort((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run?.[1] === index - 1) run[1] = index;
    else runs.push([index, index]);
  }
  return runs;
}

export function indexesIn(runs: [number, number][]): Set<number> {
  const indexes = new Set<number>();
  for (const [first, last] of runs) for (let index = first; index <= last; index++) indexes.add(index);
  return indexes;
}

export function beyondRetention(what: string, blocking: Hold["blocking"]): Hold {
  return new Hold(
    `${what} is a repeat or late, and the batches needed to put it in its place were removed after \`stage.retention\``,
    "If it was merged before, as when an old file is loaded again, set it aside. If not, set it aside and then load the table afresh with `stagemerge snapshot --replace`.",
    blocking,
  );
}
