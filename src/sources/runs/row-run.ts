import type { LoadedColumn } from "../../model/loaded-rows.js";
import { BYTES_PER_CHANGE } from "../../model/staged-change.js";
import type { TextColumn } from "../../model/values/text-column.js";
import type { SourceColumn } from "../database/source-rows.js";

/** Neighbouring rows of a table, as columns. An initial load stages a run in one step. */
export interface RowRun {
  /** The place of the first row. */
  place: string;
  count: number;
  /** The estimated bytes that the rows take as changes. */
  weight: number;
  rows: TextRows | ParquetRows;
}

export interface TextRows {
  columns: SpelledTexts[];
  /** The numbers in which the rows' places end. Undefined if all have the run's place. */
  lines?: TextColumn;
}

export interface SpelledTexts extends Pick<LoadedColumn, "spelling"> {
  texts: TextColumn;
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
