// What manifests record of the stream's transactions. docs/design/points.md says how consistent points are made of it.

/**
 * A batch after which the stage has whole transactions only, and all of them up to one commit. A plan ends there, unless
 * that would hold its table.
 */
export interface Milestone {
  batch: number;
  /** When it was recorded. */
  at: string;
  /** The time and the number of that commit. */
  time?: number;
  commitNumber?: string;
  /** See `StreamState`. */
  passed?: number;
  /** The next milestone takes its place, so that a table which lags can merge more at a time. */
  isProvisional?: boolean;
}

/** Where the stream stands among its transactions after a manifest. */
export interface StreamState extends StreamPlace {
  /** The last batch of a stream. */
  batch: number;
  /** When the state was first written, in microseconds since 1970. */
  since: number;
  /** The last batch with a change of capture that may have moved a row to another key without all its columns. */
  partialMoveIn?: number;
  /** When the stream last brought a change. */
  changedAt?: string;
  /** The estimated bytes that have been staged since the last milestone. */
  bytes: number;
  /** The last batch would have been a milestone, had the end of its transaction been known. */
  isMilestoneOwed?: boolean;
  /** Why the last batch could not be a milestone, wherever it ended. */
  obstacle?: StreamObstacle;
  /** Oldest first. */
  milestones: Milestone[];
}

export interface StreamPlace {
  /** The log that the positions are of. */
  log?: string;
  /** The highest position. `time` and `commitNumber` are those of its change. */
  high?: Mark;
  time?: number;
  commitNumber?: string;
  /** Its times state no zone, as GoldenGate's. */
  hasLocalTimes?: boolean;
  /** The highest position when the stream last stood at a transaction's end. */
  whole?: Mark;
  /** The transaction of the last change, or that it was a row of a snapshot. */
  last?: { xid?: string; isSnapshot?: boolean; hasMarks?: boolean; table?: string };
  isAtEnd?: boolean;
  /** Only some of a record's changes are staged. */
  isTorn?: boolean;
  /** The stream has shown that it has the changes of several tables in one order. */
  isMixed?: boolean;
  /** The stream has every commit that was made before this batch was staged. Only capture can tell. */
  passed?: number;
  counts?: StoredCounts;
  /** The last sign that the stream is not one sequence of whole transactions. `at` is in milliseconds since 1970. */
  disorder?: { cause: Disorder; at: number };
}

export interface Mark {
  order: string;
  xid?: string;
}

/** Debezium's transactions that have not come whole yet. */
export interface StoredCounts {
  /** The stream has had a BEGIN or an END. */
  hasMarkers?: boolean;
  open: Record<string, OpenTransaction>;
  /** The transaction whose BEGIN was the last marker. */
  begun?: string;
  /** The last END when no transaction was open, if none has become whole since. */
  wholeAt?: string;
  lastEnd?: string;
}

export interface OpenTransaction {
  /** Runs, `[first, last]`, of the numbers of the changes that have come. */
  seen: [number, number][];
  /** How many changes its END has stated. */
  count?: number;
  /** Its numbers may have begun again, so they prove nothing. */
  isUncountable?: boolean;
  /** Its commit time, and when it was first seen in milliseconds since 1970. */
  time?: number;
  since: number;
}

export type Disorder = "another log" | "broken transaction" | "several sources";

export type StreamObstacle = Disorder | "shared queue" | "partitions" | "unmarked" | "unmixed" | "uncounted";

/** After a sign of disorder or a late record, the stream must stay in order for this long to give points again. */
export const PROBATION_MS = 3_600_000;

/** When rows of a table were last staged that were read from its source, and so may be newer than the stream. */
export interface LastRead {
  batch: number;
  /** They were read by this time, in microseconds since 1970. */
  time: number;
  /** The load has more to read. */
  goesOn?: boolean;
}
