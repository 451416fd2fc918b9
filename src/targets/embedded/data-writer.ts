import { randomUUID } from "node:crypto";
import { rm, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import pLimit from "p-limit";
import { quoted } from "../../model/sql-template.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { DECLARED_TYPE } from "../../storage/delta/schema.js";
import { formatStatistics, type WrittenColumn } from "../../storage/delta/statistics.js";
import { syncFile } from "../../storage/disk.js";
import { MAX_STATEMENTS, rowsOf } from "../../storage/duckdb/database.js";
import { literal, pathLiteral, render } from "../../storage/duckdb/sql-text.js";
import { allEnded } from "./all-ended.js";
import { fileCount, UNCOMPRESSED_TAG } from "./file-sizes.js";
import { OWN_SUFFIX, type TableColumn, type TableVersion } from "./table-version.js";

/** As in Delta, only so many leading columns get statistics. Key columns get statistics wherever they stand. */
const COLUMNS_WITH_STATISTICS = 32;

/** A query for rows to write, with their estimated size. Its columns have the aliases of the table's. */
export interface RowQuery {
  sql: string;
  bytes: number;
}

type Entries<T> = { key: string; value: T }[];

interface CopyResult {
  count: bigint;
  column_statistics: Entries<Entries<string>>;
}

/**
 * Writes rows to new data files. A query that fills several files is split in the order of `keys`. A failure
 * leaves no file behind.
 */
export async function writeDataFiles(
  table: TableVersion,
  columns: TableColumn[],
  keys: TableColumn[],
  queries: RowQuery[],
): Promise<AddFile[]> {
  const writer = new DataWriter(table, columns, keys);
  // The largest go first, so that the other cores do not wait for one of them at the end.
  const largestFirst = queries.toSorted((a, b) => b.bytes - a.bytes);
  try {
    await inParallel(largestFirst, (query) => writer.write(query));
    return writer.added;
  } catch (error) {
    await Promise.all(writer.begun.map((path) => rm(path, { force: true })));
    throw error;
  }
}

/** Runs one more task at a time than DuckDB does, so that DuckDB has work while a file is being synced. */
async function inParallel<T>(items: T[], work: (item: T) => Promise<void>): Promise<void> {
  const limit = pLimit(MAX_STATEMENTS + 1);
  await allEnded(items.map((item) => limit(work, item)));
}

class DataWriter {
  readonly added: AddFile[] = [];
  readonly begun: string[] = [];

  constructor(
    private readonly table: TableVersion,
    private readonly columns: TableColumn[],
    private readonly keys: TableColumn[],
  ) {}

  async write({ sql, bytes }: RowQuery): Promise<void> {
    const { database } = this.table;
    const files = fileCount(bytes);
    if (files === 1) return this.writeFile(sql);
    const order = this.keys.length > 0 ? `ORDER BY ${this.keys.map(({ alias }) => `source.${alias}`).join(", ")}` : "";
    await database.withScratchTable(async (sorted) => {
      const [made] = await database.run<{ Count: bigint }>(
        `CREATE TABLE ${sorted} AS FROM (${sql}) AS source ${order}`,
      );
      const rowsPerFile = Math.ceil(Number(made?.Count) / files);
      const starts = Array.from({ length: files }, (_, index) => index * rowsPerFile);
      await inParallel(starts, (first) =>
        this.writeFile(`FROM ${sorted} WHERE rowid >= ${first} AND rowid < ${first + rowsPerFile}`),
      );
    });
  }

  private async writeFile(rows: string): Promise<void> {
    const path = newDataFilePath(this.table);
    this.begun.push(path);
    const columns = this.columns.map((column) => `${checked(column)} AS ${quoted(column.name)}`);
    const sql = render("write-data-file", { columns, rows, path: literal(path) });
    const sizeSql = render("file-bytes", { path: pathLiteral(path) });
    const [result, size] = await this.table.database.withConnection(async (connection) => {
      const [copied] = await rowsOf<CopyResult>(connection, sql);
      const [measured] = await rowsOf<{ bytes: bigint }>(connection, sizeSql);
      return [copied, measured] as const;
    });
    if (!result?.count) return rm(path, { force: true });
    const written = new Map(result.column_statistics.map(({ key, value }) => [key, value]));
    const statisticsOf = ({ name }: TableColumn): WrittenColumn =>
      Object.fromEntries((written.get(quoted(name)) ?? []).map(({ key, value }) => [key, value]));
    const measures = { rowCount: Number(result.count), uncompressedBytes: Number(size?.bytes), statisticsOf };
    this.added.push(await finishDataFile(path, this.columns, this.keys, measures));
  }
}

export function newDataFilePath(table: TableVersion): string {
  return join(table.log.tableFolder, `part-${randomUUID()}${OWN_SUFFIX}`);
}

interface Measures {
  rowCount: number;
  uncompressedBytes: number;
  statisticsOf(column: TableColumn): WrittenColumn;
}

/** Makes a new data file durable, and returns the action that adds it. */
export async function finishDataFile(
  path: string,
  columns: TableColumn[],
  keys: TableColumn[],
  { rowCount, uncompressedBytes, statisticsOf }: Measures,
): Promise<AddFile> {
  const [{ size }] = await Promise.all([stat(path), syncFile(path)]);
  const described = new Set([...columns.slice(0, COLUMNS_WITH_STATISTICS), ...keys]);
  return {
    path: basename(path),
    partitionValues: {},
    size,
    modificationTime: Date.now(),
    dataChange: true,
    stats: formatStatistics(
      rowCount,
      Array.from(described, (column) => [column.field, statisticsOf(column)]),
    ),
    tags: { [UNCOMPRESSED_TAG]: String(uncompressedBytes) },
  };
}

/** Whether a value of the column's type may still be refused. */
export function hasConstraint(column: TableColumn): boolean {
  return checked(column) !== `source.${column.alias}`;
}

/** A column's value, which fails the statement where it breaks NOT NULL or `varchar(n)`. */
function checked({ field, alias }: TableColumn): string {
  const value = `source.${alias}`;
  const refuse = (test: string, problem: string): string =>
    `WHEN ${test} THEN error(${literal(`the column ${field.name} ${problem}`)})`;
  const length = /^varchar\((\d+)\)$/.exec(String(field.metadata[DECLARED_TYPE]))?.[1];
  const checks = [
    ...(field.nullable ? [] : [refuse(`${value} IS NULL`, "is NOT NULL, and a row has no value for it")]),
    ...(length ? [refuse(`length(${value}) > ${length}`, `is varchar(${length}), and a value is longer`)] : []),
  ];
  return checks.length > 0 ? `CASE ${checks.join(" ")} ELSE ${value} END` : value;
}
