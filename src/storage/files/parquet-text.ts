// Reads back the string columns of a file that parquet.ts has written. hyparquet reads the footer and the page headers.
// Its own reader of values would make an object of each.

import { type ColumnMetaData, parquetMetadata } from "hyparquet";
import { deserializeTCompactProtocol, readVarInt } from "hyparquet/src/thrift.js";
import { TextColumn } from "../../model/values/text-column.js";
import { uncompressSnappy } from "./snappy.js";

/** A file ends with its footer's length, and four letters. */
const TAIL_BYTES = 8;

export function readParquetText(file: Buffer): Map<string, TextColumn> {
  const footerStart = file.length - TAIL_BYTES - file.readUInt32LE(file.length - TAIL_BYTES);
  const { schema, row_groups, num_rows } = parquetMetadata(new Uint8Array(file.subarray(footerStart - 4)).buffer);
  const columns = new Map<string, TextColumn>();
  for (const [index, { name }] of schema.slice(1).entries()) {
    const column = new TextColumn(Number(num_rows));
    for (const group of row_groups) readChunk(file, group.columns[index]?.meta_data as ColumnMetaData, column);
    columns.set(name, column);
  }
  return columns;
}

function readChunk(file: Buffer, chunk: ColumnMetaData, column: TextColumn): void {
  const reader = { view: viewOf(file), offset: Number(chunk.data_page_offset) };
  for (const end = reader.offset + Number(chunk.total_compressed_size); reader.offset < end; ) {
    const { field_3: compressedSize, field_5: dataPage } = deserializeTCompactProtocol(reader);
    readPage(uncompressSnappy(file.subarray(reader.offset, reader.offset + compressedSize)), dataPage.field_1, column);
    reader.offset += compressedSize;
  }
}

/** A page has the length of its definition levels, their one bit-packed run, and each value after its length. */
function readPage(page: Buffer, rowCount: number, column: TextColumn): void {
  const view = viewOf(page);
  const levels = { view, offset: 4 };
  readVarInt(levels);
  let at = 4 + view.getUint32(0, true);
  for (let row = 0; row < rowCount; row++) {
    if ((page[levels.offset + (row >>> 3)] as number) & (1 << (row & 7))) {
      const start = at + 4;
      at = start + view.getUint32(at, true);
      column.push(page, start, at);
    } else column.append(undefined);
  }
}

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
