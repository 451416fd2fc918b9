import type { StagemergeError } from "./errors.js";
import { type Counts, noCounts } from "./manifest.js";
import type { TableName } from "./table-name.js";

/** What merges did to one table. The operations count changes, not rows. */
export type MergeCounts = Counts & {
  /** Changes that had been staged before, and so had no effect. */
  repeats: number;
  /** Updates that found no row and inserted one. */
  missing: number;
  /** Earlier changes that were folded again, for a late record or a re-merge. */
  replayed: number;
};

export const NO_MERGE_COUNTS: MergeCounts = { ...noCounts(), repeats: 0, missing: 0, replayed: 0 };

/** What the pipeline reports to its listeners: the terminal, the log and the metrics. */
export type PipelineEvent =
  /** `failedLoad` is set if it tells that a worker cannot do an initial load. */
  | { type: "notice"; message: string; failedLoad?: StagemergeError }
  | { type: "staged"; batch: number; changes: number; tables: TableName[] }
  | { type: "merged"; table: TableName; plan: number; counts: MergeCounts; millis: number }
  | { type: "held"; table: TableName; error: StagemergeError }
  /** A consistent point with so many tables has been published, or the newest has been revised. */
  | { type: "point"; point: number; time: string | null; tables: number }
  /** A copy, named by `place`, has got a plan's rows or has been refilled. */
  | { type: "copied"; table: TableName; place: string; plan: number; rows: number; isRefill: boolean; millis: number }
  /** A worker's copy has an outage or is stopped. The merges go on. */
  | { type: "copy-failed"; table: TableName; place: string; error: StagemergeError }
  /** `table` is set where it was that table's merge which met the error. */
  | { type: "retrying"; error: StagemergeError; table?: TableName };

export type Listener = (event: PipelineEvent) => void;
