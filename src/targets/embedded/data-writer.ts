import { randomUUID } from "node:crypto";
import { stat } from "node:fs/promises";
import { quoted } from "../../model/sql-template.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { DECLARED_TYPE } from "../../storage/delta/schema.js";
import { formatStatistics, type WrittenColumn } from "../../storage/delta/statistics.js";
import { discard } from "../../storage/delta/transaction.js";
import { rowsOf } from "../../storage/duckdb/database.js";
import { literal, pathLiteral, render } from "../../storage/duckdb/sql-text.js";
import { fileCount, UNCOMPRESSED_TAG } from "./file-sizes.js";
import { inParallel } from "./in-parallel.js";
import { OWN_SUFFIX, type Scanner } from "./scanner.js";
import type { TableColumn, TableVersion } from "./table-version.js";

/** As in Delta, only so many leading columns get statistics. Key columns get statistics wherever they stand. */
const COLUMNS_WITH_STATISTICS = 32;

/** A query for rows to write, with their estimated size. Its columns have the aliases of the table's. */
export interface RowQuery {
  sql(scanner: Scanner): Promise<string>;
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
    // What cannot be removed now is vacuumed later.
    await discard(table.log, { added: writer.added }).catch(() => {});
    throw error;
  }
}

class DataWriter {
  readonly added: AddFile[] = [];

  constructor(
    private readonly table: TableVersion,
    private readonly columns: TableColumn[],
    private readonly keys: TableColumn[],
  ) {}

  write({ sql, bytes }: RowQuery): Promise<void> {
    const files = fileCount(bytes);
    return this.table.scanning(async (scanner) =>
      files === 1 ? this.writeFile(await sql(scanner)) : this.writeSplit(await sql(scanner), files),
    );
  }

  private writeSplit(rows: string, files: number): Promise<void> {
    const { database } = this.table;
    const order = this.keys.length > 0 ? `ORDER BY ${this.keys.map(({ alias }) => `source.${alias}`).join(", ")}` : "";
    return database.withScratchTable(async (sorted) => {
      const [made] = await database.run<{ Count: bigint }>(
        `CREATE TABLE ${sorted} AS FROM (${rows}) AS source ${order}`,
      );
      const rowsPerFile = Math.ceil(Number(made?.Count) / files);
      const starts = Array.from({ length: files }, (_, index) => index * rowsPerFile);
      await inParallel(starts, (first) =>
        this.writeFile(`FROM ${sorted} WHERE rowid >= ${first} AND rowid < ${first + rowsPerFile}`),
      );
    });
  }

  private async writeFile(rows: string): Promise<void> {
    const file = await addDataFile(this.table, this.columns, this.keys, (path) => this.copyRows(rows, path));
    if (file) this.added.push(file);
  }

  private async copyRows(rows: string, path: string): Promise<Measures | undefined> {
    const columns = this.columns.map((column) => `${checked(column)} AS ${quoted(column.name)}`);
    const sql = render("write-data-file", { columns, rows, path: literal(path) });
    const sizeSql = render("file-bytes", { path: pathLiteral(path) });
    const [result, size] = await this.table.database.withConnection(async (connection) => {
      const [copied] = await rowsOf<CopyResult>(connection, sql);
      const [measured] = await rowsOf<{ bytes: bigint }>(connection, sizeSql);
      return [copied, measured] as const;
    });
    if (!result?.count) return undefined;
    const written = new Map(result.column_statistics.map(({ key, value }) => [key, value]));
    const statisticsOf = ({ name }: TableColumn): WrittenColumn =>
      Object.fromEntries((written.get(quoted(name)) ?? []).map(({ key, value }) => [key, value]));
    return { rowCount: Number(result.count), uncompressedBytes: Number(size?.bytes), statisticsOf };
  }
}

interface Measures {
  rowCount: number;
  uncompressedBytes: number;
  statisticsOf(column: TableColumn): WrittenColumn;
}

/** Stores the file that `make` writes at a local path, and returns the action that adds it. `make` may find no rows. */
export function addDataFile(
  table: TableVersion,
  columns: TableColumn[],
  keys: TableColumn[],
  make: (path: string) => Promise<Measures | undefined>,
): Promise<AddFile | undefined> {
  const path = `part-${randomUUID()}${OWN_SUFFIX}`;
  const described = new Set([...columns.slice(0, COLUMNS_WITH_STATISTICS), ...keys]);
  return table.folder.write(path, async (local) => {
    const measures = await make(local);
    if (!measures) return undefined;
    return {
      path,
      partitionValues: {},
      size: (await stat(local)).size,
      modificationTime: Date.now(),
      dataChange: true,
      stats: formatStatistics(
        measures.rowCount,
        Array.from(described, (column) => [column.field, measures.statisticsOf(column)]),
      ),
      tags: { [UNCOMPRESSED_TAG]: String(measures.uncompressedBytes) },
    };
  });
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
