// Lets DuckDB measure, check and copy the rows of Parquet files, so that none of them becomes a JavaScript value.

import { resolve } from "node:path";
import { messageOf, StagemergeError } from "../../model/errors.js";
import { sqlTemplate } from "../../model/sql-template.js";
import { areDistinct } from "../../storage/duckdb/distinct-rows.js";
import { withSharedDatabase } from "../../storage/duckdb/shared-database.js";
import { parquetFiles } from "../../storage/duckdb/sql-text.js";
import type { SourceColumn } from "../database/source-rows.js";
import { emptyRowWeight, type ParquetFile, type Segment, SHORT_VALUE_BYTES } from "../segments/segment.js";

/** A load can be stopped only between two statements, so one measures no more rows than this. */
const ROWS_AT_A_TIME = 4_000_000;

/** The files' rows after the first `skipped`, in segments of about `segmentBytes`. */
export async function* parquetSegments(
  columns: SourceColumn[],
  files: ParquetFile[],
  skipped: number,
  segmentBytes: number,
): AsyncIterable<Segment[]> {
  let passed = 0;
  for (const file of files) {
    const { path } = file;
    const parts = { file: parquetFiles(resolve(path)), bytes: rowWeight(columns, file), segmentBytes };
    const [counted] = await ask<{ count: bigint }>(path, `SELECT count(*) AS count FROM ${parts.file}`);
    const rowCount = Number(counted?.count);
    for (let start = Math.max(skipped - passed, 0); start < rowCount; start += ROWS_AT_A_TIME) {
      const sql = sqlTemplate("load/cut-segments", { ...parts, start, end: start + ROWS_AT_A_TIME });
      // One at a time, so that a load which is stopped does not stage them all.
      for (const { first, count, bytes } of await ask<Record<"first" | "count" | "bytes", bigint>>(path, sql)) {
        const rows = { file, first: Number(first) };
        yield [{ place: `${path}, row ${first + 1n}`, count: Number(count), weight: Number(bytes), rows }];
      }
    }
    passed += rowCount;
  }
}

/** SQL for the weight of a row. */
function rowWeight(columns: SourceColumn[], file: ParquetFile): string {
  const lengths = file.columns.flatMap(({ sqlType, selected }) =>
    sqlType === "VARCHAR" ? `strlen(${selected})` : sqlType === "BLOB" ? `octet_length(${selected}) * 4 // 3` : [],
  );
  const fixed = emptyRowWeight(columns) + SHORT_VALUE_BYTES * (columns.length - lengths.length);
  return sumOf([`${fixed}::BIGINT`, ...lengths.map((length) => `coalesce(${length}, 0)`)]);
}

/** Adds in halves, since DuckDB limits the depth of an expression. */
function sumOf(terms: string[]): string {
  const half = terms.length >> 1;
  return half === 0 ? String(terms[0]) : `(${sumOf(terms.slice(0, half))} + ${sumOf(terms.slice(half))})`;
}

/** Whether no two rows are equal in the columns with these numbers. False too if DuckDB cannot tell. */
export function hasDistinctKeys(files: ParquetFile[], keys: number[], signal: AbortSignal): Promise<boolean> {
  const selected = keys.map((key) => files[0]?.columns[key]?.selected as string);
  const rows = parquetFiles(...files.map(({ path }) => resolve(path)));
  return withSharedDatabase((database) =>
    database.withConnection(async (connection) => {
      const interrupt = (): void => connection.interrupt();
      signal.addEventListener("abort", interrupt);
      try {
        return await areDistinct(connection, rows, selected);
      } catch {
        // The caller then reads the rows, and meets a damaged file with a message that names it.
        return false;
      } finally {
        signal.removeEventListener("abort", interrupt);
      }
    }),
  );
}

/** Runs a query that reads the file at `path`, and has a small result. */
export function ask<Row>(path: string, sql: string): Promise<Row[]> {
  return withSharedDatabase((database) =>
    database.run<Row>(sql).catch((cause: unknown) => Promise.reject(unreadable(path, cause))),
  );
}

export function unreadable(path: string, cause: unknown): StagemergeError {
  const fix = "Check that it is a whole Parquet file, or export the table again.";
  return new StagemergeError("input", `Cannot read ${path}: ${messageOf(cause)}`, { fix, cause });
}
