import { ROWS_PER_FETCH } from "../driver.js";
import type { SourceRow } from "../source-rows.js";
import { type Field, openCsv, readCsv } from "./csv-file.js";
import { type CsvOptions, CsvValues } from "./csv-values.js";
import type { Expectation, ExportFile } from "./export-file.js";
import { UntypedColumns } from "./untyped-columns.js";

/** Reads the whole file once, so that one which cannot be loaded right is refused before any row is staged. */
export async function openCsvExport(path: string, expected: Expectation, options: CsvOptions): Promise<ExportFile> {
  const file = await openCsv(path, expected.names);
  const picked = expected
    .columnsOf(file.header)
    .flatMap((column, index) => (column?.name ? [{ ...column, index }] : []));
  const values = new CsvValues(file.separator, options);

  async function* read(): AsyncIterable<SourceRow[]> {
    let rows: SourceRow[] = [];
    for await (const { place, fields } of readCsv(file)) {
      rows.push({ place, values: picked.map((column) => values.read(fields[column.index] as Field, column, place)) });
      if (rows.length < ROWS_PER_FETCH) continue;
      yield rows;
      rows = [];
    }
    if (rows.length > 0) yield rows;
  }

  const untyped = new UntypedColumns();
  for await (const rows of read()) {
    for (const row of rows) {
      for (const [index, { name, type }] of picked.entries())
        if (!type) untyped.note(name, row.values[index] ?? null, row.place);
    }
  }
  untyped.settle(expected.sentAsText);
  values.settle();
  return { columns: picked.map(({ name, type }) => ({ name, type })), read };
}
