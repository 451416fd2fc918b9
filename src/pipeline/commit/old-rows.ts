import { bareColumn, type Cell, type ColumnType } from "../../model/column.js";
import { attemptId } from "../../model/digest.js";
import { StagemergeError } from "../../model/errors.js";
import { ConversionError, converterFor } from "../../model/types/to-cell.js";
import { WIDER_TYPES } from "../../model/types/widening.js";
import { encodeKeys } from "../../storage/files/row-files.js";
import type { OldRow } from "../fold/net-rows.js";
import type { TypedChange } from "../schema/change-converter.js";
import { cellsOfKey, type Key, keyOf } from "../schema/keys.js";
import { type Cells, type SchemaColumn, storedColumns, type TableSchema } from "../schema/schema.js";
import { shardColumn } from "../schema/shard-column.js";
import type { FoldJob } from "./fold-into-files.js";
import { KeyRanges } from "./key-ranges.js";
import { LaterDefaults } from "./later-defaults.js";
import type { MergeContext } from "./merge-context.js";
import type { TableLog } from "./table-log.js";

/** A version of the table, with the schema that it had. */
export interface TableVersion {
  version: number;
  schema: TableSchema;
}

/** Reads the keys' rows as they were at a version, in terms of today's schema. Undefined if that version is gone. */
export async function readOldRows(
  { engine, stage }: MergeContext,
  log: TableLog,
  request: { plan: number; at: TableVersion; today: TableSchema; keys: Key[]; withEndedVersions?: boolean },
): Promise<[Key, Cells][] | undefined> {
  const { at, today } = request;
  const columns = storedColumns(at.schema).filter((old) => today.columns.some(({ id }) => id === old.id));
  const keyColumns = today.keys.map((id) => columns.find((column) => column.id === id));
  const storedKeyColumns = keyColumns.filter((column) => column !== undefined);
  // A key column that the table did not have yet was NULL in every row, or stood for its only shard.
  const shard = shardColumn(today);
  const absent = today.keys.map((id) => (id === shard?.id ? (shard.fill ?? null) : null));
  const defaults = new LaterDefaults(at.schema, today);
  const wanted = request.keys.flatMap((key) => defaults.keysBefore(cellsOfKey(key, keyColumns.length)));
  const keys = keysThatCouldExist(wanted, keyColumns, absent);
  if (keys.length === 0 || storedKeyColumns.length === 0) return [];

  // A key can have any number of versions that have ended. NULL matches NULL, so this finds only the current one.
  const end = columns.find(({ source, name }) => source === undefined && name.toLowerCase() === "_cdc_valid_to");
  if (end && !request.withEndedVersions) {
    storedKeyColumns.push(end);
    for (const key of keys) key.push(null);
  }

  const ranges = new KeyRanges(storedKeyColumns);
  for (const key of keys) for (const [part, cell] of key.entries()) ranges.add(part, cell);
  const folder = log.foldedFolder(request.plan, attemptId());
  const path = `${folder}/keys.${engine.formatOf(log.table)}`;
  await stage.writeFile(path, await encodeKeys(engine.formatOf(log.table), storedKeyColumns, keys));
  const files = { folder, paths: [path], columns: storedKeyColumns.map(bareColumn), rowCount: keys.length };
  const rows = await engine.lookUp({
    table: log.table,
    version: at.version,
    files,
    keys: ranges.result(),
    columns: columns.map(bareColumn),
  });
  await stage.store.delete(path);

  const convert = inTermsOf(today, columns);
  return rows?.map((row) => {
    const cells = defaults.fill(convert(row));
    return [keyOf(today.keys.map((id) => cells[id] ?? null)), cells];
  });
}

/** Makes a function that turns a row of earlier `columns` into today's cells. A column added since has its default. */
export function inTermsOf(
  today: TableSchema,
  columns: Pick<SchemaColumn, "id" | "type">[],
): (row: (Cell | undefined)[]) => Cells {
  const defaults: Cells = [];
  for (const { id, fill } of today.columns) defaults[id] = fill;
  const types = columns.map(({ id }) => today.columns.find((column) => column.id === id)?.type);
  return (row) => {
    const cells = defaults.slice();
    for (const [index, { id, type }] of columns.entries()) {
      const [cell, to] = [row[index], types[index]];
      if (to) cells[id] = cell && widenedCell(cell, type, to, today.timeZone ?? "UTC");
    }
    return cells;
  };
}

/** A cell as its column has held it since it was widened. Exact numbers are spelled the same in every type. */
function widenedCell(cell: string, from: ColumnType, to: ColumnType, timeZone: string): Cell {
  if (WIDER_TYPES[from] !== to) return cell;
  const wider = converterFor({ type: to }, timeZone)(from === "float" ? String(Math.fround(Number(cell))) : cell);
  return wider instanceof ConversionError ? cell : wider;
}

/** Leaves out keys that the columns could not hold before they were widened. */
function keysThatCouldExist(keys: Cell[][], columns: (SchemaColumn | undefined)[], absent: Cell[]): Cell[][] {
  const converters = columns.map((column) => column && converterFor({ type: column.type }, "UTC"));
  const fitted = (cell: Cell, position: number): boolean => {
    if (!columns[position]) return cell === absent[position];
    const converted = cell === null ? null : converters[position]?.(cell);
    return !(converted instanceof ConversionError) && converted === cell;
  };
  return keys.filter((cells) => cells.every(fitted)).map((cells) => cells.filter((_, position) => columns[position]));
}

/**
 * The live row that each of the keys has before `changes`, or undefined where it has none.
 * A key is left out if that cannot be known, since the table has had some of its changes already.
 */
export async function presentRows(
  { context, log, last, table, draft, fold, plan, fromNothing }: FoldJob,
  keys: Key[],
  changes: TypedChange[],
  oldRows: Map<Key, OldRow | undefined>,
): Promise<Map<Key, OldRow | undefined>> {
  const rows = new Map<Key, OldRow | undefined>(keys.map((key) => [key, undefined]));
  if (rows.size === 0 || !table || fromNothing) return rows;
  for (const { batch, key, from, operation } of changes) {
    if (batch > (last?.state.through ?? 0)) continue;
    if (operation === "truncate") rows.clear();
    rows.delete(key);
    if (from !== undefined) rows.delete(from);
  }
  const at = { version: table.version, schema: draft.before };
  const unread = [...rows.keys()].filter((key) => !oldRows.has(key));
  const found = await readOldRows(context, log, { plan: plan.number, at, today: draft.after, keys: unread });
  if (!found) throw new StagemergeError("transient", `${log.table} changed while it was being read`);
  for (const [key, cells] of found) rows.set(key, fold.oldRow(cells) ?? rows.get(key));
  for (const key of keys) if (oldRows.has(key)) rows.set(key, oldRows.get(key));
  for (const [key, row] of rows) if (row?.deleted) rows.set(key, undefined);
  return rows;
}
