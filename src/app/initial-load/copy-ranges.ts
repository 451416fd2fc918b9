import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { messageOf } from "../../model/errors.js";
import type { EncodedRows, LoadedColumn } from "../../model/loaded-rows.js";
import { sqlTemplate } from "../../model/sql-template.js";
import { LARGE_ARRAY, showsTrait } from "../../pipeline/stage/checks/risky-values.js";
import { unreadable } from "../../sources/exports/parquet-segments.js";
import type { ParquetFile } from "../../sources/segments/segment.js";
import type { Database } from "../../storage/duckdb/database.js";
import { withScratchFolder } from "../../storage/duckdb/shared-database.js";
import { literal, parquetFiles, render } from "../../storage/duckdb/sql-text.js";
import { noRoom } from "../../storage/files/spill.js";

/** The rows of a file from `start` up to `end`. */
export interface RowRange {
  file: ParquetFile;
  start: number;
  end: number;
}

export interface RowsFile extends Pick<EncodedRows, "bytes" | "columns"> {
  /** For each column, whether it has a large array. */
  hasArrays: boolean[];
}

/** Has DuckDB copy rows of an export into the file of a batch. */
export function copyRanges(ranges: RowRange[]): Promise<RowsFile> {
  const { columns } = (ranges[0] as RowRange).file;
  const values = columns.map(({ selected }, index) => `${selected} AS c${index}`);
  let rowCount = 0;
  const selects = ranges.map(({ file, start, end }) => {
    const lineOffset = start + 1 - rowCount;
    rowCount += end - start;
    return sqlTemplate("load/select-range", { values, lineOffset, file: parquetFiles(resolve(file.path)), start, end });
  });
  const sources = ranges.map(({ file }) => file.path).join(" or ");
  return withScratchFolder(async (database, folder) => {
    const path = join(folder, "rows.parquet");
    const sql = render("write-data-file", { columns: "*", rows: selects.join("UNION ALL\n"), path: literal(path) });
    const [copied] = await database.run<{ count: bigint }>(sql).catch((cause: unknown) => {
      throw messageOf(cause).includes(path) ? noRoom(cause) : unreadable(sources, cause);
    });
    if (Number(copied?.count) !== rowCount) throw unreadable(sources, new Error("it has changed since the load began"));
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
