import type { Cell, Column } from "./column.js";
import type { FoundLayout, LayoutChange, TableLayout } from "./layout.js";
import type { OtherRows } from "./other-rows.js";
import type { FormatName } from "./store.js";
import type { TableName } from "./table-name.js";

/**
 * Runs statements on Delta tables. The embedded engine and Spark give the same table for the same calls.
 *
 * Calls for different tables may overlap. A call fails with a `StagemergeError`: `transient` where its outcome is
 * unknown or it may work later, `engine` where it was refused and changed nothing, `damaged` where a data file of the
 * table is lost. No call hangs, and none retries.
 */
export interface Engine {
  /** The format in which this engine reads `RowFiles`. */
  readonly format: FormatName;
  readonly capabilities: Capabilities;
  /** Returns undefined only if the table does not exist. */
  describe(table: TableName): Promise<TableInfo | undefined>;
  isEmpty(table: TableName): Promise<boolean>;
  /** The commits from `version` on, newest first, as far as the table's log still has them. */
  history(table: TableName, version: number): Promise<HistoryEntry[]>;
  /** A data file that the table names and its storage lacks, if there is one. */
  findLostFile(table: TableName): Promise<string | undefined>;
  /** The URL of the table's folder, spelled as `Store.locate` would. The table must exist. */
  folderOf(table: TableName): Promise<string>;
  /** Creates the schema and the table, unless they exist. */
  create(table: TableName, columns: Column[], layout?: TableLayout): Promise<void>;
  /** Removes the table from the catalog, if it exists, and the files that belong to it. */
  drop(table: TableName): Promise<void>;
  /** Adds, as NULL, those of the columns that the table lacks, and makes the `change`. It is safe to repeat. */
  addColumns(table: TableName, columns: Column[], change?: LayoutChange): Promise<void>;
  /**
   * Gives the table exactly these columns, keeping its rows, properties and history, and its partitioning unless
   * `partitionBy` is given. For an `InPlaceChange`, the change data feed shows at most updates. Its renames may be
   * commits of their own, before the one under the fence.
   */
  rewrite(table: TableName, columns: RewrittenColumn[], fence: Fence, partitionBy?: string[]): Promise<Commit>;
  /** Takes the data files that are lost, and so their rows, out of the table. */
  dropLostFiles(table: TableName, fence: Fence): Promise<Commit>;
  /** Applies one net change per key in one commit. */
  merge(request: MergeRequest): Promise<Commit>;
  /** The SQL that `merge` would run, for people to read. */
  explain(request: MergeRequest): string;
  /** Creates a table over plain files, or adds to it the columns that it lacks. */
  defineExternal(table: TableName, files: ExternalTable): Promise<void>;
  /** The commit that was made under this fence, if any. */
  committed(table: TableName, fence: Fence): Promise<Commit | undefined>;
  /** Reads the rows that have the given keys. Undefined if the table no longer has that version. */
  lookUp(request: LookupRequest): Promise<Cell[][] | undefined>;
  /** Runs a user's SQL, in the engine's own dialect, with three-part table names. */
  query(sql: string): Promise<QueryResult>;
  /** Runs a user's SELECT with each of its tables at a version. Without it, `atVersion` is written into the SQL. */
  queryAt?(sql: string, versionOf: VersionOf): Promise<QueryResult>;
  /**
   * Compacts if small files have piled up. Given `keepSince`, removes the data files and log entries that no version
   * since then needs. Returns the time at which another call would remove more, if the table stays as it is.
   */
  maintain(table: TableName, keepSince: Date | undefined, options?: MaintenanceOptions): Promise<Date | undefined>;
  close(): Promise<void>;
}

/** What differs between engines, so that no caller has to ask which engine it has. */
export interface Capabilities {
  /** How many estimated bytes of changes suit one MERGE. */
  mergeBytes: number;
  /** `findLostFile` is quick enough to be asked before every merge. */
  findsLostFilesQuickly: boolean;
  /** Quotes a table's or column's name for `query`. */
  quote(name: string): string;
  /** What follows a table's name in a `query` that reads an earlier version. */
  atVersion(version: number): string;
  /** Set if results must be small. Returns WHERE conditions that split the rows into parts by these quoted columns. */
  splitRows?(rowCount: number, columns: string[]): string[];
}

export interface MaintenanceOptions {
  /** The rows of this version must stay readable, however old it is. */
  oldestVersion?: number;
  /** The newest version that the caller has recorded. The history after that version must be kept. */
  knownVersion?: number;
  /** Also writes anew every file in which rows are only marked as deleted. */
  purge?: boolean;
}

export interface TableInfo extends FoundLayout {
  /** Delta's table id: a table that was dropped and created again has another, and so may one that was rewritten. */
  id: string;
  version: number;
  columns: TypedName[];
  /** The fence of the commit that made this version, if it had one. */
  fence?: Fence;
}

export interface HistoryEntry {
  version: number;
  operation: string;
  /** Milliseconds since 1970, by the engine's clock. */
  at: number;
  changesRows: boolean;
  /** The `at` of the version before, as the writer of this one saw it. Only the embedded engine records it. */
  previousAt?: number;
  /** Set if stagemerge made the commit under a fence. */
  fence?: Fence;
  /** Set by Spark for an unlabelled commit of the embedded engine, as version 0.1.0 made them all. */
  mayHideFence?: boolean;
  /** The version that a RESTORE went back to. The log does not have it where a time was given. */
  restoredVersion?: number;
}

/** A commit that another program made to a table. */
export type OtherWrite = Pick<HistoryEntry, "version" | "operation">;

/** A table over the plain files at any depth below a folder of the store. Their columns have the table's names. */
export interface ExternalTable {
  folder: string;
  format: FormatName;
  columns: Column[];
}

/** An engine's column. `type` is a `ColumnType` if one fits (`varchar(9)` is `string`), else a lower-case name. */
export interface TypedName {
  name: string;
  type: string;
}

/**
 * Makes a statement safe to repeat, by Delta's `txnAppId` and `txnVersion`. A statement whose fence has been committed
 * changes nothing and returns that first commit. A statement whose fence is below a committed one changes nothing
 * either; if it was never committed itself, it fails with a `conflict` error.
 */
export interface Fence {
  appId: string;
  version: number;
}

export interface Commit {
  tableId: string;
  /** The table's version with this commit in it and no later one. */
  version: number;
  inserted: number;
  updated: number;
  deleted: number;
}

/**
 * A column of a rewritten table. It is copied from the column `from`, or else holds `fill` in every row.
 * Callers ask only for lossless conversions: to a wider number or `double`, or from an integer, decimal or boolean to
 * `string`, which gives the text of its `Cell`. A column whose type is not a `ColumnType` is copied as it is.
 */
export type RewrittenColumn = ((TypedName & { from: string }) | (Column & { fill: Cell })) & { partFills?: PartFill[] };

/** A value that some rows get in a rewritten column: those that would have NULL there, or all if it `replaces`. */
export interface PartFill {
  fill: Cell;
  replaces: boolean;
  /** Only the rows that have this text in this column of the old table. No row meets the conditions of two fills. */
  where?: { column: string; is: string };
}

/** The files that hand rows to an engine, alone in a folder of the store. `columns[i]` is stored as `c<i>`. */
export interface RowFiles {
  folder: string;
  paths: string[];
  columns: Column[];
  rowCount: number;
  /**
   * The files are written as the embedded engine's data files are, so it can take them over as they are. Their columns
   * have the table's names. They lack `deleted` and `absent`, since every row is whole.
   */
  areDataFiles?: boolean;
}

/** A key column, with the bounds of a request's keys in it, by which the engine skips the table's data files. */
export interface KeyColumn {
  name: string;
  /** Some key has NULL here. NULL matches NULL. */
  hasNull: boolean;
  /** Inclusive bounds of the other values, in Spark's order. Given for numbers, dates, timestamps and short strings. */
  range?: { low: string; high: string };
}

/**
 * One MERGE. Its files have one row for each key, with two more columns: `deleted`, a boolean, and `absent`, a string.
 *
 * - A `deleted` row removes the table's row, if there is one.
 * - Any other row is inserted if the table lacks its key; table columns that the files lack are NULL.
 * - Else the row sets every column of the files but those for which `absent` has a `1`; character `i` stands for
 *   `columns[i]`, and NULL means that none is absent.
 */
export interface MergeRequest {
  table: TableName;
  fence: Fence;
  files: RowFiles;
  keys: KeyColumn[];
  /** The columns that are absent in at least one row. */
  partialColumns: string[];
  /** What a truncate does to the rows whose keys are not in the files, which may then be empty. */
  others?: OtherRows;
}

export type { OtherRows };

export interface LookupRequest {
  table: TableName;
  version: number;
  /** The keys to find, each once. The files' columns are `keys`, in that order. Several rows may match one key. */
  files: RowFiles;
  keys: KeyColumn[];
  /** The columns to return, named and typed as at `version`. */
  columns: Column[];
}

/** Throws for a table that must not be read. */
export type VersionOf = (table: TableName) => number;

export interface QueryResult {
  columns: TypedName[];
  /** Fetched lazily; read it to its end or break out of the loop. A nested value is JSON text. */
  rows: AsyncIterable<Cell[]>;
}
