// What the stage records of `source.database.capture`. The source writes it; loads and `status` read it.

import type { Manifest } from "./manifest.js";
import type { SourceTable } from "./table-name.js";

/** The name of the source, under which manifests keep its checkpoint. */
export const CAPTURE_SOURCE = "capture";

/** The connector that the log of its positions names. */
export const CAPTURE_CONNECTOR = "stagemerge";

export interface CaptureCheckpoint {
  /** Every transaction that was committed before this LSN, in decimal, is staged. Undefined once the slot is dropped. */
  lsn?: string;
  /** The first `changes` of the transaction that commits at `commit` are staged too. */
  partial?: { commit: string; changes: number };
  /** The server's system identifier. LSNs and OIDs mean nothing on another. */
  system: string;
  /** The tables that the stream follows, by OID, as they are at `lsn`. */
  tables: Record<string, CapturedTable>;
  /** The names of the tables that the source has dropped, and has not created again. */
  dropped?: SourceTable[];
  /** How many statements have been derived from the catalog, which gives each its identity. */
  statements: number;
  /** Why the slot cannot be read any more. */
  lost?: Trouble;
}

export interface Trouble {
  message: string;
  fix: string;
}

export interface CapturedTable {
  table: SourceTable;
  columns: CapturedColumn[];
  /** The names of its generated columns, which are left out. */
  generated?: string[] | null;
  /** The numbers of the columns that identify a row in the log. Empty if it has no such key. */
  key: number[];
  /** The file of the table, or of each partition, by OID. A rewrite gives it another. */
  files: Record<string, string>;
  /** For a partitioned table: the `attachment` of each partition, by OID. */
  attachments?: Record<string, string>;
  /** Identifies the table's entries in the publications. If it differs, changes may have gone unpublished. */
  publishedAs: string;
  /** Why not all of its changes can be published. */
  trouble?: Trouble;
  /** Why it must be compared with its source, until a statement that says so is staged. */
  doubt?: string;
}

export interface CapturedColumn {
  /** PostgreSQL's `attnum`, which survives a rename. It is negative if the column was gone before it could be looked up. */
  number: number;
  name: string;
  type: string;
  /** Changes with every ALTER of the column. */
  version?: string;
  /** For an enum: its labels, oldest first. */
  labels?: string[];
}

export function captureCheckpoint({ sources }: Manifest): CaptureCheckpoint | undefined {
  return sources[CAPTURE_SOURCE]?.checkpoint as CaptureCheckpoint | undefined;
}

export function isSameTable(a: SourceTable, b: SourceTable): boolean {
  return a.name === b.name && a.schema === b.schema;
}

/** Undefined unless the stream will bring the table's changes from now on. */
export function capturedTable(manifest: Manifest, table: SourceTable): CapturedTable | undefined {
  const checkpoint = captureCheckpoint(manifest);
  if (checkpoint?.lsn === undefined || checkpoint.lost) return undefined;
  return Object.values(checkpoint.tables).find((one) => isSameTable(one.table, table));
}
