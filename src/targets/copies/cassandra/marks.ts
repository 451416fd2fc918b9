// The marks of a keyspace's copies are rows of one table in it. They change only by lightweight transactions.

import { randomUUID } from "node:crypto";
import type { CopyMark } from "../../../model/copy.js";
import { findTable } from "./catalog.js";
import { quote, type Session } from "./session.js";

export const MARKS_TABLE = "stagemerge_copies";

/** How long a worker that has died while it changed a table keeps others from changing it. */
const LEASE_SECONDS = 60;

/** The table as the last merge or refill left it. It shows whether someone has emptied or replaced it since. */
export interface Written {
  id: string;
  /** Its columns that were written. */
  columns: string[];
  /** The Delta table's columns at that time. */
  offered: string[];
  /** When the last refill began, in milliseconds by a node's clock. */
  filledAt: number;
}

export interface MarkRow {
  mark: CopyMark | undefined;
  written: Written | undefined;
  /** The fence of the last refill that has begun, or 0. No row from before it may stay. */
  refillFence: number;
  /** The id of the table that this refill began to write. A table with another id has no rows of ours. */
  refillTable?: string;
  /** An older write went on after this refill had begun, and may have left rows that only another refill removes. */
  hasLateRows?: boolean;
}

export async function createMarksTable(session: Session, keyspace: string): Promise<void> {
  // Even with IF NOT EXISTS, the statement needs the right to create tables.
  if (await findTable(session, keyspace, MARKS_TABLE)) return;
  const columns =
    "name text PRIMARY KEY, fence bigint, note text, written text, lease text, refill_fence bigint, refill_table text, late_for bigint";
  await session.query(`CREATE TABLE IF NOT EXISTS ${quote(keyspace)}.${MARKS_TABLE} (${columns})`);
}

/** The row of one table. */
export class Marks {
  private readonly cql: string;

  constructor(
    private readonly session: Session,
    private readonly keyspace: string,
    private readonly name: string,
  ) {
    this.cql = `${quote(keyspace)}.${MARKS_TABLE}`;
  }

  async hasTable(): Promise<boolean> {
    return (await findTable(this.session, this.keyspace, MARKS_TABLE)) !== undefined;
  }

  async read(): Promise<MarkRow> {
    const cql = `SELECT fence, note, written, refill_fence, refill_table, late_for FROM ${this.cql} WHERE name = ?`;
    const { session } = this;
    const row = (await session.query(cql, [this.name], { consistency: session.levels.serial })).first();
    return {
      mark: row?.fence ? { fence: row.fence.toNumber(), note: row.note } : undefined,
      written: row?.written ? JSON.parse(row.written) : undefined,
      refillFence: row?.refill_fence?.toNumber() ?? 0,
      refillTable: row?.refill_table ?? undefined,
      hasLateRows: row?.late_for?.equals(row.refill_fence),
    };
  }

  /** Like the calls below, returns false if the mark is no longer `from`. */
  move(from: CopyMark | undefined, { fence, note }: CopyMark, written?: Written): Promise<boolean> {
    const values = { fence, note, ...(written && { written: JSON.stringify(written) }) };
    return this.update(values, { fence: from?.fence ?? null });
  }

  beginRefill(from: CopyMark | undefined, fence: number, tableId: string): Promise<boolean> {
    return this.update({ refill_fence: fence, refill_table: tableId }, { fence: from?.fence ?? null });
  }

  /** Makes the table count as lost until a later refill begins. */
  async noteLateRows(refillFence: number): Promise<void> {
    await this.update({ late_for: refillFence }, { refill_fence: refillFence });
  }

  /** Makes the table count as lost, so that it is refilled. */
  giveUp(from: CopyMark | undefined, written: Written): Promise<boolean> {
    return this.update({ written: JSON.stringify({ ...written, id: "" }) }, { fence: from?.fence ?? null });
  }

  /** Lets one worker at a time change the table's definition, since that has no timestamp to make a repeat harmless. */
  async whileLeased(from: CopyMark | undefined, change: () => Promise<void>): Promise<boolean> {
    const lease = randomUUID();
    if (!(await this.update({ lease }, { fence: from?.fence ?? null, lease: null }, LEASE_SECONDS))) return false;
    try {
      await change();
      return true;
    } finally {
      await this.update({ lease: null }, { lease }).catch(() => {});
    }
  }

  private async update(values: object, expected: object, seconds = 0): Promise<boolean> {
    const terms = (cells: object): string[] => Object.keys(cells).map((column) => `${column} = ?`);
    const set = `USING TTL ${seconds} SET ${terms(values).join(", ")}`;
    const cql = `UPDATE ${this.cql} ${set} WHERE name = ? IF ${terms(expected).join(" AND ")}`;
    const { write: consistency, serial: serialConsistency } = this.session.levels;
    const all = [...Object.values(values), this.name, ...Object.values(expected)];
    return (await this.session.query(cql, all, { consistency, serialConsistency })).wasApplied();
  }
}
