import type { Cell } from "../../model/column.js";
import type { SourceRows } from "../../sources/database/source-rows.js";
import { type Comparison, compareRows } from "./compare-rows.js";
import type { ComparedColumns } from "./compared-columns.js";
import type { TargetTable } from "./target-table.js";

/** Compares the whole table with what the source's rows would become in it. */
export function compareTable(
  source: SourceRows,
  target: TargetTable,
  columns: ComparedColumns,
  signal?: AbortSignal,
): Promise<Comparison> {
  async function* ofSource(): AsyncIterable<Cell[]> {
    for await (const rows of source.read()) {
      signal?.throwIfAborted();
      for (const { values } of rows) yield columns.ofSource(values);
    }
  }
  async function* ofTarget(): AsyncIterable<Cell[]> {
    for await (const row of target.liveRows.read(columns.stored, columns.keyCount)) {
      signal?.throwIfAborted();
      yield columns.ofTable(row);
    }
  }
  return compareRows(ofSource, ofTarget, columns.keyCount);
}
