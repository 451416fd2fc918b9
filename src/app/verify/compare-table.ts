import type { Cell } from "../../model/column.js";
import { ConversionError, converterFor } from "../../model/types/to-cell.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import type { SchemaColumn } from "../../pipeline/schema/schema.js";
import type { SourceRows } from "../../sources/database/source-rows.js";
import { type Comparison, compareRows } from "./compare-rows.js";
import type { TargetTable } from "./target-table.js";

interface CompareOptions {
  keys: string[];
  keysOnly?: boolean;
  timeZone: string;
  signal?: AbortSignal;
}

/** Compares the table with what the source's rows would become in it. `columns` names a row's cells, keys first. */
export async function compareTable(
  source: SourceRows,
  target: TargetTable,
  { keys, keysOnly, timeZone, signal }: CompareOptions,
): Promise<Comparison & { columns: string[] }> {
  const names = source.columns.map(({ name }) => name);
  const columns = keysOnly ? keys : [...keys, ...names.filter((name) => !keys.includes(name))];
  const stored = columns.map((name) => target.stored(name));
  const readers = columns.map((name, at) => ({ index: names.indexOf(name), read: readerFor(stored[at], timeZone) }));

  async function* ofSource(): AsyncIterable<Cell[]> {
    for await (const rows of source.read()) {
      signal?.throwIfAborted();
      for (const { values } of rows) yield readers.map(({ index, read }) => read(values[index] ?? null));
    }
  }
  async function* ofTarget(): AsyncIterable<Cell[]> {
    for await (const row of target.liveRows.read(stored, keys.length)) {
      signal?.throwIfAborted();
      yield row;
    }
  }
  return { columns, ...(await compareRows(ofSource, ofTarget, keys.length)) };
}

/** Converts source values for a column. A value that does not fit stays as it is, and so differs from the table's. */
export function readerFor(
  column: Pick<SchemaColumn, "type" | "reading"> | undefined,
  timeZone: string,
): (value: Value) => Cell {
  const convert = converterFor(column ?? { type: "string" }, timeZone);
  return (value) => {
    const cell = value === null ? null : convert(value);
    if (!(cell instanceof ConversionError)) return cell;
    return typeof value === "string" ? value : stringifyExact(value);
  };
}
