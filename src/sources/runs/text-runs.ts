import type { SourceType } from "../../model/change.js";
import { LINE_NUMBER, type LoadedColumn, NOT_FINITE } from "../../model/loaded-rows.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import { TextColumn } from "../../model/values/text-column.js";
import type { Value } from "../../model/values/value.js";
import type { SourceColumn, SourceRow } from "../database/source-rows.js";
import { isNumeric } from "../database/spelling.js";
import { emptyRowWeight, type RowRun, type SpelledTexts } from "./row-run.js";

/** Cuts one page of rows into runs of about `runBytes`. Their places may differ only in the number at the end. */
export function* textRuns<Row extends SourceRow>(
  columns: SourceColumn[],
  rows: Row[],
  runBytes: number,
): Iterable<RowRun & { last: Row }> {
  const emptyWeight = emptyRowWeight(columns);
  for (let next = 0; next < rows.length; ) {
    const { place } = rows[next] as Row;
    const stem = place.search(LINE_NUMBER);
    const spelled = columns.map(({ type }) => emptyTexts(type));
    const lines = new TextColumn();
    let weight = 0;
    do {
      const row = rows[next++] as Row;
      weight += emptyWeight;
      for (let at = 0; at < spelled.length; at++)
        weight += addValue(spelled[at] as SpelledTexts, row.values[at] ?? null);
      lines.append(row.place === place ? undefined : row.place.slice(stem));
    } while (next < rows.length && weight < runBytes);
    yield { place, count: lines.length, weight, rows: { columns: spelled, lines }, last: rows[next - 1] as Row };
  }
}

export function spellingOf(type: SourceType | undefined): LoadedColumn["spelling"] {
  return type === "boolean" || isNumeric(type) ? "json" : "text";
}

export function emptyTexts(type: SourceType | undefined, expectedLength?: number): SpelledTexts {
  return { spelling: spellingOf(type), texts: new TextColumn(expectedLength) };
}

/** Returns how long the value's text is. A value that UTF-8 text cannot hold turns the column into JSON. */
export function addValue(column: SpelledTexts, value: Value): number {
  const isText = typeof value === "string" && value.isWellFormed();
  if (column.spelling === "text" && value !== null && !isText) Object.assign(column, asJson(column));
  const isBare = isText && (column.spelling === "text" || NOT_FINITE.test(value));
  const text = value === null ? undefined : isBare ? value : stringifyExact(value);
  column.texts.append(text);
  return text?.length ?? 0;
}

export function asJson(column: SpelledTexts): SpelledTexts {
  if (column.spelling === "json") return column;
  const texts = new TextColumn(column.texts.length);
  for (let row = 0; row < column.texts.length; row++) {
    const text = column.texts.text(row);
    texts.append(text === undefined ? undefined : stringifyExact(text));
  }
  return { spelling: "json", texts };
}
