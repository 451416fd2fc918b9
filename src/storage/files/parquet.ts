import type { ColumnChunk, RowGroup, SchemaElement } from "hyparquet";
import { ByteWriter } from "hyparquet-writer";
import { writePageHeader } from "hyparquet-writer/src/datapage.js";
import { writeMetadata } from "hyparquet-writer/src/metadata.js";
import type { Column } from "../../model/column.js";
import { type FileFormat, textColumnsOf } from "./file-format.js";
import { type Page, PageWriter, textPages } from "./parquet-pages.js";
import { readParquetText } from "./parquet-text.js";
import { encodingOf } from "./parquet-values.js";

const MAGIC = Buffer.from("PAR1");

/** Engines read a row group in one task, and hold it whole. */
const ROWS_PER_GROUP = 100_000;

export const parquet: FileFormat = {
  async write(columns, rows) {
    const file = new FileWriter(columns);
    const writers = columns.map(({ type }) => new PageWriter(encodingOf(type)));
    const closeGroup = async (): Promise<void> =>
      file.addGroup(await Promise.all(writers.map((writer) => writer.take())));
    let count = 0;
    for (const row of rows) {
      for (let index = 0; index < writers.length; index++) (writers[index] as PageWriter).add(row[index]);
      if (++count % ROWS_PER_GROUP === 0) await closeGroup();
    }
    await closeGroup();
    return file.bytes();
  },

  async writeText(texts) {
    const file = new FileWriter(textColumnsOf(texts));
    file.addGroup(await Promise.all([...texts.values()].map(textPages)));
    return file.bytes();
  },

  readText: async (bytes) => readParquetText(bytes),
};

/**
 * Writes a Parquet file. hyparquet-writer makes only the headers and the footer: its own pages make an object of
 * each value, at five times the cost.
 */
class FileWriter {
  private readonly parts: Uint8Array[] = [MAGIC];
  private readonly groups: RowGroup[] = [];
  private length = MAGIC.length;

  constructor(private readonly columns: Column[]) {}

  /** Adds a row group, given each column's pages. */
  addGroup(pages: Page[][]): void {
    const rowCount = (pages[0] ?? []).reduce((sum, page) => sum + page.rowCount, 0);
    if (rowCount === 0) return;
    const columns = this.columns.map((column, index) => this.addChunk(column, pages[index] as Page[], rowCount));
    const total_byte_size = columns.reduce((sum, chunk) => sum + (chunk.meta_data?.total_uncompressed_size ?? 0n), 0n);
    this.groups.push({ columns, total_byte_size, num_rows: BigInt(rowCount) });
  }

  bytes(): Buffer {
    const elements = this.columns.map(
      ({ name, type }): SchemaElement => ({ name, repetition_type: "OPTIONAL", ...encodingOf(type).element }),
    );
    const footer = new ByteWriter();
    writeMetadata(footer, {
      version: 1,
      created_by: "stagemerge",
      schema: [{ name: "row", num_children: elements.length }, ...elements],
      num_rows: this.groups.reduce((sum, { num_rows }) => sum + num_rows, 0n),
      row_groups: this.groups,
      metadata_length: 0,
    });
    return Buffer.concat([...this.parts, footer.getBytes(), MAGIC]);
  }

  private addChunk({ name, type }: Column, pages: Page[], rowsInGroup: number): ColumnChunk {
    const start = this.length;
    let uncompressed = 0;
    for (const { rowCount, size, compressed } of pages) {
      const header = new ByteWriter(64);
      writePageHeader(header, {
        type: "DATA_PAGE",
        uncompressed_page_size: size,
        compressed_page_size: compressed.length,
        data_page_header: {
          num_values: rowCount,
          encoding: "PLAIN",
          definition_level_encoding: "RLE",
          repetition_level_encoding: "RLE",
        },
      });
      this.parts.push(header.getBytes(), compressed);
      this.length += header.offset + compressed.length;
      uncompressed += header.offset + size;
    }
    return {
      file_offset: BigInt(start),
      meta_data: {
        type: encodingOf(type).element.type,
        encodings: ["PLAIN", "RLE"],
        path_in_schema: [name],
        codec: "SNAPPY",
        num_values: BigInt(rowsInGroup),
        total_uncompressed_size: BigInt(uncompressed),
        total_compressed_size: BigInt(this.length - start),
        data_page_offset: BigInt(start),
      },
    };
  }
}
