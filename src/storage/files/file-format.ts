import type { Column } from "../../model/column.js";
import type { RawCell } from "../../model/raw-cell.js";
import type { FormatName } from "../../model/store.js";
import type { TextColumn } from "../../model/values/text-column.js";

/** A cell for each column. An undefined cell is stored as NULL. */
export type FileRow = readonly (RawCell | undefined)[];

export interface FileFormat {
  /**
   * Takes the rows one by one and keeps none, so they can be made as they are asked for.
   * Column names must be of `[A-Za-z0-9_]`, as Avro demands. Small integers are stored as `int`.
   */
  write(columns: Column[], rows: Iterable<FileRow>): Promise<Uint8Array>;
  /** Writes a file of `string` columns, which are of one length. */
  writeText(columns: Map<string, TextColumn>): Promise<Uint8Array>;
  /** Reads back such a file. */
  readText(bytes: Buffer): Promise<Map<string, TextColumn>>;
}

export function textColumnsOf(texts: Map<string, TextColumn>): Column[] {
  return Array.from(texts.keys(), (name) => ({ name, type: "string" }));
}

/** Loads a format's libraries on first use. */
export async function fileFormat(name: FormatName): Promise<FileFormat> {
  return name === "avro" ? (await import("./avro.js")).avro : (await import("./parquet.js")).parquet;
}
