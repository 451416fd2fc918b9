import type { Change, LogPoint, Operation } from "./change.js";
import type { Gtid, Log, Position } from "./position.js";
import { compareRanks, type Rank, type RankRange, spanning } from "./rank.js";
import type { SidecarFile } from "./source.js";
import { estimatedBytes, type StagedChange, transactionOf } from "./staged-change.js";
import type { FormatName } from "./store.js";
import type { SourceTable, TableName } from "./table-name.js";

/** The version of everything in a stage. */
export const STAGE_FORMAT = 2;

/** The commit point of a batch. The newest one alone says where every source and every table stands. */
export interface Manifest {
  format: number;
  number: number;
  id: string;
  /** The id of the manifest before this one. */
  parent: string | undefined;
  at: string;
  /** Per source: its checkpoint, and the batch that last moved it. */
  sources: Record<string, { batch: number; checkpoint?: unknown }>;
  heads: Record<TableName, TableHead>;
  repeatedHours?: Record<string, RepeatedHour>;
  /** By the connector's name. */
  lastSent?: Record<string, LastSent>;
  /** The end of each connector's latest snapshot, for the tables whose older rows arrive only after it. */
  snapshotEnds?: LogPoint[];
  entries: BatchEntry[];
  notes: SidecarFile[];
}

export type Counts = Record<Operation, number>;

/** What all batches so far add up to for one table. */
export interface TableHead {
  source: SourceTable;
  /** No record has spelled the source table yet, only the name of an export. */
  onlyExports?: boolean;
  /** The newest batch that has a file for this table. */
  batch: number;
  /** The highest rank that came from a position. */
  floor: Rank;
  epochs: Epoch[];
  /** The connector's latest snapshots. */
  snapshots?: TakenSnapshot[];
  /** Until a snapshot arrives, the lowest change that may have to follow it. */
  opening?: { rank: Rank; time?: number };
  /** The oldest row that has arrived. One without a position counts as older than all. */
  firstRow?: { order: string; sentAt?: number };
  /** A later snapshot of the connector has ended, and has not shown which of this table's rows are gone. */
  missedSnapshot?: MissedSnapshot;
  /** How the source may lose its changes before it sends them, by what each risk is about. */
  risks?: Record<string, string>;
  /** What is known of some columns, which decides whether a later value shows a risk. */
  traits?: Record<string, "large arrays" | "epoch default">;
  /** The last change that arrived with a position. */
  delivery?: { position: string; place: string; sentAt?: number; rewoundAt?: number };
  /** The source has dropped or renamed the table, and has not created it again. */
  dropped?: { name: string; order?: string; time?: number };
  /** What has listed its columns with their types: `BY_STREAM`, or the digest of a reading of the dictionary. */
  described?: string;
  /** Empty unless the table has had exclusions. */
  sourceColumns?: SourceColumns;
  counts: Counts;
}

export const BY_STREAM = "stream";

/** What is known of a table that has exclusions. It has the source's own names, and no values. */
export interface SourceColumns {
  /** The excluded names that have been compared with what was loaded before them. */
  listed?: string[];
  /** Every column that the table is known to have, or to have had. */
  known?: string[];
  /** The excluded columns that it has now. */
  present?: string[];
  /** Excluded names that an export lacked, as it may on purpose. */
  leftOut?: string[];
  /** Excluded names from before the stage kept this record. Their columns may have been dropped since. */
  trusted?: string[];
  /** Another table has taken its name, and no whole row has come since. */
  isReplaced?: boolean;
}

export interface TakenSnapshot {
  /** The rank of its position, and the rank that it got. */
  sent: Rank;
  rank: Rank;
  /** The table's floor before it. */
  floor: Rank;
  /** The marks on its first and its last row of this table, once they have arrived. */
  hasFirst?: boolean;
  hasLast?: boolean;
  /** The rows that it lacks have been removed, or are to stay. */
  isSettled?: boolean;
}

export interface MissedSnapshot {
  position: Position;
  time: number | undefined;
  /** The rank of a truncate just before its rows. */
  rank: Rank;
}

/** What the changes of one log have shown of the last hour that the time zone had twice. */
export interface RepeatedHour {
  /** The last change of the first pass. */
  first: TimedCommit;
  /** The lowest position that is known to be of the second. */
  secondFrom?: string;
}

/** The change that a connector sent last, and when it last went back in its log. */
export interface LastSent {
  order: string;
  /** Its number ends in the change's own within the transaction, where the connector counts them. */
  gtid?: Gtid;
  sentAt: number;
  rewoundAt?: number;
}

/** One log, as far as a table has followed it. Its number, from 1, leads the ranks of its changes. */
export interface Epoch extends Pick<Log, "kind" | "connector" | "name" | "timeSlack"> {
  /** The highest commit-ordered position, and when it was sent. */
  high?: string;
  sentAt?: number;
  /** The lowest commit with a time, and the last few. */
  commits: TimedCommit[];
  /** The servers on which its changes were made. */
  servers?: string[];
  /** For each source of GTIDs, where its lowest and its highest transaction lie. */
  gtids?: Record<string, { low: GtidPlace; high: GtidPlace }>;
  /** `stagemerge epoch` has ended it. */
  closed?: boolean;
  /** `stagemerge epoch --same` has said that what falls back is late. That holds until the log moves on. */
  takesLateRecords?: boolean;
}

export interface TimedCommit {
  order: string;
  time: number;
}

export interface GtidPlace {
  number: string;
  order: string;
}

/** A file in the store that is checked whenever it is read. */
export interface StoredFile {
  path: string;
  sha256: string;
}

/** One table's part of a batch. */
export interface BatchEntry extends BatchSummary {
  table: TableName;
  batch: number;
  /** The batch before this one with a file for the table, or 0. */
  previous: number;
  at: string;
  format: FormatName;
  file: StoredFile;
}

/** What a merge must know to pass over a batch without reading it. */
export interface BatchSummary {
  counts: Counts;
  weight: number;
  ranks: RankRange;
  /** The transaction of the highest-ranking change: the only one that can go on in a later batch. */
  lastXid?: string;
  lastPosition?: string;
  lastTruncate?: Rank;
  /** Of the changes that have a position but are ordered by arrival. */
  positions?: RankRange;
  times?: { first: number; last: number };
}

export const NO_MANIFEST: Manifest = {
  format: STAGE_FORMAT,
  number: 0,
  id: "",
  parent: undefined,
  at: "",
  sources: {},
  heads: {},
  entries: [],
  notes: [],
};

export function noCounts(): Counts {
  return { insert: 0, update: 0, delete: 0, truncate: 0, ddl: 0 };
}

export function countOf(counts: Counts): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}

export function addCounts<T extends Record<string, number>>(a: T, b: Partial<T>): T {
  return Object.fromEntries(Object.entries(a).map(([name, count]) => [name, count + (b[name] ?? 0)])) as T;
}

/** `changes` must not be empty. */
export function summarize(changes: StagedChange[]): BatchSummary {
  let highest = changes[0] as StagedChange;
  const summary: BatchSummary = { counts: noCounts(), weight: 0, ranks: spanning(undefined, highest.rank) };
  for (const change of changes) {
    const { rank, position, time } = change;
    summary.counts[change.operation]++;
    summary.weight += estimatedBytes(change);
    spanning(summary.ranks, rank);
    if (rank === summary.ranks.high) highest = change;
    if (change.operation === "truncate" && compareRanks(rank, summary.lastTruncate ?? rank) >= 0)
      summary.lastTruncate = rank;
    if (change.unranked && position !== undefined) summary.positions = spanning(summary.positions, position);
    if (time !== undefined) {
      summary.times ??= { first: time, last: time };
      summary.times.first = Math.min(summary.times.first, time);
      summary.times.last = Math.max(summary.times.last, time);
    }
  }
  return { ...summary, lastXid: transactionOf(highest), lastPosition: highest.position };
}

/** A table's batches whose manifests are kept, oldest first. */
export interface KeptEntries {
  entries: BatchEntry[];
  /** They reach back to its first. */
  isComplete: boolean;
}

/** Whether a batch can hold a change with this time. */
export function spansTime({ times }: BatchEntry, { time, laterTime }: Pick<Change, "time" | "laterTime">): boolean {
  return [time, laterTime].some(
    (at) => at !== undefined && times !== undefined && times.first <= at && at <= times.last,
  );
}
