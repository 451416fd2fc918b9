// The rows of an initial load are staged as columns, in a Parquet file beside the batch file. The batch file has one
// insert for each segment of rows. That stand-in has passed the intake's checks, and has the rank, time and shape of all
// its rows. Its image gives, for each staged name, the number of the column that has the values.

import type { TableHead } from "./manifest.js";

/** The file of a batch's loaded rows has the columns `c0`, `c1` and so on, and then `line_offset`. */
export interface RowsLayout {
  columns: LoadedColumn[];
  /** How many rows each stand-in stands for. */
  segments: number[];
}

export interface LoadedColumn {
  /** The column's type in DuckDB. */
  sqlType: string;
  /** `text`: a value is a string. `json`: its text is JSON, or the bare name of a number that is not finite. */
  spelling: "text" | "json";
}

/** The rows of an open batch, ready to be stored. */
export interface EncodedRows extends RowsLayout {
  bytes: Uint8Array;
  /** The estimated bytes that the rows take as changes. */
  weight: number;
  traits: TableHead["traits"];
}

export const NOT_FINITE = /^(NaN|-?Infinity)$/;

/**
 * A row has the place of its stand-in, but for this number at the end. That is the row's index in the batch plus its
 * `line_offset`, which seldom changes and so takes no room. Where that is NULL, the number stays too.
 */
export const LINE_NUMBER = /\d*$/;
