import { StagemergeError } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import type { SourceRows, TableDescription } from "../database/source-rows.js";
import { openCsvExport } from "./csv-export.js";
import type { CsvOptions } from "./csv-values.js";
import type { Expectation, ExportFile } from "./export-file.js";

export interface ExportOptions extends CsvOptions {
  /** A CSV export of the source's dictionary, which gives keys and types. */
  dictionary?: string;
}

/** The files of one table as one sequence of rows. */
export async function openExport(
  paths: string[],
  { table, primaryKey }: Omit<TableDescription, "columns">,
  expected: Expectation,
  options: CsvOptions,
  listen: Listener,
): Promise<SourceRows> {
  const files: ExportFile[] = [];
  for (const path of paths) {
    const file = /\.parquet$/i.test(path)
      ? await (await import("./parquet-export.js")).openParquetExport(path, expected)
      : await openCsvExport(path, expected, options, primaryKey);
    for (const message of file.notices ?? []) listen({ type: "notice", message });
    if (JSON.stringify(file.columns) !== JSON.stringify((files[0] ?? file).columns)) {
      throw new StagemergeError("input", `${path} has other columns or types than ${paths[0]}`, {
        fix: "Export all parts of a table in the same way.",
      });
    }
    files.push(file);
  }
  return {
    table,
    primaryKey,
    columns: files[0]?.columns ?? [],
    async *read(needed) {
      for (const file of files) yield* file.read(needed);
    },
  };
}
