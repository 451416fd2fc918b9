import type { Cell } from "../../model/column.js";
import type { LoadedColumn } from "../../model/loaded-rows.js";
import { BYTES_PER_CHANGE } from "../../model/staged-change.js";
import type { SourceColumn } from "../database/source-rows.js";
import type { TextRows } from "./text-rows.js";

/** About as long as the text of a number or a time. */
export const SHORT_VALUE_BYTES = 12;

/** Neighbouring rows of a table. An initial load stages a segment in one step. */
export interface Segment {
  /** The place of the first row. */
  place: string;
  count: number;
  /** The estimated bytes that the rows take as changes. */
  weight: number;
  /** Rows that have been read add themselves to a batch. */
  rows: { addTo(batch: TextRows): void } | ParquetRows;
}

/** A segment of a database's rows, with the mark of its last row, after which a read can resume. */
export interface MarkedSegment extends Segment {
  mark: Cell[];
}

/** Rows that are still in a file of an export. */
export interface ParquetRows {
  file: ParquetFile;
  first: number;
}

export interface ParquetFile {
  path: string;
  /** `selected` is SQL for the column's values. */
  columns: (LoadedColumn & { selected: string })[];
}

/** What a row weighs without its values. */
export function emptyRowWeight(columns: Pick<SourceColumn, "name">[]): number {
  return columns.reduce((sum, { name }) => sum + name.length + '"":"",'.length, BYTES_PER_CHANGE);
}
