import { isDeepStrictEqual } from "node:util";
import type { Cell } from "../../model/column.js";
import { type Key, keyOf } from "../../pipeline/schema/keys.js";
import type { DatabaseTable } from "../../sources/database/database-table.js";
import type { SourceRow } from "../../sources/database/source-rows.js";
import type { ComparedColumns } from "./compared-columns.js";
import { spelledOtherwise } from "./source-keys.js";

const KEYS_AT_ONCE = 1000;

export interface Pacing {
  signal?: AbortSignal;
  /** Awaited with the number of rows that are about to be read from the source. */
  pace?(rows: number): Promise<void>;
}

interface LookUp {
  source: DatabaseTable;
  columns: ComparedColumns;
  options: Pacing;
}

/** The source's rows for keys of the table. With `keysOnly`, the values of other columns are NULL. */
export async function rowsForTableKeys(lookUp: LookUp, keys: Cell[][], keysOnly = false): Promise<SourceRow[]> {
  const { columns } = lookUp;
  const sourceKeys = keys.map((key) => columns.sourceKey(key));
  const rows = await rowsForSourceKeys(lookUp, sourceKeys, keysOnly);
  refuseOtherSpellings(columns, keys, rows);
  return rows;
}

export async function rowsForSourceKeys(
  { source, columns, options }: LookUp,
  keys: Cell[][],
  keysOnly = false,
): Promise<SourceRow[]> {
  const keyColumns = columns.sourceColumns.slice(0, columns.keyCount);
  const rows: SourceRow[] = [];
  for (let start = 0; start < keys.length; start += KEYS_AT_ONCE) {
    const some = keys.slice(start, start + KEYS_AT_ONCE);
    await options.pace?.(some.length);
    options.signal?.throwIfAborted();
    for await (const page of source.rowsWithKeys(keyColumns, some, { keysOnly })) rows.push(...page);
  }
  return rows;
}

/** Groups the source's rows by the key that they would have in the table. */
export function byKey(columns: ComparedColumns, rows: SourceRow[]): Map<Key, SourceRow[]> {
  const groups = new Map<Key, SourceRow[]>();
  for (const row of rows) {
    const key = keyOf(columns.ofSource(row.values).slice(0, columns.keyCount));
    // A database that ignores letter case may return one row for two keys.
    const others = groups.get(key)?.filter(({ values }) => !isDeepStrictEqual(values, row.values)) ?? [];
    groups.set(key, [...others, row]);
  }
  return groups;
}

/** Throws if the source has a key in another spelling. A repair would replace the row, and the stream then miss it. */
function refuseOtherSpellings(columns: ComparedColumns, keys: Cell[][], rows: SourceRow[]): void {
  const found = rows.map(({ values }) => columns.ofSource(values).slice(0, columns.keyCount));
  const exact = new Set(found.map((key) => keyOf(key)));
  const missed = keys.filter((key) => !exact.has(keyOf(key)));
  if (missed.length === 0) return;
  const byPlainKey = new Map(found.map((key) => [keyOf(columns.plainKey(key)), key]));
  for (const key of missed) {
    const at = byPlainKey.get(keyOf(columns.plainKey(key)))?.findIndex((cell, part) => cell !== key[part]);
    if (at !== undefined) throw spelledOtherwise(`or pads the key column ${columns.names[at]}`);
  }
}
