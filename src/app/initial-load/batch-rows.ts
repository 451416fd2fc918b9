import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { messageOf } from "../../model/errors.js";
import type { EncodedRows, LoadedColumn } from "../../model/loaded-rows.js";
import { sqlTemplate } from "../../model/sql-template.js";
import { TextColumn } from "../../model/values/text-column.js";
import { LARGE_ARRAY, showsTrait } from "../../pipeline/stage/checks/risky-values.js";
import type { SourceColumn } from "../../sources/database/source-rows.js";
import { unreadable } from "../../sources/exports/parquet-runs.js";
import type { ParquetFile, ParquetRows, RowRun, SpelledTexts, TextRows } from "../../sources/runs/row-run.js";
import { asJson } from "../../sources/runs/text-runs.js";
import type { Database } from "../../storage/duckdb/database.js";
import { withScratchFolder } from "../../storage/duckdb/shared-database.js";
import { literal, parquetFiles, render } from "../../storage/duckdb/sql-text.js";
import { fileFormat } from "../../storage/files/file-format.js";
import { noRoom } from "../../storage/files/spill.js";

interface Encoded {
  bytes: Uint8Array;
  columns: LoadedColumn[];
  /** For each column, whether it has a large array. */
  hasArrays: boolean[];
}

/** Collects the runs of an open batch, which are all of one kind, and makes one Parquet file of them. */
export class BatchRows {
  weight = 0;
  private readonly runs: RowRun[] = [];

  constructor(private readonly columns: SourceColumn[]) {}

  add(run: RowRun): void {
    this.runs.push(run);
    this.weight += run.weight;
  }

  async encode(): Promise<EncodedRows> {
    const { runs, weight } = this;
    const isCopied = runs.some(({ rows }) => "file" in rows);
    const { bytes, columns, hasArrays } = await (isCopied ? copyRanges(rangesOf(runs)) : writeTexts(runs));
    const withArrays = this.columns.filter((_, index) => hasArrays[index]);
    const traits = Object.fromEntries(withArrays.map(({ name }) => [name, "large arrays" as const]));
    const counts = runs.map(({ count }) => count);
    return { bytes, columns, runs: counts, weight, traits: withArrays.length > 0 ? traits : undefined };
  }
}

async function writeTexts(runs: RowRun[]): Promise<Encoded> {
  const count = runs.reduce((sum, run) => sum + run.count, 0);
  const parts = runs.map(({ rows }) => rows as TextRows);
  const columns = (parts[0] as TextRows).columns.map((_, index) =>
    joined(
      parts.map(({ columns }) => columns[index] as SpelledTexts),
      count,
    ),
  );
  const lines = new TextColumn(count);
  for (const [at, run] of runs.entries())
    for (let row = 0; row < run.count; row++) lines.append(parts[at]?.lines?.slice(row));
  const named = columns.map(({ texts }, index): [string, TextColumn] => [`c${index}`, texts]);
  return {
    bytes: await (await fileFormat("parquet")).writeText(new Map([...named, ["line", lines]])),
    columns: columns.map(({ spelling }) => ({ sqlType: "VARCHAR", spelling })),
    hasArrays: columns.map(({ texts }) => hasLargeArray(texts)),
  };
}

function joined(parts: SpelledTexts[], count: number): SpelledTexts {
  const spelling = parts.some((part) => part.spelling === "json") ? "json" : "text";
  const texts = new TextColumn(count);
  for (const part of parts) texts.pushAll((spelling === "json" ? asJson(part) : part).texts);
  return { spelling, texts };
}

function hasLargeArray(texts: TextColumn): boolean {
  for (let row = 0; row < texts.length; row++)
    if (texts.sizeAt(row) >= LARGE_ARRAY && showsTrait(texts.text(row) as string)) return true;
  return false;
}

interface Range {
  file: ParquetFile;
  start: number;
  end: number;
}

/** The runs of one file follow each other. */
function rangesOf(runs: RowRun[]): Range[] {
  const ranges: Range[] = [];
  for (const { rows, count } of runs) {
    const { file, first } = rows as ParquetRows;
    const last = ranges.at(-1);
    if (last?.file === file) last.end += count;
    else ranges.push({ file, start: first, end: first + count });
  }
  return ranges;
}

function copyRanges(ranges: Range[]): Promise<Encoded> {
  const { columns } = (ranges[0] as Range).file;
  const values = [...columns.map(({ selected }, index) => `${selected} AS c${index}`), "file_row_number + 1 AS line"];
  const selects = ranges.map(
    ({ file, start, end }) =>
      `SELECT ${values.join(", ")} FROM ${parquetFiles(resolve(file.path))} WHERE file_row_number >= ${start} AND file_row_number < ${end}`,
  );
  const sources = ranges.map(({ file }) => file.path).join(" or ");
  return withScratchFolder(async (database, folder) => {
    const path = join(folder, "rows.parquet");
    const sql = render("write-data-file", { columns: "*", rows: selects.join("\nUNION ALL "), path: literal(path) });
    const [copied] = await database.run<{ count: bigint }>(sql).catch((cause: unknown) => {
      throw messageOf(cause).includes(path) ? noRoom(cause) : unreadable(sources, cause);
    });
    if (Number(copied?.count) !== ranges.reduce((sum, { start, end }) => sum + end - start, 0))
      throw unreadable(sources, new Error("it has changed since the load began"));
    return {
      bytes: await readFile(path),
      columns: columns.map(({ sqlType, spelling }) => ({ sqlType, spelling })),
      hasArrays: await findLargeArrays(database, path, columns),
    };
  });
}

/** DuckDB picks the few texts that could be such arrays, and `showsTrait` judges them. */
async function findLargeArrays(database: Database, path: string, columns: LoadedColumn[]): Promise<boolean[]> {
  const found = columns.map(() => false);
  const texts = columns.flatMap(({ sqlType }, index) => (sqlType === "VARCHAR" ? `c${index}` : []));
  if (texts.length === 0) return found;
  const sql = sqlTemplate("load/array-candidates", { texts, file: parquetFiles(path), shortest: LARGE_ARRAY });
  for (const { name, value } of await database.run<{ name: string; value: string }>(sql))
    found[Number(name.slice(1))] ||= showsTrait(value);
  return found;
}
