// Reads back the string columns of a file that parquet.ts has written. hyparquet reads the footer and the page headers.
// Its own reader of values would make an object of each.

import { type ColumnMetaData, type FileMetaData, parquetMetadata, type RowGroup } from "hyparquet";
import { deserializeTCompactProtocol, readVarInt } from "hyparquet/src/thrift.js";
import { TextColumn } from "../../model/values/text-column.js";
import { uncompressSnappy } from "./snappy.js";

/** A file ends with its footer's length, and four letters. */
const TAIL_BYTES = 8;

export interface StoredPage {
  rowCount: number;
  /** A bit for each row, set unless it is NULL. */
  defined: Buffer;
  values: Buffer;
}

export function readParquetText(file: Buffer): Map<string, TextColumn> {
  const { schema, row_groups, num_rows } = footerOf(file);
  const columns = new Map<string, TextColumn>();
  for (const [index, { name }] of schema.slice(1).entries()) {
    const column = new TextColumn(Number(num_rows));
    for (const group of row_groups) for (const page of pagesOf(file, group, index)) readTexts(page, column);
    columns.set(name, column);
  }
  return columns;
}

export function footerOf(file: Buffer): FileMetaData {
  const footerStart = file.length - TAIL_BYTES - file.readUInt32LE(file.length - TAIL_BYTES);
  return parquetMetadata(new Uint8Array(file.subarray(footerStart - 4)).buffer);
}

/** One column's pages. Each has the length of its definition levels, their one bit-packed run, and then its values. */
export function* pagesOf(file: Buffer, group: RowGroup, column: number): Generator<StoredPage> {
  const chunk = group.columns[column]?.meta_data as ColumnMetaData;
  const reader = { view: viewOf(file), offset: Number(chunk.data_page_offset) };
  for (const end = reader.offset + Number(chunk.total_compressed_size); reader.offset < end; ) {
    const { field_3: compressedSize, field_5: dataPage } = deserializeTCompactProtocol(reader);
    const page = uncompressSnappy(file.subarray(reader.offset, reader.offset + compressedSize));
    reader.offset += compressedSize;
    const levels = { view: viewOf(page), offset: 4 };
    readVarInt(levels);
    const values = page.subarray(4 + page.readUInt32LE(0));
    yield { rowCount: dataPage.field_1, defined: page.subarray(levels.offset), values };
  }
}

export function isSet(bits: Buffer, index: number): boolean {
  return ((bits[index >>> 3] as number) & (1 << (index & 7))) !== 0;
}

/** Each text follows its length. */
function readTexts({ rowCount, defined, values }: StoredPage, column: TextColumn): void {
  const view = viewOf(values);
  for (let row = 0, at = 0; row < rowCount; row++) {
    if (isSet(defined, row)) {
      const start = at + 4;
      at = start + view.getUint32(at, true);
      column.push(values, start, at);
    } else column.append(undefined);
  }
}

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
