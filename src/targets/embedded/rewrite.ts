import { type Cell, decimalOf } from "../../model/column.js";
import type { RewrittenColumn } from "../../model/engine.js";
import { type InPlaceChange, inPlaceChange } from "../../model/in-place-change.js";
import { withPartFills } from "../../model/part-fills.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { withClustering } from "../../storage/delta/clustering.js";
import { withFields } from "../../storage/delta/column-mapping.js";
import { layoutOf } from "../../storage/delta/definition.js";
import type { TableDefinition } from "../../storage/delta/log-state.js";
import { DECLARED_TYPE, type Field, newField } from "../../storage/delta/schema.js";
import type { Edit } from "../../storage/delta/transaction.js";
import { render } from "../../storage/duckdb/sql-text.js";
import { allWritten, clusteringOf, imageValue, type RowQuery, writeDataFiles } from "./data-writer.js";
import { filesToCompact, pack } from "./file-sizes.js";
import { columnsOf, type TableColumn, type TableVersion } from "./table-version.js";

/** Gives the table these columns. Unless column mapping spares that, it writes every data file anew. */
export async function prepareRewrite(
  table: TableVersion,
  wanted: RewrittenColumn[],
  partitionBy: string[] | undefined,
): Promise<Edit> {
  const { mapsColumns = false, hasChangeFeed } = layoutOf(table.state);
  const keepsPlaces = !partitionBy && (mapsColumns || hasChangeFeed);
  const change = keepsPlaces ? inPlaceChange(table.columns, wanted, mapsColumns) : undefined;
  const definition = redefined(table, wanted, change, partitionBy);
  const columns = columnsOf(definition);
  const isKept = (column: RewrittenColumn, place: number): boolean =>
    change?.assigned.includes(column) === false ||
    (place >= table.columns.length && "fill" in column && column.fill === null && !column.partFills);
  if (change && wanted.every(isKept))
    return { operation: change.renames.length > 0 ? "RENAME COLUMN" : "ADD COLUMNS", definition };

  const values = columns.map((target, index) => {
    const column = wanted[index] as RewrittenColumn;
    const value = "from" in column ? copied(table.column(column.from), target) : constant(column.fill, target);
    const cast = (sql: string): string => `CAST(${sql} AS ${target.sqlType})`;
    return withPartFills(cast(value), column, {
      fill: (cell) => cast(constant(cell, target)),
      equals: (name, text) => `old.${table.column(name).alias} = ${constant(text, table.column(name))}`,
    });
  });
  const [added, changeFiles] = await allWritten(
    table,
    table.files,
    copyFiles(table, table.files, columns, values),
    change && hasChangeFeed ? writeUpdates(table, columns, values) : Promise.resolve([]),
  );
  const operation = change ? "UPDATE" : "REPLACE TABLE AS SELECT";
  return { operation, definition, added, removed: table.files, changeFiles };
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

/** Partitioning and clustering follow a column to its new name, and do without one that is gone. */
function redefined(
  table: TableVersion,
  wanted: RewrittenColumn[],
  change: InPlaceChange | undefined,
  partitionBy: string[] | undefined,
): TableDefinition {
  const { state } = table;
  const fields = wanted.map((column, place): Field => {
    if (!change) return fieldFor(table, column);
    const old = table.columns[place]?.field;
    return old
      ? { ...old, name: column.name, nullable: old.nullable || change.assigned.includes(column) }
      : newField(column);
  });
  const follow = (name: string): string[] => {
    const old = table.column(name);
    const column = change
      ? wanted[table.columns.indexOf(old)]
      : (wanted.find((one) => "from" in one && table.column(one.from) === old) ??
        wanted.find((one) => one.name === old.name));
    return column ? [column.name] : [];
  };
  const partitionColumns = partitionBy ?? state.metadata.partitionColumns.flatMap(follow);
  const metadata = { ...withFields(state.metadata, fields), partitionColumns };
  const definition = { protocol: state.protocol, metadata, domains: state.domains };
  const { clusterBy } = layoutOf(state);
  return clusterBy ? withClustering(definition, clusterBy.flatMap(follow)) : definition;
}

function copyFiles(
  table: TableVersion,
  files: AddFile[],
  columns: TableColumn[],
  values: string[],
): Promise<AddFile[]> {
  const selected = columns.map(({ alias }, index) => `${values[index]} AS ${alias}`);
  const [first] = clusteringOf(table.columns);
  const queries = pack(table.state, files, first?.stored.name).map(
    ({ files, bytes }): RowQuery => ({
      sql: async (scanner) => `SELECT ${selected.join(", ")} FROM (${await scanner.rows(files)}) AS old`,
      bytes,
    }),
  );
  return writeDataFiles(table, { columns, keys: [] }, queries);
}

/** Writes change files that show every row as updated. A new column was NULL before. */
function writeUpdates(table: TableVersion, columns: TableColumn[], values: string[]): Promise<AddFile[]> {
  const images = columns.map((column, place) =>
    imageValue(column, table.columns[place] ? `old.${column.alias}` : "NULL", values[place] as string),
  );
  const queries = pack(table.state, table.files).map(
    ({ files, bytes }): RowQuery => ({
      sql: async (scanner) => render("rewritten-rows", { columns: images, old: await scanner.rows(files) }),
      bytes: 2 * bytes,
    }),
  );
  return writeDataFiles(table, { columns, keys: [], isChangeData: true }, queries);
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
