// A table without a key knows a row by its content: the values of all its columns. That content is the key of its changes.

import { compareOrder, compareRanks, LOWEST_RANK, type Rank } from "../../model/rank.js";
import { shardOf } from "../../model/shards.js";
import type { TypedChange } from "./change-converter.js";
import { Hold } from "./hold.js";
import type { Key } from "./keys.js";
import { copyOf, type LazyCells } from "./lazy-cells.js";
import { type Cells, isDropped, type SchemaColumn, storedColumns, type TableSchema } from "./schema.js";
import { shardColumn } from "./shard-column.js";
import { occurrenceIn } from "./shard-events.js";

/** What only the schema of a table without a key has. */
export interface KeylessState {
  /** The source has described the table without a key. That counts only if its first row names none either. */
  isDescribedKeyless?: boolean;
  /** The stream has created the table, and so has brought every row. */
  wasCreated?: boolean;
  /** The columns that `addColumns` computes from more than the row, which an old image cannot tell. */
  ofChange?: string[];
  /** By shard, where the source drops columns without a DDL: those that the newest old image lacked. */
  gone?: Record<number, ColumnsAt>;
  /** By shard, in a combined table: the columns that it has sent, grouped by the change that first had them. */
  sent?: Record<number, ColumnsAt[]>;
  /** The rank of the stream's newest truncate, after which the table has nothing of an export. */
  truncatedAt?: Rank;
  /** A record has told the microsecond at which it was sent. */
  sendsMicros?: boolean;
  /** A repair has written rows as the source had them at this time, which the stream may not have reached. */
  aheadUntil?: number;
}

interface ColumnsAt {
  ids: number[];
  rank: Rank;
}

/** The source has shown that a table has no key. A planner that can make it a keyless mirror starts over, and does so. */
export class HasNoKey extends Hold {}

/**
 * The columns that tell a shard's rows apart: those that the source has filled, and has not dropped, and the shard's own.
 * A table that is not combined is shard 0.
 */
export function contentColumns(schema: TableSchema, shard = 0): SchemaColumn[] {
  const { ofChange, gone } = schema;
  const log = schema.log.filter((event) => occurrenceIn(shard, event));
  // A column that the source has dropped stays in the table.
  const isIgnored = ({ id, source }: SchemaColumn): boolean =>
    source === undefined ||
    isDropped(log, source) ||
    Boolean(ofChange?.includes(source) || gone?.[shard]?.ids.includes(id));
  const filled = storedColumns(schema).filter((column) => filledSince(column) !== undefined && !isIgnored(column));
  return filled.concat(shardColumn(schema) ?? []);
}

/** `contentColumns` as a function of the shard, which remembers its results. */
export function contentByShard(schema: TableSchema): (shard: number) => SchemaColumn[] {
  const known: SchemaColumn[][] = [];
  return (shard) => {
    known[shard] ??= contentColumns(schema, shard);
    return known[shard];
  };
}

/** The rank from which rows have a column. One that no record had yet may have been added without a DDL. */
function filledSince({ firstSeen, isExported, fill, shardDefaults }: SchemaColumn): Rank | undefined {
  return isExported || fill != null || shardDefaults ? LOWEST_RANK : firstSeen;
}

/** Those of `columns` that a change should have, and has not. A shard need not have the columns of the others. */
export function lackedBy(schema: TableSchema, { cells, rank }: TypedChange, columns: SchemaColumn[]): SchemaColumn[] {
  const shard = shardOf(rank);
  const sentSince = ({ id, firstSeen }: SchemaColumn): Rank | undefined =>
    firstSeen !== undefined && shardOf(firstSeen) === shard
      ? firstSeen
      : schema.sent?.[shard]?.find(({ ids }) => ids.includes(id))?.rank;
  return columns.filter((column) => {
    const since = has(cells, column.id) ? undefined : (schema.shards ? sentSince : filledSince)(column);
    return since !== undefined && compareRanks(rank, since) >= 0;
  });
}

function has(cells: LazyCells, id: number): boolean {
  return Array.isArray(cells) ? cells[id] !== undefined : cells.has(id);
}

/**
 * Takes the columns that a shard's newest old image lacks for dropped, and gives `changes` their keys without them.
 * That goes for the shards whose source `sendsAllColumns`.
 */
export function followSilentDrops(
  schema: TableSchema,
  changes: TypedChange[],
  sendsAllColumns: (shard: number) => boolean,
): void {
  const hasOldImage = ({ operation, snapshot, cells }: TypedChange): boolean =>
    operation === "delete" && !snapshot && schema.columns.some(({ id, source }) => source && has(cells, id));
  const removals = changes.filter((change) => sendsAllColumns(shardOf(change.rank)) && hasOldImage(change));
  const newest = new Map(removals.sort(compareOrder).map((change) => [shardOf(change.rank), change]));
  let hasChanged = false;
  for (const [shard, change] of newest) {
    const known = schema.gone?.[shard] ?? { ids: [], rank: LOWEST_RANK };
    if (compareRanks(change.rank, known.rank) < 0) continue;
    const ids = lackedBy(schema, change, contentColumns({ ...schema, gone: undefined }, shard)).map(({ id }) => id);
    schema.gone = { ...schema.gone, [shard]: { ids, rank: change.rank } };
    hasChanged ||= ids.join() !== known.ids.join();
  }
  if (hasChanged) setContentKeys(schema, changes);
}

/** A row's content, in these columns, as a key. It leaves out NULLs, and so stays the same when the table gets another column. */
export function contentKey(cells: LazyCells, columns: SchemaColumn[]): Key {
  const all = copyOf(cells);
  const values: Record<number, string> = {};
  for (const { id } of columns) if (all[id] != null) values[id] = all[id];
  return JSON.stringify(values);
}

/** Gives converted changes their keys. Only when all are converted does the schema have each of their columns. */
export function setContentKeys(schema: TableSchema, changes: TypedChange[]): void {
  const contentOf = contentByShard(schema);
  for (const change of changes) {
    if (change.operation === "truncate") continue;
    const columns = contentOf(shardOf(change.rank));
    change.key = contentKey(change.cells, columns);
    if (schema.shards) recordSent(schema, change, columns);
  }
}

function recordSent(schema: TableSchema, { cells, rank }: TypedChange, columns: SchemaColumn[]): void {
  const shard = shardOf(rank);
  const known = schema.sent?.[shard] ?? [];
  const added = columns.filter(({ id }) => has(cells, id) && !known.some(({ ids }) => ids.includes(id)));
  if (added.length > 0) schema.sent = { ...schema.sent, [shard]: [...known, { ids: added.map(({ id }) => id), rank }] };
}

export function cellsOfContent(key: Key): Cells {
  return Object.assign([], JSON.parse(key as string));
}
