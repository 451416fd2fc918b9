// Writes and reads a table's rows. A write's rows have the timestamp just above its fence. The fence itself is left to
// the deletes of a refill, which so remove all that is older and nothing of the refill's own.

import type { CellOrCount } from "../../../model/cell-or-count.js";
import type { Cell } from "../../../model/column.js";
import { type CopyContents, type CopyRow, type CopyTable, FENCE_STEP } from "../../../model/copy.js";
import { StagemergeError } from "../../../model/errors.js";
import type { BlankRows } from "./blank-rows.js";
import { isKey, type StoredColumn, type StoredTable } from "./catalog.js";
import { InFlight, type Values } from "./in-flight.js";
import type { BoundColumn } from "./layout.js";
import { quote, type Session } from "./session.js";

const MOST_KEY_BYTES = 65_535;

/** How long a worker writes before it looks whether another has overtaken it. */
const LOOK_EVERY_MS = 2000;

export interface RowWrite {
  table: StoredTable;
  columns: BoundColumn[];
  /** Are set to NULL in each row. */
  emptied: StoredColumn[];
  fence: number;
  rows: AsyncIterable<CopyRow[]>;
  blanks: BlankRows | undefined;
  isOvertaken(): Promise<boolean>;
}

/** Returns once no statement is under way, also if it fails. False if the write was overtaken. */
export async function writeRows(session: Session, write: RowWrite): Promise<boolean> {
  const { table, columns, emptied, fence, blanks } = write;
  const keys = keysOf(table).flatMap(({ name }) => columns.filter((column) => column.name === name));
  const others = columns.filter((column) => !isKey(column));
  const names = [...keys, ...others, ...emptied].map(({ name }) => quote(name));
  const places = names.map(() => "?").join(", ");
  const insert = session.writer(`INSERT INTO ${table.cql} (${names.join(", ")}) VALUES (${places})`, fence + 1);
  const remove = session.writer(deleteFrom(table, keys), fence + 1);
  const keyOf = keyEncoder(keys);
  const inFlight = new InFlight();
  const send = ({ deleted, cells }: CopyRow): void => {
    const values: Values | StagemergeError = keyOf(cells);
    if (values instanceof StagemergeError) {
      // No row can have a key that does not fit.
      if (deleted) return;
      throw values;
    }
    for (const { index, encode } of deleted ? [] : others) {
      const cell = cells[index];
      // An absent cell stays unset, which keeps the stored value and leaves no tombstone.
      values.push(cell === null || cell === undefined ? cell : encode(cell));
    }
    if (!deleted) for (const _ of emptied) values.push(null);
    inFlight.add(deleted ? remove : insert, values);
  };

  let lookAt = performance.now() + LOOK_EVERY_MS;
  try {
    for await (const page of write.rows)
      for (const row of page) {
        if (inFlight.isFull) await inFlight.room();
        if (performance.now() > lookAt) {
          if (await write.isOvertaken()) return false;
          lookAt = performance.now() + LOOK_EVERY_MS;
        }
        send(row);
        if (blanks && others.every(({ index }) => row.cells[index] === null))
          await blanks.noteWritten(keyOf(row.cells) as Values);
      }
    await inFlight.all();
    return true;
  } finally {
    await inFlight.all().catch(() => {});
  }
}

/**
 * Deletes the rows that were last written before a refill's fence, as the times of the `written` columns show. Unlike
 * TRUNCATE, that may be repeated at any time. Returns whether some row has a timestamp later than the refill's.
 */
export async function removeOlderRows(
  session: Session,
  table: StoredTable,
  written: string[],
  fence: number,
  blanks?: BlankRows,
): Promise<boolean> {
  const keys = keysOf(table);
  const timed = table.columns.filter(({ name, kind }) => kind === "regular" && written.includes(name));
  const remove = session.writer(deleteFrom(table, keys), fence);
  const inFlight = new InFlight();
  const removeRow = async (key: Values): Promise<void> => {
    if (inFlight.isFull) await inFlight.room();
    inFlight.add(remove, key);
  };
  let hasLater = false;
  const selectors = [...keys.map(bytesOf), ...timed.map(({ name }) => `WRITETIME(${quote(name)})`)];
  for await (const page of session.scan(table.cql, selectors))
    for (const row of page) {
      const latest = Math.max(...row.splice(keys.length).map(Number));
      hasLater ||= latest >= fence + FENCE_STEP;
      // A row with only NULLs shows no time. If it is the refill's, it outlives the delete.
      if (latest > fence || row.includes(null)) continue;
      await (blanks && latest <= 0 ? blanks.noteFound(row as Values) : removeRow(row as Values));
    }
  for await (const key of blanks?.leftOver() ?? []) await removeRow(key);
  await inFlight.all();
  return hasLater;
}

export function readRows(
  session: Session,
  table: CopyTable,
  stored: StoredTable,
  columns: BoundColumn[],
): CopyContents {
  const rowOf = (cellOf: (column: BoundColumn, at: number) => Cell): Cell[] => {
    const cells: Cell[] = table.columns.map(() => null);
    for (const [at, column] of columns.entries()) cells[column.index] = cellOf(column, at);
    return cells;
  };
  async function* rows(): AsyncIterable<Cell[][]> {
    for await (const page of session.scan(stored.cql, columns.map(bytesOf)))
      yield (page as (Buffer | null)[][])
        // A partition that has only a static column left shows as a row without a clustering key.
        .filter((row) => columns.every((column, at) => row[at] !== null || !isKey(column)))
        .map((row) => rowOf(({ decode }, at) => (row[at] ? decode(row[at]) : null)));
  }
  const asStored = (cells: Cell[]): Cell[] =>
    rowOf(({ index, encode, decode }) => {
      const cell = cells[index] ?? null;
      const bytes = cell === null ? undefined : attempt(() => encode(cell));
      return bytes instanceof Buffer ? decode(bytes) : cell;
    });
  return { rows: rows(), asStored };
}

/** In one order for writing and for finding, so that `BlankRows` can compare them. */
function keysOf({ columns }: StoredTable): StoredColumn[] {
  return columns.filter(isKey);
}

function keyEncoder(keys: BoundColumn[]): (cells: CopyRow["cells"]) => Buffer[] | StagemergeError {
  const [first, second] = keys.filter(({ kind }) => kind === "partition_key");
  const notEmpty = second ? undefined : first;
  const encode = (key: BoundColumn, cell: CellOrCount | undefined): Buffer => {
    if (cell === null || cell === undefined) throw unfitKey(key, "NULL");
    const bytes = key.encode(cell);
    if (bytes.length === 0 && key === notEmpty) throw unfitKey(key, "empty");
    if (bytes.length > MOST_KEY_BYTES) throw unfitKey(key, "longer than 64 KB");
    return bytes;
  };
  return (cells) => attempt(() => keys.map((key) => encode(key, cells[key.index])));
}

function unfitKey({ name }: StoredColumn, what: string): StagemergeError {
  return new StagemergeError("engine", `in one row, column ${name} is ${what}, which Cassandra refuses in this key`, {
    fix: "Correct or delete the row at the source. Or set other `keys` in `map`, or leave such rows out with `where`.",
  });
}

function attempt<Result>(encode: () => Result): Result | StagemergeError {
  try {
    return encode();
  } catch (error) {
    if (error instanceof StagemergeError) return error;
    throw error;
  }
}

function deleteFrom({ cql }: StoredTable, keys: StoredColumn[]): string {
  return `DELETE FROM ${cql} WHERE ${keys.map(({ name }) => `${quote(name)} = ?`).join(" AND ")}`;
}

/** Selects a column's bytes, which the driver would otherwise decode with a loss. */
function bytesOf({ name, type }: StoredColumn): string {
  return type === "blob" ? quote(name) : `${type}AsBlob(${quote(name)})`;
}
