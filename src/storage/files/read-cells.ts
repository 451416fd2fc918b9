// Reads back the typed files that `FileFormat.write` makes.

import { PassThrough } from "node:stream";
import { pipeline } from "node:stream/promises";
import avsc from "avsc";
import type { CellOrCount } from "../../model/cell-or-count.js";
import { type Cell, type ColumnType, decimalOf } from "../../model/column.js";
import type { FormatName } from "../../model/store.js";
import { formatDate } from "../../model/values/calendar.js";
import { floatText, fromTwosComplement, fromUnscaled } from "../../model/values/decimal.js";
import { formatTimestamp } from "../../model/values/time.js";
import { resultPages } from "../duckdb/cells.js";
import { scratchFile, withScratchFolder } from "../duckdb/shared-database.js";
import { parquetFiles } from "../duckdb/sql-text.js";
import { exactLong } from "./avro.js";
import { parquetCells } from "./parquet-cells.js";

export interface FileCells {
  names: string[];
  rows: Cell[][];
}

/** `typeOf` gives the type with which a column was written. */
export function readCells(
  format: FormatName,
  bytes: Buffer,
  typeOf: (name: string) => ColumnType | undefined,
): Promise<FileCells> {
  return format === "avro" ? readAvro(bytes, typeOf) : readParquet(bytes);
}

function readParquet(bytes: Buffer): Promise<FileCells> {
  return withScratchFolder(async (database, folder) => {
    const sql = `SELECT * FROM ${parquetFiles(await scratchFile(folder, "rows.parquet", bytes))}`;
    return database.withConnection(async (connection) => {
      const result = await connection.run(sql);
      const pages: Cell[][][] = [];
      for await (const page of resultPages(result)) pages.push(page);
      return { names: result.columnNames(), rows: pages.flat() };
    });
  });
}

/** Like `readCells`, a few thousand rows at a time. `types` are those of the file's columns, in order. */
export async function* cellPages(
  format: FormatName,
  bytes: Buffer,
  types: ColumnType[],
): AsyncIterable<CellOrCount[][]> {
  if (format === "parquet") return yield* parquetCells(bytes, types);
  let page: Cell[][] = [];
  for await (const record of avroDecoder().end(bytes)) {
    if (page.push(Object.values(record).map((value, at) => avroCell(value, types[at] as ColumnType))) < 2048) continue;
    yield page;
    page = [];
  }
  if (page.length > 0) yield page;
}

/** Like `cellPages`, for a Parquet file that DuckDB has written. */
export async function* dataFilePages(bytes: Buffer): AsyncIterable<Cell[][]> {
  const pages = new PassThrough({ objectMode: true, highWaterMark: 1 });
  const reading = withScratchFolder(async (database, folder) => {
    const sql = `SELECT * FROM ${parquetFiles(await scratchFile(folder, "rows.parquet", bytes))}`;
    // `withConnection` would keep a merge's statements waiting for a slow reader.
    const connection = await database.connect();
    try {
      await pipeline(resultPages(await connection.stream(sql)), pages);
    } finally {
      connection.closeSync();
    }
  }).catch((error: Error) => pages.destroy(error));
  try {
    yield* pages;
  } finally {
    await reading;
  }
}

function avroDecoder(): avsc.streams.BlockDecoder {
  const typeHook = (part: unknown): avsc.Type | undefined =>
    part === "long" || (part as { type?: unknown })?.type === "long" ? exactLong : undefined;
  return new avsc.streams.BlockDecoder({ parseHook: (schema) => avsc.Type.forSchema(schema, { typeHook }) });
}

async function readAvro(bytes: Buffer, typeOf: (name: string) => ColumnType | undefined): Promise<FileCells> {
  const decoder = avroDecoder();
  const file: FileCells = { names: [], rows: [] };
  decoder.on("metadata", ({ fields }: avsc.types.RecordType) => file.names.push(...fields.map(({ name }) => name)));
  for await (const record of decoder.end(bytes))
    file.rows.push(file.names.map((name) => avroCell(record[name], typeOf(name) ?? "string")));
  return file;
}

function avroCell(value: unknown, type: ColumnType): Cell {
  if (value === null) return null;
  const decimal = decimalOf(type);
  if (decimal) return fromUnscaled(fromTwosComplement(value as Buffer), decimal.scale);
  if (type === "binary") return (value as Buffer).toString("base64");
  if (type === "date") return formatDate(value as number);
  if (type === "timestamp") return formatTimestamp(value as bigint);
  if (Object.is(value, -0)) return "-0";
  return type === "float" ? floatText(value as number) : String(value);
}
