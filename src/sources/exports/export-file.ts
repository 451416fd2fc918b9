import type { SourceColumn, SourceRows } from "../database/source-rows.js";
import type { ParquetFile, Segment } from "../segments/segment.js";

/** One file of an export. `notices` count the lines that are skipped. */
export type ExportFile = Pick<SourceRows, "columns" | "read"> & {
  notices?: string[];
  /** Set if the rows can be staged without being read into memory. */
  parquet?: ParquetFile;
};

/** All files of a table's export. */
export interface ExportRows extends SourceRows {
  /** The rows after the first `skipped`, in segments of about `segmentBytes`. */
  segments(skipped: number, segmentBytes: number): AsyncIterable<Segment[]>;
  /** A quick check. False if two rows may have the same values in these columns. */
  provesDistinct(keys: string[], signal: AbortSignal): Promise<boolean>;
}

/** What is known of a table before its export is opened. */
export interface Expectation {
  /** Names by which the header can be recognised. */
  names: string[];
  /** The columns that the source table is known to have, less the excluded ones. */
  required: string[];
  /** The columns that a header means, spelled as the stream spells them; undefined where one is excluded. */
  columnsOf(header: string[]): (SourceColumn | undefined)[];
  /** The key among these columns, given the one that the dictionary states. Empty if the table has none. */
  keysOf(columns: SourceColumn[], primaryKey: string[]): string[];
  /** Columns without a stated type, whose values the stream has sent as text. */
  sentAsText: Set<string>;
}
