import { LINE_NUMBER } from "../../model/loaded-rows.js";
import type { SourceColumn, SourceRow } from "../database/source-rows.js";
import { emptyRowWeight, type Segment, SHORT_VALUE_BYTES } from "./segment.js";
import type { SpelledTexts, TextRows } from "./text-rows.js";

/** Cuts one page of rows into segments of about `segmentBytes`. Their places may differ only in the number at the end. */
export function* valueSegments<Row extends SourceRow>(
  columns: SourceColumn[],
  rows: Row[],
  segmentBytes: number,
): Iterable<Segment & { last: Row }> {
  const emptyWeight = emptyRowWeight(columns);
  for (let start = 0, end = 0; start < rows.length; start = end) {
    let weight = 0;
    do {
      weight += emptyWeight;
      for (const value of (rows[end++] as Row).values)
        weight += typeof value === "string" ? value.length : SHORT_VALUE_BYTES;
    } while (end < rows.length && weight < segmentBytes);
    const segment = rows.slice(start, end);
    const { place } = segment[0] as Row;
    const addTo = (batch: TextRows): void => addRows(segment, place, batch);
    yield { place, count: segment.length, weight, rows: { addTo }, last: segment.at(-1) as Row };
  }
}

function addRows(rows: SourceRow[], firstPlace: string, { columns, lineOffsets }: TextRows): void {
  const stem = firstPlace.search(LINE_NUMBER);
  for (const { values, place } of rows) {
    for (let at = 0; at < columns.length; at++) (columns[at] as SpelledTexts).add(values[at] ?? null);
    lineOffsets.append(place === firstPlace ? undefined : String(Number(place.slice(stem)) - lineOffsets.length));
  }
}
