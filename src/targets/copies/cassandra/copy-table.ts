// One table of a copy. Cassandra has no transactions, so a write goes in three steps: change the table's definition,
// write the rows with the fence as their timestamp, and move the mark if it still stands where it did.

import type { CopyContents, CopyMarking, CopyState, CopyTable, CopyWrite } from "../../../model/copy.js";
import { StagemergeError } from "../../../model/errors.js";
import { type Alteration, alteration, creation, isOutgrown, leftColumns, type TableChange } from "./alter.js";
import { BlankRows } from "./blank-rows.js";
import { findTable, isEmpty, type StoredTable, truncationOf } from "./catalog.js";
import type { ValueOptions } from "./codec.js";
import { type BoundColumn, bindColumns, storedAs } from "./layout.js";
import { type MarkRow, Marks, type Written } from "./marks.js";
import { readRows, removeOlderRows, writeRows } from "./rows.js";
import { quote, type Session } from "./session.js";

/** `checkNodes` throws if rows that were confirmed since the write began may be lost. */
type RowsWrite = Exclude<CopyWrite, CopyMarking> & { checkNodes(): void };

const NO_MARK: MarkRow = { mark: undefined, written: undefined, refillFence: 0 };

export class CassandraTable {
  private readonly marks: Marks;
  /** The lowest fence of a write that has sent rows and not moved the mark, until `settle` has seen to them. */
  private unsettled: number | undefined;

  constructor(
    private readonly session: Session,
    readonly keyspace: string,
    private readonly name: string,
    private readonly options: ValueOptions & { overwrite: boolean },
  ) {
    this.marks = new Marks(session, keyspace, name.toLowerCase());
  }

  async inspect(wanted: CopyTable | undefined): Promise<CopyState> {
    await this.settle();
    const row = await this.readMark();
    const { mark, written } = row;
    const stored = await this.find();
    if (wanted) this.checkRefill(wanted, stored, written);
    if (!stored) return { mark, isLost: true, hasRows: false };
    // Without a mark, the caller refuses such rows itself.
    if (wanted && mark) await this.checkOwner(stored);
    const isLost = await this.isLost(stored, row);
    return { mark, isLost, hasRows: !(await isEmpty(this.session, stored, this.session.levels.write)) };
  }

  async write(write: CopyWrite): Promise<boolean> {
    if (write.kind === "mark") return this.marks.move(write.from, write.to);
    return this.writeWithRows({ ...write, checkNodes: this.session.watchNodes() });
  }

  async read(table: CopyTable): Promise<CopyContents> {
    const stored = await this.find();
    if (!stored) throw new StagemergeError("engine", "the table does not exist", { fix: "A worker creates it." });
    return readRows(this.session, table, stored, bindColumns(table, stored.columns, this.options));
  }

  private async writeWithRows(write: RowsWrite): Promise<boolean> {
    const { mark, written } = await this.marks.read();
    if (mark?.fence !== write.from?.fence) return false;
    const stored = await this.prepare(write, written);
    if (!stored) return false;
    let isWritten = false;
    try {
      const columns = this.bind(write, stored);
      isWritten = await (write.kind === "refill"
        ? this.refill(write, stored, columns)
        : this.merge(write, stored, columns, written));
      return isWritten;
    } finally {
      if (!isWritten) {
        this.unsettled = Math.min(write.to.fence, this.unsettled ?? write.to.fence);
        await this.settle().catch(() => {});
      }
    }
  }

  private find(): Promise<StoredTable | undefined> {
    return findTable(this.session, this.keyspace, this.name);
  }

  private async readMark(): Promise<MarkRow> {
    return (await this.marks.hasTable()) ? this.marks.read() : NO_MARK;
  }

  /** Refuses rows that are someone else's, as in a table that has taken the place of the copy. */
  private async checkOwner(stored: StoredTable): Promise<void> {
    if (stored.isOurs || this.options.overwrite) return;
    if (await isEmpty(this.session, stored, this.session.levels.write)) return;
    // Read after the rows, which may be those of another worker's refill.
    if ((await this.readMark()).refillTable === stored.id) return;
    throw new StagemergeError("config", "it has rows that stagemerge has not written", {
      fix: "Empty it, or give the copy another `target`. To have its rows replaced, set `overwrite: true` in its entry of `copies`.",
    });
  }

  private async isLost(stored: StoredTable, { written, refillFence, hasLateRows }: MarkRow): Promise<boolean> {
    if (hasLateRows) return true;
    if (!written) return false;
    const hasKept = (name: string): boolean =>
      stored.columns.some((column) => column.name === name) &&
      !stored.dropped.some((column) => column.name === name && column.at > refillFence);
    // The user has added a column that was left out so far. Only a refill gives it to the older rows.
    const isUnfilled = (name: string): boolean => {
      const column = storedAs(stored.columns, name);
      return column !== undefined && !written.columns.includes(column.name);
    };
    if (written.id !== stored.id || !written.columns.every(hasKept) || written.offered.some(isUnfilled)) return true;
    return (await truncationOf(this.session, stored)).at > written.filledAt;
  }

  /** Which columns are renamed is not known here, so a table whose columns have changed is left to the write. */
  private checkRefill(wanted: CopyTable, stored: StoredTable | undefined, written: Written | undefined): void {
    if (!stored || stored.isOurs) return;
    const hasOtherNames = written?.offered.join() !== wanted.columns.map(({ name }) => name).join();
    if (written?.id !== stored.id || !hasOtherNames) bindColumns(wanted, stored.columns, this.options);
  }

  /** Gives the table the definition that the write needs. Undefined if another worker is in the way. */
  private async prepare(write: RowsWrite, written: Written | undefined): Promise<StoredTable | undefined> {
    const stored = await this.find();
    if (write.kind === "merge" && (!stored || stored.id !== written?.id || isOutgrown(write, stored))) {
      if (written) await this.marks.giveUp(write.from, written);
      throw replaced();
    }
    if (this.alterationOf(write, stored, written).statements.length === 0) return stored;
    const isChanged = await this.marks.whileLeased(write.from, async () => {
      const { statements, columns } = this.alterationOf(write, await this.find(), written);
      bindColumns(write.table, columns, this.options);
      for (const statement of statements) await this.session.query(statement);
    });
    return isChanged ? this.find() : undefined;
  }

  private alterationOf(write: TableChange, stored: StoredTable | undefined, written: Written | undefined): Alteration {
    if (!stored) return creation(`${quote(this.keyspace)}.${quote(this.name.toLowerCase())}`, write.table);
    if (!isOutgrown(write, stored)) return alteration(write, stored, written, this.options);
    const { statements, columns } = creation(stored.cql, write.table);
    return { statements: [`DROP TABLE ${stored.cql}`, ...statements], columns };
  }

  private bind({ table, to }: RowsWrite, stored: StoredTable): BoundColumn[] {
    const columns = bindColumns(table, stored.columns, this.options);
    const hidden = stored.dropped.find(({ name, at }) => at > to.fence && columns.some((one) => one.name === name));
    if (!hidden) return columns;
    throw new StagemergeError("engine", `its column ${hidden.name} was dropped at a time later than this write's`, {
      fix: "It is refilled at the next try. If this goes on, set the clocks of the nodes and of this machine.",
    });
  }

  private async merge(
    write: RowsWrite,
    table: StoredTable,
    columns: BoundColumn[],
    written?: Written,
  ): Promise<boolean> {
    if (!(await this.writeRows(write, table, columns))) return false;
    return this.finish(write, writtenBy(write, table, columns, written?.filledAt ?? 0));
  }

  /** Readers keep seeing each old row until it is replaced. Those that are not replaced go at the end. */
  private async refill(write: RowsWrite, table: StoredTable, columns: BoundColumn[]): Promise<boolean> {
    const { session, marks } = this;
    const { from, to } = write;
    await this.checkOwner(table);
    if (!(await marks.beginRefill(from, to.fence, table.id))) return false;
    const { now, at } = await truncationOf(session, table);
    const written = writtenBy(write, table, columns, Math.max(now, at));
    const wasEmpty = await isEmpty(session, table, session.levels.read);
    const blanks = !wasEmpty && table.columns.length > columns.length ? new BlankRows() : undefined;
    try {
      if (!(await this.writeRows(write, table, columns, blanks))) return false;
      if ((await this.find())?.id !== table.id) throw replaced();
      const hasLaterRows = !wasEmpty && (await removeOlderRows(session, table, written.columns, to.fence, blanks));
      if (!hasLaterRows) return await this.finish(write, written);
    } finally {
      await blanks?.remove();
    }
    if (await this.isOvertaken(write)) return false;
    throw new StagemergeError(
      "engine",
      "another writer has given it rows with later timestamps, which would hide ours",
      {
        fix: "Stop the other writer, such as the Replicat, and TRUNCATE the table.",
      },
    );
  }

  private writeRows(
    write: RowsWrite,
    table: StoredTable,
    columns: BoundColumn[],
    blanks?: BlankRows,
  ): Promise<boolean> {
    const emptied = leftColumns(write, table.columns);
    const isOvertaken = (): Promise<boolean> => this.isOvertaken(write);
    const { to, rows } = write;
    return writeRows(this.session, { table, columns, emptied, fence: to.fence, rows, blanks, isOvertaken });
  }

  private finish({ from, to, checkNodes }: RowsWrite, written: Written): Promise<boolean> {
    checkNodes();
    return this.marks.move(from, to, written);
  }

  private async isOvertaken({ from, checkNodes }: RowsWrite): Promise<boolean> {
    checkNodes();
    return (await this.marks.read()).mark?.fence !== from?.fence;
  }

  /**
   * A refill can delete only the rows that it finds. So a write that a refill has overtaken may have added rows too
   * late, and asks for another refill: it cannot itself tell them from rows that are to stay. A refill that begins
   * after this look at the mark will find them.
   */
  private async settle(): Promise<void> {
    const fence = this.unsettled;
    if (fence === undefined) return;
    const { refillFence } = await this.readMark();
    if (refillFence > fence) await this.marks.noteLateRows(refillFence);
    if (this.unsettled === fence) this.unsettled = undefined;
  }
}

function replaced(): StagemergeError {
  return new StagemergeError("transient", "its table is gone, or must be created anew", { fix: "It is refilled." });
}

function writtenBy({ table }: CopyWrite, { id }: StoredTable, columns: BoundColumn[], filledAt: number): Written {
  return { id, columns: columns.map(({ name }) => name), offered: table.columns.map(({ name }) => name), filledAt };
}
