import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Column } from "../../model/column.js";
import type { KeyColumn, MergeRequest, RowFiles } from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import { deltaType, sqlType } from "../../storage/delta/schema.js";
import { literal, type ScannedColumn, scan } from "../../storage/duckdb/sql-text.js";
import type { TableColumn, TableVersion } from "./table-version.js";

/** `RowFiles` whose `paths` are on the local disk. */
export type StagedRows = Omit<RowFiles, "folder">;

/** A column that a merge's files have beside the table's. `ofWholeRow` is SQL for its value where they lack it. */
interface Marker extends ScannedColumn {
  ofWholeRow: string;
}

export const DELETED: Marker = { name: "deleted", alias: "deleted", sqlType: "BOOLEAN", ofWholeRow: "false" };
export const ABSENT: Marker = { name: "absent", alias: "absent", sqlType: "VARCHAR", ofWholeRow: "NULL::VARCHAR" };

/** Whether a merge changes only the rows of its keys, and needs none of their old values. */
export function hasWholeRows(table: TableVersion, { others, partialColumns, files }: MergeRequest): boolean {
  return !others && partialColumns.length === 0 && files.columns.length === table.columns.length;
}

/** Runs `work` with the staged files on the local disk, downloading them if the store is a bucket. */
export async function withStagedRows<T>(
  store: Store,
  tempFolder: string,
  files: RowFiles,
  work: (staged: StagedRows) => Promise<T>,
): Promise<T> {
  // A cleaner of temporary files may have removed the folder.
  await mkdir(tempFolder, { recursive: true, mode: 0o700 });
  const copies = await mkdtemp(join(tempFolder, "staged-"));
  try {
    const paths: string[] = [];
    for (const path of files.paths) paths.push(await localPath(store, path, join(copies, `${paths.length}.parquet`)));
    return await work({ ...files, paths });
  } finally {
    await rm(copies, { recursive: true, force: true });
  }
}

/** Where DuckDB can read an object: in place if the store is a folder, else at `copy`. */
export async function localPath(store: Store, path: string, copy: string): Promise<string> {
  const url = store.locate(path);
  const local = url.startsWith("file:") ? fileURLToPath(url) : copy;
  const fetched = local === copy && (await store.get(path));
  if (fetched) await writeFile(copy, fetched);
  if (!existsSync(local)) throw new StagemergeError("engine", `the staged file ${url} is missing`);
  return local;
}

/** A query that reads the `wanted` columns from the staged files, under the table's aliases and types, and then `extra`. */
export function scanStaged(
  table: TableVersion,
  { paths, columns, areDataFiles }: StagedRows,
  extra: Marker[] = [],
  wanted: TableColumn[] = table.columns,
): string {
  const read = columns.flatMap((column, i) => {
    const target = table.column(column.name);
    const stored = {
      name: areDataFiles ? column.name : `c${i}`,
      alias: target.alias,
      sqlType: sqlType(deltaType(column.type)),
    };
    return wanted.includes(target) ? [{ stored, value: converted(column, target) }] : [];
  });
  const markers = extra.map(({ alias, ofWholeRow }) => (areDataFiles ? `${ofWholeRow} AS ${alias}` : alias));
  const scanned = [...read.map(({ stored }) => stored), ...(areDataFiles ? [] : extra)];
  return `SELECT ${[...read.map(({ value }) => value), ...markers].join(", ")} FROM (${scan(paths, scanned)})`;
}

/** The condition on which a row of `old` and one of `change` match. */
export function sameKey(table: TableVersion, keys: KeyColumn[]): string {
  const conditions = keys.map(({ name, hasNull }) => {
    const { alias } = table.column(name);
    return `old.${alias} ${hasNull ? "IS NOT DISTINCT FROM" : "="} change.${alias}`;
  });
  return conditions.join(" AND ") || "false";
}

/** Converts a staged value exactly, or fails. The column's type may have changed since staging, and a cast would round. */
function converted(column: Column, target: TableColumn): string {
  const value = target.alias;
  if (target.type === column.type) return value;
  const cast = `TRY_CAST(${value} AS ${target.sqlType})`;
  const isExact = `TRY_CAST(${cast} AS ${sqlType(deltaType(column.type))}) IS NOT DISTINCT FROM ${value}`;
  const problem = `the column ${target.name} is ${target.type}, and a staged ${column.type} does not fit`;
  return `CASE WHEN ${isExact} THEN ${cast} ELSE error(${literal(problem)}) END AS ${value}`;
}
