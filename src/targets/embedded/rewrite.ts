import { type Cell, decimalOf } from "../../model/column.js";
import type { RewrittenColumn } from "../../model/engine.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { DECLARED_TYPE, type Field, formatSchema, newField } from "../../storage/delta/schema.js";
import type { Edit } from "../../storage/delta/transaction.js";
import { type RowQuery, writeDataFiles } from "./data-writer.js";
import { filesToCompact, pack } from "./file-sizes.js";
import { columnsOf, type TableColumn, type TableVersion } from "./table-version.js";

/** Writes every data file anew, with these columns. */
export async function prepareRewrite(table: TableVersion, wanted: RewrittenColumn[]): Promise<Edit> {
  const fields = wanted.map((column) => fieldFor(table, column));
  const metadata = { ...table.state.metadata, schemaString: formatSchema(fields) };
  const columns = columnsOf(fields);
  const values = columns.map((target, index) => {
    const column = wanted[index] as RewrittenColumn;
    const value = "from" in column ? copied(table.column(column.from), target) : constant(column.fill, target);
    return `CAST(${value} AS ${target.sqlType}) AS ${target.alias}`;
  });
  const added = await copyFiles(table, table.files, columns, values);
  return { operation: "REPLACE TABLE AS SELECT", metadata, added, removed: table.files };
}

/**
 * Joins small files, if they have piled up. Merges do so themselves, so these are mostly other writers'.
 * A `purge` also writes anew every file that has a deletion vector, without the deleted rows.
 */
export async function prepareCompaction(table: TableVersion, purge: boolean): Promise<Edit | undefined> {
  const purged = purge ? table.files.filter((file) => file.deletionVector) : [];
  const removed = [...new Set([...purged, ...filesToCompact(table.state)])];
  if (removed.length === 0) return undefined;
  const values = table.columns.map(({ alias }) => alias);
  return { operation: "OPTIMIZE", added: await copyFiles(table, removed, table.columns, values), removed };
}

function copyFiles(
  table: TableVersion,
  files: AddFile[],
  columns: TableColumn[],
  values: string[],
): Promise<AddFile[]> {
  const queries = pack(table.state, files).map(
    ({ files, bytes }): RowQuery => ({
      sql: async (scanner) => `SELECT ${values.join(", ")} FROM (${await scanner.rows(files)}) AS old`,
      bytes,
    }),
  );
  return writeDataFiles(table, columns, [], queries);
}

/** A copied column keeps its comment and its NOT NULL. */
function fieldFor(table: TableVersion, column: RewrittenColumn): Field {
  if (!("from" in column)) return newField(column);
  const { field, type } = table.column(column.from);
  if (type === column.type) return { ...field, name: column.name };
  return { ...newField(column), nullable: field.nullable, metadata: { ...field.metadata, [DECLARED_TYPE]: undefined } };
}

function copied(source: TableColumn, target: TableColumn): string {
  const value = `old.${source.alias}`;
  if (target.type !== "string" || !decimalOf(source.type)?.scale) return value;
  // DuckDB prints 0.5 as 0.50 or .50, depending on the type.
  return String.raw`rtrim(rtrim(regexp_replace(${value}::VARCHAR, '^(-?)\.', '\10.'), '0'), '.')`;
}

/** Spells a value in hexadecimal digits, since a statement cannot hold every character. */
function constant(cell: Cell, { type }: TableColumn): string {
  if (cell === null) return "NULL";
  const bytes = `from_hex('${Buffer.from(cell, type === "binary" ? "base64" : "utf8").toString("hex")}')`;
  return type === "binary" ? bytes : `decode(${bytes})`;
}
