import {
  DuckDBArrayValue,
  DuckDBBlobValue,
  DuckDBDateValue,
  DuckDBDecimalValue,
  DuckDBListValue,
  DuckDBMapValue,
  type DuckDBResult,
  DuckDBStructValue,
  DuckDBTimestampTZValue,
  DuckDBTimestampValue,
  type DuckDBType,
  DuckDBTypeId,
  type DuckDBValue,
} from "@duckdb/node-api";
import duckdb, { type DataChunk } from "@duckdb/node-bindings";
import type { Cell } from "../../model/column.js";
import type { TypedName } from "../../model/engine.js";
import { formatDate } from "../../model/values/calendar.js";
import { floatText, fromUnscaled } from "../../model/values/decimal.js";
import { formatTimestamp } from "../../model/values/time.js";
import { typeNameOfSql } from "../delta/schema.js";
import type { Database } from "./database.js";
import { textOf, valuesOf } from "./read-values.js";
import { vectorReader } from "./vector-cells.js";

export function resultColumns(result: DuckDBResult): TypedName[] {
  return result.columnTypes().map((type, index) => ({
    name: result.columnName(index),
    // HUGEINT is the type of a sum of integers.
    type: type.typeId === DuckDBTypeId.HUGEINT ? "decimal(38,0)" : typeNameOfSql(type.toString()),
  }));
}

export async function* resultPages(result: DuckDBResult): AsyncIterable<Cell[][]> {
  const types = result.columnTypes();
  for await (const { chunk, rowCount } of result) {
    const rows = Array.from({ length: rowCount }, () => new Array<Cell>(types.length));
    for (const [index, type] of types.entries()) fillColumn(rows, index, chunk, type);
    yield rows;
  }
}

function fillColumn(rows: Cell[][], index: number, chunk: DataChunk, type: DuckDBType): void {
  const vector = duckdb.data_chunk_get_vector(chunk, index);
  const [read, values] = [vectorReader(vector, rows.length, type), valuesOf(vector, rows.length, type)];
  for (let row = 0; row < rows.length; row++) {
    const cell = read(row);
    (rows[row] as Cell[])[index] = cell === undefined ? toCell(values.getItem(row), type) : cell;
  }
}

/** Runs a query with a small result. */
export function cellsOf(database: Database, sql: string): Promise<Cell[][]> {
  return database.withConnection(async (connection) => {
    let rows: Cell[][] = [];
    for await (const page of resultPages(await connection.run(sql))) rows = rows.concat(page);
    return rows;
  });
}

function toCell(value: DuckDBValue, type: DuckDBType): Cell {
  if (value === null || typeof value === "string") return value;
  if (typeof value === "bigint") return String(value);
  if (type.typeId === DuckDBTypeId.VARCHAR) return textOf(value);
  if (type.typeId === DuckDBTypeId.FLOAT) return floatText(value as number);
  if (value instanceof DuckDBDecimalValue) return fromUnscaled(value.value, value.scale);
  if (value instanceof DuckDBBlobValue) return Buffer.from(value.bytes).toString("base64");
  if (value instanceof DuckDBDateValue) {
    return value.isFinite ? formatDate(value.days) : `${value.days < 0 ? "-" : ""}infinity`;
  }
  if ((value instanceof DuckDBTimestampTZValue || value instanceof DuckDBTimestampValue) && value.isFinite) {
    return formatTimestamp(value.micros);
  }
  return nestedJson(value, type) ?? String(value);
}

function nestedJson(value: DuckDBValue, type: DuckDBType): string | undefined {
  if ((value instanceof DuckDBListValue || value instanceof DuckDBArrayValue) && "valueType" in type) {
    return `[${value.items.map((item) => toJson(item, type.valueType)).join(",")}]`;
  }
  const member = (name: Cell, item: DuckDBValue, itemType: DuckDBType): string =>
    `${JSON.stringify(name)}:${toJson(item, itemType)}`;
  if (value instanceof DuckDBMapValue && type.typeId === DuckDBTypeId.MAP) {
    return `{${value.entries.map((entry) => member(toCell(entry.key, type.keyType), entry.value, type.valueType))}}`;
  }
  if (value instanceof DuckDBStructValue && type.typeId === DuckDBTypeId.STRUCT) {
    return `{${type.entryNames.map((name) => member(name, value.entries[name] ?? null, type.typeForEntry(name)))}}`;
  }
  return undefined;
}

function toJson(value: DuckDBValue, type: DuckDBType): string {
  const isBare =
    ["boolean", "bigint"].includes(typeof value) || Number.isFinite(value) || value instanceof DuckDBDecimalValue;
  return nestedJson(value, type) ?? (isBare ? String(toCell(value, type)) : JSON.stringify(toCell(value, type)));
}
