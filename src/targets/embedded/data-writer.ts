import { randomUUID } from "node:crypto";
import { stat } from "node:fs/promises";
import { dirname } from "node:path";
import { allEnded } from "../../model/all-ended.js";
import { quoted } from "../../model/sql-template.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { CHANGE_FOLDER } from "../../storage/delta/paths.js";
import { DECLARED_TYPE } from "../../storage/delta/schema.js";
import { formatStatistics, type WrittenColumn } from "../../storage/delta/statistics.js";
import { discard } from "../../storage/delta/transaction.js";
import { makeFolder } from "../../storage/disk.js";
import { rowsOf } from "../../storage/duckdb/database.js";
import { literal, pathLiteral, render } from "../../storage/duckdb/sql-text.js";
import { fileCount, UNCOMPRESSED_TAG } from "./file-sizes.js";
import { inParallel } from "./in-parallel.js";
import { fieldIds } from "./nested-names.js";
import { type PartitionValues, partitionColumns, partitionFolder, partitionText } from "./partitions.js";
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

/** What files are to be written: with which columns, and by which a query that fills several is split. */
export interface FileKind {
  columns: TableColumn[];
  keys: TableColumn[];
  /** Files of the change data feed. Their queries also give `change_type`. */
  isChangeData?: boolean;
}

const CHANGE_TYPE = 'source.change_type AS "_change_type"';

/** Writes rows to new files, each in its partition. A failure leaves no file behind. */
export async function writeDataFiles(table: TableVersion, kind: FileKind, queries: RowQuery[]): Promise<AddFile[]> {
  const writer = new DataWriter(table, kind);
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

/** Waits for the writes of one commit. If one fails, it removes what the others wrote, but none of the files in `old`. */
export async function allWritten<Writes extends Promise<AddFile[]>[]>(
  table: TableVersion,
  old: AddFile[],
  ...writes: Writes
): Promise<{ [Place in keyof Writes]: AddFile[] }> {
  try {
    return (await allEnded<Promise<AddFile[]>[]>(writes)) as { [Place in keyof Writes]: AddFile[] };
  } catch (error) {
    const written = await Promise.all(writes.map((write) => write.catch(() => [])));
    await discard(table.log, { added: written.flat(), removed: old });
    throw error;
  }
}

class DataWriter {
  readonly added: AddFile[] = [];
  private readonly partitions: TableColumn[];
  private readonly clustering: TableColumn[];

  constructor(
    private readonly table: TableVersion,
    private readonly kind: FileKind,
  ) {
    this.partitions = partitionColumns(kind.columns);
    this.clustering = kind.isChangeData ? [] : clusteringOf(kind.columns);
  }

  write({ sql, bytes }: RowQuery): Promise<void> {
    const isOneFile = fileCount(bytes) === 1 && this.partitions.length + this.clustering.length === 0;
    return this.table.scanning(async (scanner) =>
      isOneFile ? this.writeFile(await sql(scanner), {}) : this.writeSorted(await sql(scanner), bytes),
    );
  }

  /** The sorted rows may spill to the disk, and only a few files are open at a time, however many partitions there are. */
  private writeSorted(rows: string, bytes: number): Promise<void> {
    const { database } = this.table;
    const texts = this.partitions.map((column) => partitionText(column, checked(column)));
    const keys = [...new Set([...this.clustering, ...this.kind.keys])].map(({ alias }) => `source.${alias}`);
    const sortKeys = [...(texts.length > 0 ? ["texts"] : []), ...keys];
    const order = sortKeys.length > 0 ? `ORDER BY ${sortKeys.join(", ")}` : "";
    return database.withScratchTable(async (sorted) => {
      await database.run(render("sort-rows", { sorted, texts, rows, order }));
      const found = await database.run<SortedPartition>(render("sorted-partitions", { sorted }));
      const rowBytes = bytes / found.reduce((sum, { count }) => sum + Number(count), 0);
      const files = found.flatMap((partition) => this.filesOf(partition, rowBytes));
      await inParallel(files, ({ first, end, values }) =>
        this.writeFile(`FROM ${sorted} WHERE rowid >= ${first} AND rowid < ${end}`, values),
      );
    });
  }

  private filesOf(
    partition: SortedPartition,
    rowBytes: number,
  ): { first: number; end: number; values: PartitionValues }[] {
    const [first, count, texts] = [Number(partition.first), Number(partition.count), JSON.parse(partition.texts)];
    const values = Object.fromEntries(this.partitions.map(({ stored }, index) => [stored.name, texts[index]]));
    const length = fileCount(count * rowBytes);
    const start = (file: number): number => first + Math.ceil((count * file) / length);
    return Array.from({ length }, (_, file) => ({ first: start(file), end: start(file + 1), values }));
  }

  private async writeFile(rows: string, values: PartitionValues): Promise<void> {
    const file = await addDataFile(this.table, this.kind, values, (path) => this.copyRows(rows, path));
    if (file) this.added.push(file);
  }

  private async copyRows(rows: string, path: string): Promise<Measures | undefined> {
    const { isChangeData } = this.kind;
    const inFile = this.kind.columns.filter(({ partition }) => partition < 0);
    const values = inFile.map((column) => `${checked(column)} AS ${quoted(column.stored.name)}`);
    const ids = fieldIds(inFile.map(({ stored }) => stored));
    const options = ids.length > 0 ? `FIELD_IDS {${ids.join(", ")}},` : "";
    const columns = [...values, ...(isChangeData ? [CHANGE_TYPE] : [])];
    const sql = render("write-data-file", { columns, rows, path: literal(path), options });
    const sizeSql = render("file-bytes", { path: pathLiteral(path) });
    const [result, size] = await this.table.database.withConnection(async (connection) => {
      const [copied] = await rowsOf<CopyResult>(connection, sql);
      const [measured] = await rowsOf<{ bytes: bigint }>(connection, sizeSql);
      return [copied, measured] as const;
    });
    if (!result?.count) return undefined;
    const written = new Map(result.column_statistics.map(({ key, value }) => [key, value]));
    const statisticsOf = ({ stored }: TableColumn): WrittenColumn =>
      Object.fromEntries((written.get(quoted(stored.name)) ?? []).map(({ key, value }) => [key, value]));
    return { rowCount: Number(result.count), uncompressedBytes: Number(size?.bytes), statisticsOf };
  }
}

/** A column of a change file, whose query has each updated row once for each of its two images. */
export function imageValue({ alias }: TableColumn, before: string, after: string): string {
  return `${before === after ? before : `CASE WHEN change_type = 'update_postimage' THEN ${after} ELSE ${before} END`} AS ${alias}`;
}

/** In the order of the clustering. */
export function clusteringOf(columns: TableColumn[]): TableColumn[] {
  return columns.filter(({ clustering }) => clustering >= 0).sort((a, b) => a.clustering - b.clustering);
}

/** The rows of one partition in a scratch table. `texts` is a JSON list of its values. */
interface SortedPartition {
  texts: string;
  first: bigint;
  count: bigint;
}

interface Measures {
  rowCount: number;
  uncompressedBytes: number;
  statisticsOf(column: TableColumn): WrittenColumn;
}

/** Stores the file that `make` writes at a local path, and returns the action that adds it. `make` may find no rows. */
export function addDataFile(
  table: TableVersion,
  { columns, keys, isChangeData }: FileKind,
  partitionValues: PartitionValues,
  make: (path: string) => Promise<Measures | undefined>,
): Promise<AddFile | undefined> {
  const folder = (isChangeData ? `${CHANGE_FOLDER}/` : "") + partitionFolder(columns, partitionValues);
  const path = `${folder}${isChangeData ? "cdc" : "part"}-${randomUUID()}${OWN_SUFFIX}`;
  const inFile = ({ partition }: TableColumn): boolean => partition < 0;
  const leading = columns.filter(inFile).slice(0, COLUMNS_WITH_STATISTICS);
  const described = new Set([...leading, ...keys.filter(inFile), ...clusteringOf(columns)]);
  return table.folder.write(path, async (local) => {
    if (folder) await makeFolder(dirname(local));
    const measures = await make(local);
    if (!measures) return undefined;
    return {
      path: encodeURI(path),
      partitionValues,
      size: (await stat(local)).size,
      modificationTime: Date.now(),
      dataChange: true,
      stats: formatStatistics(
        measures.rowCount,
        Array.from(described, (column) => [column.stored, measures.statisticsOf(column)]),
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
