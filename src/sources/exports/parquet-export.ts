import { resolve } from "node:path";
import type { SourceType } from "../../model/change.js";
import { type Cell, isColumnType } from "../../model/column.js";
import { messageOf, StagemergeError } from "../../model/errors.js";
import { quoted } from "../../model/sql-template.js";
import type { Value } from "../../model/values/value.js";
import { typeNameOfSql } from "../../storage/delta/schema.js";
import { resultPages } from "../../storage/duckdb/cells.js";
import { Database } from "../../storage/duckdb/database.js";
import { pathLiteral } from "../../storage/duckdb/sql-text.js";
import type { SourceColumn, SourceRow } from "../database/source-rows.js";
import { isNumeric, numberValue } from "../database/spelling.js";
import type { Expectation, ExportFile } from "./export-file.js";

interface ParquetColumn extends SourceColumn {
  selected: string;
}

export async function openParquetExport(path: string, expected: Expectation): Promise<ExportFile> {
  const file = pathLiteral(resolve(path));
  // A folder such as day=1 must not add a column.
  const scan = `read_parquet(${file}, hive_partitioning = false)`;
  const instants = `SELECT name FROM parquet_schema(${file}) WHERE type = 'INT96'`;
  const description = `SELECT column_name, column_type, column_name IN (${instants}) FROM (DESCRIBE FROM ${scan})`;
  const stored: ParquetColumn[] = [];
  for await (const page of query(path, description) as AsyncIterable<[string, string, string][]>)
    for (const [name, sqlType, isInstant] of page)
      stored.push({ name, ...selectionOf(quoted(name), sqlType, isInstant === "true") });
  const meant = expected.columnsOf(stored.map(({ name }) => name));
  const columns = stored.flatMap((column, index) => (meant[index] ? [{ ...column, name: meant[index].name }] : []));

  async function* read(needed?: string[]): AsyncIterable<SourceRow[]> {
    const selected = columns.map(({ name, selected }) => (needed?.includes(name) === false ? "NULL" : selected));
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
  return { columns: columns.map(({ name, type }) => ({ name, type })), read };
}

/** A time without a zone stays without one, for `timeZone` to apply. Spark's INT96 is in UTC and does not say so. */
function selectionOf(column: string, sqlType: string, isInstant: boolean): Omit<ParquetColumn, "name"> {
  if (sqlType === "TIMESTAMP WITH TIME ZONE" || isInstant) return { type: "timestamp", selected: column };
  if (/^TIMESTAMP\w*$/.test(sqlType)) return { type: "timestamp", selected: `${column}::VARCHAR` };
  if (/^U\w*INT(EGER)?$/.test(sqlType)) return { type: "number", selected: column };
  const type = typeNameOfSql(sqlType);
  return { type: isColumnType(type) ? type : "string", selected: column };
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
    const fix = "Check that it is a whole Parquet file, or export the table again.";
    throw new StagemergeError("input", `Cannot read ${path}: ${messageOf(cause)}`, { fix, cause });
  } finally {
    connection.closeSync();
    await database.close();
  }
}
