import type { Change, LogPoint, Operation } from "./change.js";
import type { Encodings } from "./encodings.js";
import type { Erasure } from "./erasure.js";
import type { Lineage } from "./lineage.js";
import type { RowsLayout } from "./loaded-rows.js";
import type { LastRead, StreamState } from "./milestones.js";
import type { Gtid, Log, Position } from "./position.js";
import { LOWEST_RANK, type Rank, type RankRange } from "./rank.js";
import type { ShapingState } from "./shaping-state.js";
import type { Shard, ShardEntry } from "./shards.js";
import type { SidecarFile } from "./source.js";
import type { FormatName } from "./store.js";
import type { SourceTable, TableName } from "./table-name.js";

/** The version of the format of all files in a stage. */
export const STAGE_FORMAT = 3;

/**
 * The JSON file that commits a batch: the changes that were staged together, in one file for each table.
 * The newest manifest says how far every source has been read and what is known of every table.
 */
export interface Manifest {
  format: number;
  number: number;
  id: string;
  /** The id of the manifest before this one. */
  parent: string | undefined;
  at: string;
  /**
   * Set if the file has only those `sources`, `heads` and `repeatedHours` that differ from its parent's. `after` is the
   * last whole manifest, and `records` counts what has been stored since. `Stage.newest` fills in the rest.
   */
  partial?: { after: number; records: number };
  /** For each source, its checkpoint (how far it has been read) and the batch that last moved it. */
  sources: Record<string, { batch: number; checkpoint?: unknown }>;
  heads: Record<TableName, TableHead>;
  /** By the kind of log, or by table where changes have no positions. */
  repeatedHours?: Record<string, RepeatedHour>;
  /** What each connector sent last, by its name, or by its kind of log if the records have no name. */
  lastSent?: Record<string, LastSent>;
  /** The end of each connector's latest snapshot, kept for tables whose older rows arrive only after it. */
  snapshotEnds?: LogPoint[];
  stream?: StreamState;
  entries: BatchEntry[];
  /** The sidecar files that are committed with this manifest. */
  notes: SidecarFile[];
}

export type Counts = Record<Operation, number>;

/** The running state of one target table: what must be known of all its batches so far to stage its next change. */
export interface TableHead extends SourceState {
  /** The newest batch that has a file for this table. */
  batch: number;
  /** Warnings that the source may lose changes before it sends them, keyed by their subject. */
  risks?: Record<string, string>;
  /** The last batch with a change whose values may have been misread, and why. */
  doubt?: { batch: number; cause: string };
  /** Facts about columns that decide whether a later value is a sign of such a risk. */
  traits?: Record<string, "large arrays" | "epoch default">;
  /** The source has last described the table without a key. */
  hasNoKey?: boolean;
  /** Set once a rename or a new CREATE of the table has been followed. */
  lineage?: Lineage;
  sourceColumns?: SourceColumns;
  erased?: Erasure;
  shaping?: ShapingState;
  read?: LastRead;
  counts: Counts;
  /** Set for a combined table. Of the head's own `SourceState`, only `source` then counts: its entry has the settings. */
  shards?: Shard[];
}

/** How far one source table has been followed. */
export interface SourceState {
  source: SourceTable;
  /** `source` comes from an export's name only, so its letter case may be wrong. */
  onlyExports?: boolean;
  /** The highest rank that came from a position. Changes without a position are ranked just above it. */
  floor: Rank;
  epochs: Epoch[];
  /** The connector's latest snapshots. */
  snapshots?: TakenSnapshot[];
  /** The lowest change that came before any snapshot. If it proves newer than a snapshot, that snapshot is ranked below it. */
  opening?: { rank: Rank; time?: number };
  /** The oldest row that has arrived. A row without a position counts as older than all others. */
  firstRow?: { order: string; sentAt?: number };
  missedSnapshot?: MissedSnapshot;
  /** The latest blocking snapshots, each with the time at which its last row was sent. */
  pauses?: { rank: Rank; until: number }[];
  /** The last change that arrived with a position, which shows whether the next one continues the same delivery. */
  delivery?: { position: string; place: string; sentAt?: number; rewoundAt?: number };
  /** The source has dropped or renamed the table, and has not created it again. A shard `isEmptied` by that. */
  dropped?: { name: string; order?: string; time?: number; isEmptied?: boolean };
  /** What listed the columns with their types: `BY_STREAM`, or the digest of the source's data dictionary entry. */
  described?: string;
  encodings?: Encodings;
  /** The last transaction in which a row within `where` got another key. */
  movedIn?: string;
}

export function blankSourceState(source: SourceTable): SourceState {
  return { source, onlyExports: true, floor: LOWEST_RANK, epochs: [] };
}

export const BY_STREAM = "stream";

/** The source's column names, kept only for a table that has had exclusions, to catch a misspelled or renamed one. */
export interface SourceColumns {
  /** The excluded names that have been compared with what was loaded before them. */
  listed?: string[];
  /** Every column that the table is known to have, or to have had. */
  known?: string[];
  /** The excluded columns that the table has now. */
  present?: string[];
  /** The excluded columns that DDL has dropped. A repeat of an older row does not bring them back. */
  dropped?: string[];
  /** Excluded names that an export lacked, as it may on purpose. */
  leftOut?: string[];
  /** Excluded names from before the stage kept this record. Their columns may have been dropped since. */
  trusted?: string[];
  /** Another source table has taken this table's name, and no whole row has come since. */
  isReplaced?: boolean;
}

/** A connector's snapshot of one table, remembered so that a repeat of its rows gets the same rank. */
export interface TakenSnapshot {
  /** `sent` is the rank of the snapshot's position. `rank` is what its rows got, which may be lower. */
  sent: Rank;
  rank: Rank;
  /** The table's `floor` before the snapshot. */
  floor: Rank;
  /** Whether the rows that the connector marks as the table's first and last have arrived. */
  hasFirst?: boolean;
  hasLast?: boolean;
  /** In a mirror without a key: when the first row was sent, by which a second reading of the table is known. */
  firstSentAt?: number;
  /** The table's rows that the snapshot lacks have been removed, or are to stay. */
  isSettled?: boolean;
}

/** A later snapshot that ended without settling which of a table's rows are gone. `stagemerge sweep` settles it. */
export interface MissedSnapshot {
  position: Position;
  time: number | undefined;
  /** The rank for a truncate just before the snapshot's rows. */
  rank: Rank;
}

/** Settles the commit times in the latest hour that occurred twice, when the time zone's clocks went back. */
export interface RepeatedHour {
  /** The last change of the hour's first pass. */
  first: TimedCommit;
  /** The lowest position that is known to be in the second pass. */
  secondFrom?: string;
}

/** The change that a connector sent last. `rewoundAt` is when the connector last went back in its log. */
export interface LastSent {
  order: string;
  /** `number` ends in the change's ordinal within the transaction, where the connector counts them. */
  gtid?: Gtid;
  sentAt: number;
  rewoundAt?: number;
}

/** One source log, as far as a table has followed it. Its number, counted from 1, leads the ranks of its changes. */
export interface Epoch extends Pick<Log, "kind" | "connector" | "name" | "timeSlack"> {
  /** The highest commit-ordered position. `sentAt` is when it was sent. */
  high?: string;
  sentAt?: number;
  /** The lowest commit with a time, and the last few. */
  commits: TimedCommit[];
  /** The servers on which the epoch's changes were made. */
  servers?: string[];
  /** For each source of GTIDs, where its lowest and its highest transaction lie. */
  gtids?: Record<string, { low: GtidPlace; high: GtidPlace }>;
  /** `stagemerge epoch` has ended this epoch. */
  closed?: boolean;
  /** Set by `stagemerge epoch --same`: a lower position is a late record, not a new log. Cleared when `high` rises. */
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

/** A file in the store, with the checksum that is verified whenever it is read. */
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
  /** Set for a combined table, by the index of each shard that has changes in the file. */
  shards?: Record<number, ShardEntry>;
  /** How many of the changes came after a later one of the stream, whatever its table. */
  steppedBack?: number;
  /** Set if the batch has rows of an initial load, for which `file` has only stand-ins. */
  loaded?: RowsLayout & { file: StoredFile };
}

export function filesOf({ file, loaded }: BatchEntry): StoredFile[] {
  return loaded ? [file, loaded.file] : [file];
}

/** What a merge must know of a table's batch file to size it, or to skip it, without reading it. */
export interface BatchSummary {
  counts: Counts;
  /** The estimated bytes that the changes take in memory. */
  weight: number;
  ranks: RankRange;
  /** The transaction of the highest-ranking change: the only one that can go on in a later batch. */
  lastXid?: string;
  lastPosition?: string;
  /** Of the truncates that empty the whole table. */
  lastTruncate?: Rank;
  /**
   * Set if some rows were read from the source's table and not from its log: when the last of them was, in microseconds,
   * or `unknown` if one does not say.
   */
  readAt?: number | "unknown";
  /** The range of the positions of those changes that have one but are ordered by arrival. */
  positions?: RankRange;
  times?: { first: number; last: number };
}

/** Stands for the newest manifest while the stage is empty. */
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

/** A table's batches whose manifests are kept, oldest first. */
export interface KeptEntries {
  entries: BatchEntry[];
  /** The entries reach back to the table's first batch. */
  isComplete: boolean;
}

/** Whether a batch can hold a change with this time. */
export function spansTime({ times }: BatchEntry, { time, laterTime }: Pick<Change, "time" | "laterTime">): boolean {
  return [time, laterTime].some(
    (at) => at !== undefined && times !== undefined && times.first <= at && at <= times.last,
  );
}
