import type { CellOrCount } from "./cell-or-count.js";
import type { Cell, Column } from "./column.js";
import type { Mode } from "./modes.js";

/**
 * A database that holds copies of Delta tables. It stores rows and a mark for each table, and decides nothing: order,
 * replays, truncates and DDL reach it as the three kinds of `CopyWrite`.
 *
 * Calls may overlap, also for one table and from several workers. A call fails with a `StagemergeError` that quotes no
 * value and no password: `transient` for an outage, a timeout or an unknown outcome, and any other kind for what stops
 * this table's copy until the user acts, such as a value that does not fit. An error that the `rows` of a write throw
 * is passed on as it is. No call hangs, and none retries.
 */
export interface CopyTarget {
  /**
   * Reads where a table stands, quickly, and changes nothing. Given `wanted`, it also throws what a refill with those
   * columns would be refused for, as far as that shows without rows: a missing privilege, another key, an unfit type.
   */
  inspect(name: CopyName, wanted?: CopyTable): Promise<CopyState>;
  /**
   * Makes the write and moves the mark to `write.to`, provided that the mark still has the fence of `write.from`.
   * False if it has another, or if another worker is writing the table just now. The rows may then be left unread.
   *
   * The mark moves only once all rows are durable. A database with transactions does both in one. Any other writes
   * its rows with `write.to.fence` as their timestamp, so that a write which is repeated or stale does no harm.
   */
  write(write: CopyWrite): Promise<boolean>;
  /** The server's version, as it words it. */
  version?(): Promise<string>;
  /** Reads all rows back, in any order. */
  read(table: CopyTable): Promise<CopyContents>;
  /** Ends the calls that are under way, which fail as `transient`. It is quick, even if the server does not answer. */
  close(): Promise<void>;
}

/** A table of a copy, as the `target` setting names it. In Cassandra, `schema` is the keyspace. */
export interface CopyName {
  schema: string;
  table: string;
}

export interface CopyTable {
  name: CopyName;
  mode: Mode;
  columns: CopyColumn[];
  /**
   * The columns that tell the rows apart; never none. In `history` mode `_cdc_change_id` follows the source's key, and
   * in `append` mode and in a mirror without a key it stands alone. A key's cell may be NULL, which matches NULL. A
   * database that cannot hold such a row refuses the write. In `append` mode, the key is NULL in all rows
   * that another tool has written. Those match nothing, and only a refill has them.
   */
  keys: string[];
}

/** A column, named as in the Delta table. */
export interface CopyColumn extends Column {
  /** One of stagemerge's own, such as `_cdc_op`. A mirror's table that the user made may lack those that are not keys. */
  isOwn: boolean;
}

/** How far a table has been copied. It is kept in the copy's database, so that it is restored with the rows. */
export interface CopyMark {
  /**
   * Microseconds since 1970, near the time of the plan. It rises by at least `FENCE_STEP` with each write, whatever is
   * restored. A write that is repeated has the same fence and the same rows.
   */
  fence: number;
  /** JSON for the caller, with no column's value. It is stored and returned as it is. */
  note: string;
}

/** A write may use the timestamps from its fence up to, and not including, its fence plus this. */
export const FENCE_STEP = 10;

export interface CopyState {
  /** Undefined if nothing was ever written. It outlasts its table. */
  mark: CopyMark | undefined;
  /** The table is missing, or someone has replaced, truncated or altered it since a merge or refill wrote it. */
  isLost: boolean;
  /** Also true if that cannot be told quickly. A lost table may have rows, which may be anyone's. */
  hasRows: boolean;
}

export type CopyWrite = { table: CopyTable; from: CopyMark | undefined; to: CopyMark } & (
  | CopyMarking
  | CopyMerge
  | CopyRefill
);

/** Moves only the mark, as before a refill. The table is not touched, and need not exist. */
export interface CopyMarking {
  kind: "mark";
}

/** One plan's net rows, each key at most once. The columns in `added` are first added, as NULL, unless they exist. */
export interface CopyMerge {
  kind: "merge";
  added: string[];
  /** May be 0, if the plan only adds columns. */
  rowCount: number;
  /** The columns that are absent in at least one row. */
  partialColumns: string[];
  /** The key columns that are NULL in at least one row. */
  nullKeys: string[];
  rows: AsyncIterable<CopyRow[]>;
}

/**
 * Makes the table hold exactly these rows, which are whole, and creates it if it is missing. All that is not a plain
 * merge arrives this way: the first fill, a truncate, a repair, and any change of columns but an added one that is
 * NULL, so renames, new types, defaults and another key. No stored value needs to be converted or kept.
 */
export interface CopyRefill {
  kind: "refill";
  /** Columns that earlier writes had under another name. The change may have been made already, by a write that failed. */
  renamed: { from: string; to: string }[];
  /** Columns that earlier writes had, and that must go, or else be emptied. Others that the table has are the user's. */
  dropped: string[];
  rows: AsyncIterable<CopyRow[]>;
}

/**
 * Rows come in pages of a few thousand, and can be read once. `cells[i]` is of `table.columns[i]`.
 *
 * - A `deleted` row removes the row of its key, if there is one. Only its key's cells count.
 * - Any other row is inserted or updated. An undefined cell is absent: it keeps the stored value, and is NULL in a new row.
 */
export interface CopyRow {
  deleted: boolean;
  cells: (CellOrCount | undefined)[];
}

export interface CopyContents {
  /** Pages of rows in canonical text, by the types of `table.columns`. Read them to the end, or break out of the loop. */
  rows: AsyncIterable<Cell[][]>;
  /**
   * Set if the copy may differ with the user's leave, as by a column that it lacks or by rounded times. Gives a row of
   * the Delta table as `rows` would have it.
   */
  asStored?(cells: Cell[]): Cell[];
}
