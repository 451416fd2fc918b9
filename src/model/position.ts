export const LOG_KINDS = ["goldengate", "oracle", "postgresql", "mysql", "sqlserver", "opaque"] as const;

/** A source's sequence of changes, such as a trail, a WAL or a binlog. Positions compare only within one log. */
export interface Log {
  kind: (typeof LOG_KINDS)[number];
  /** The name of the connector that reads the log. */
  connector?: string;
  /** The name of the log's files without their numbers, such as `mysql-bin`. */
  name?: string;
  /** How many leading numbers of an `order` never fall from one commit to the next. By default one. */
  commitParts?: number;
  /** By how many microseconds a later change may have an earlier time, as where times are those of statements. */
  timeSlack?: number;
}

/** A global transaction id, which stays the same on every server, and counts up within its `source`. */
export interface Gtid {
  source: string;
  number: string;
}

/** Where a change lies in its source's log, as its decoder states it. */
export interface Position {
  log: Log;
  /** The position as users see it, in `_cdc_position` and in messages. */
  text: string;
  /** The sort key: whole numbers without leading zeros, coarsest first, joined by dots. Undefined if there is none. */
  order: string | undefined;
  /** A whole number that orders the changes of one `order`. */
  ordinal?: string;
  /** An equal record with this position and ordinal can only be the same change, delivered again. */
  unique: boolean;
  /** False where `order` says when a change was written or a row was read, and not when it was committed. */
  commitOrdered: boolean;
  /** The stream may only have paused here for a blocking snapshot, whose row shows the table as it was later. */
  isPause?: boolean;
  gtid?: Gtid;
  /** The server on which the change was first made. */
  server?: string;
}

/** The part of an `order` that identifies its commit. See `Log.commitParts`. */
export function commitOf(order: string, { commitParts = 1 }: Log): string {
  let end = -1;
  for (let part = 0; part < commitParts; part++) {
    end = order.indexOf(".", end + 1);
    if (end < 0) return order;
  }
  return order.slice(0, end);
}

/** Splits a position's text. That of MySQL or SQL Server has three numbers, of which the last is the ordinal. */
export function splitPositionText(text: string, ordinal?: string): { order: string; ordinal: string | undefined } {
  const [, order = text, last] = /^(\d+\.\d+)\.(\d+)$/.exec(text) ?? [];
  return { order, ordinal: ordinal ?? last };
}
