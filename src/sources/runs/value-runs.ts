import { LINE_NUMBER } from "../../model/loaded-rows.js";
import type { SourceColumn, SourceRow } from "../database/source-rows.js";
import { emptyRowWeight, type RowRun, SHORT_VALUE_BYTES } from "./row-run.js";
import type { SpelledTexts, TextRows } from "./text-rows.js";

/** Cuts one page of rows into runs of about `runBytes`. Their places may differ only in the number at the end. */
export function* valueRuns<Row extends SourceRow>(
  columns: SourceColumn[],
  rows: Row[],
  runBytes: number,
): Iterable<RowRun & { last: Row }> {
  const emptyWeight = emptyRowWeight(columns);
  for (let start = 0, end = 0; start < rows.length; start = end) {
    let weight = 0;
    do {
      weight += emptyWeight;
      for (const value of (rows[end++] as Row).values)
        weight += typeof value === "string" ? value.length : SHORT_VALUE_BYTES;
    } while (end < rows.length && weight < runBytes);
    const run = rows.slice(start, end);
    const { place } = run[0] as Row;
    const addTo = (batch: TextRows): void => addRows(run, place, batch);
    yield { place, count: run.length, weight, rows: { addTo }, last: run.at(-1) as Row };
  }
}

function addRows(rows: SourceRow[], firstPlace: string, { columns, lines }: TextRows): void {
  const stem = firstPlace.search(LINE_NUMBER);
  for (const { values, place } of rows) {
    for (let at = 0; at < columns.length; at++) (columns[at] as SpelledTexts).add(values[at] ?? null);
    lines.append(place === firstPlace ? undefined : place.slice(stem));
  }
}
