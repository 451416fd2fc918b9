import { resolve } from "node:path";
import type { SourceType } from "../../model/change.js";
import { type Cell, isColumnType } from "../../model/column.js";
import { quoted } from "../../model/sql-template.js";
import type { Value } from "../../model/values/value.js";
import { typeNameOfSql } from "../../storage/delta/schema.js";
import { resultPages } from "../../storage/duckdb/cells.js";
import { Database } from "../../storage/duckdb/database.js";
import { INSTANT, parquetFiles, pathLiteral, withoutZone } from "../../storage/duckdb/sql-text.js";
import type { SourceColumn, SourceRow } from "../database/source-rows.js";
import { isNumeric, numberValue } from "../database/spelling.js";
import { spellingOf } from "../segments/text-rows.js";
import type { Expectation, ExportFile } from "./export-file.js";
import { ask, unreadable } from "./parquet-segments.js";

interface Described {
  name: string;
  type: string;
  is_instant: boolean;
}

interface ParquetColumn extends SourceColumn {
  selected: string;
  /** The type of `selected`. */
  sqlType: string;
}

/** The types that DuckDB reads back from a Parquet file just as it wrote them. */
const KEPT_AS_THEY_ARE =
  /^(BOOLEAN|U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d,]+\)|VARCHAR|BLOB|UUID|DATE|TIMESTAMP( WITH TIME ZONE)?)$/;

export async function openParquetExport(path: string, expected: Expectation): Promise<ExportFile> {
  const file = pathLiteral(resolve(path));
  const scan = parquetFiles(resolve(path));
  const instants = `SELECT name FROM parquet_schema(${file}) WHERE type = 'INT96'`;
  const description = `SELECT column_name AS name, column_type AS type, column_name IN (${instants}) AS is_instant FROM (DESCRIBE FROM ${scan})`;
  const stored = (await ask<Described>(path, description)).map(
    ({ name, type, is_instant }): ParquetColumn => ({ name, ...selectionOf(quoted(name), type, is_instant) }),
  );
  const meant = expected.columnsOf(stored.map(({ name }) => name));
  const columns = stored.flatMap((column, index) => (meant[index] ? [{ ...column, name: meant[index].name }] : []));

  async function* read(needed?: string[]): AsyncIterable<SourceRow[]> {
    const selected = columns.map((column) =>
      needed?.includes(column.name) === false ? "NULL" : withoutZone(column.selected, column.sqlType),
    );
    const spellers = columns.map(({ type }) => spellerFor(type));
    const place = `${path}, row `;
    let count = 0;
    for await (const page of query(path, `SELECT ${selected} FROM ${scan}`)) {
      yield page.map((cells) => ({
        place: place + ++count,
        values: spellers.map((spell, index) => (cells[index] === null ? null : spell(cells[index] as string))),
      }));
    }
  }
  // A column of that name would hide the numbers by which rows are chosen.
  const hidesRowNumbers = stored.some(({ name }) => name.toLowerCase() === "file_row_number");
  const canBeCopied = !hidesRowNumbers && columns.every(({ sqlType }) => KEPT_AS_THEY_ARE.test(sqlType));
  const copied = columns.map(({ type, sqlType, selected }) => ({ sqlType, spelling: spellingOf(type), selected }));
  return {
    columns: columns.map(({ name, type }) => ({ name, type })),
    read,
    parquet: canBeCopied ? { path, columns: copied } : undefined,
  };
}

/** A time without a zone stays without one, for `timeZone` to apply. Spark's INT96 is in UTC and does not say so. */
function selectionOf(column: string, sqlType: string, isInstant: boolean): Omit<ParquetColumn, "name"> {
  if (isInstant) return { type: "timestamp", selected: `${column}::${INSTANT}`, sqlType: INSTANT };
  if (sqlType === INSTANT || sqlType === "TIMESTAMP") return { type: "timestamp", selected: column, sqlType };
  if (/^TIMESTAMP\w+$/.test(sqlType)) return { type: "timestamp", selected: `${column}::VARCHAR`, sqlType: "VARCHAR" };
  if (/^U\w*INT(EGER)?$/.test(sqlType)) return { type: "number", selected: column, sqlType };
  const type = typeNameOfSql(sqlType);
  return { type: isColumnType(type) ? type : "string", selected: column, sqlType };
}

function spellerFor(type: SourceType | undefined): (cell: string) => Value {
  if (type === "boolean") return (cell) => cell === "true";
  return isNumeric(type) ? numberValue : String;
}

async function* query(path: string, sql: string): AsyncIterable<Cell[][]> {
  const database = await Database.open();
  const connection = await database.connect();
  try {
    yield* resultPages(await connection.stream(sql));
  } catch (cause) {
    throw unreadable(path, cause);
  } finally {
    connection.closeSync();
    await database.close();
  }
}
