// A source that adds a column gives its default to the rows that it has, and sends no change for them.
// In a combined table, each shard does so for its own rows, when it has the DDL.

import type { Cell } from "../../model/column.js";
import { MODES } from "../../model/modes.js";
import { ConversionError } from "../../model/types/to-cell.js";
import { parseExact } from "../../model/values/exact-json.js";
import type { CellReader } from "./cell-reader.js";
import type { SchemaColumn, ShardDefault, TableSchema } from "./schema.js";

/** Gives each default of a column its `fill`, in the type that the column has now. Returns why that cannot be done, if so. */
export function convertDefaults(
  column: SchemaColumn,
  { mode }: TableSchema,
  cells: CellReader,
): { reason: string; fix: string } | undefined {
  for (const one of [column, ...Object.values(column.shardDefaults ?? {})]) {
    if (one.default === undefined) continue;
    // Each row of an append table shows a change as it was sent.
    const cell = MODES[mode].keyed ? cells.read(column, parseExact(one.default)) : undefined;
    if (cell instanceof ConversionError)
      return {
        reason: `column ${column.source} is ${column.type}, and its default ${one.default} ${cell.reason}`,
        fix: `Declare ${column.source} under \`types\` in the table's \`map\` entry, as ${cell.advice}.`,
      };
    one.fill = cell;
  }
  return undefined;
}

/** What a shard's rows from before the column have in it. A table that is not combined is shard 0. */
export function fillIn(shard: number, column: SchemaColumn): Cell | undefined {
  return (column.shardDefaults?.[shard] ?? column).fill;
}

/** The defaults that shards have given to a column since it was as in `old`, by the shards' indexes. */
export function defaultsSince(old: SchemaColumn | undefined, column: SchemaColumn): Map<number, ShardDefault> {
  const all = Object.entries(column.shardDefaults ?? {}).map(([shard, one]) => [Number(shard), one] as const);
  return new Map(all.filter(([shard, { ddl }]) => old?.shardDefaults?.[shard]?.ddl !== ddl));
}
