export const LOG_KINDS = ["goldengate", "oracle", "postgresql", "mysql", "sqlserver", "opaque"] as const;

/** Which sequence of positions a change belongs to. Positions compare only within one log. */
export interface Log {
  kind: (typeof LOG_KINDS)[number];
  /** The name of the connector that reads it. */
  connector?: string;
  /** What its files are called, less their numbers. */
  name?: string;
  /** How many leading numbers of an `order` never fall from one commit to the next. By default one. */
  commitParts?: number;
  /** By how many microseconds its times can run against its order. */
  timeSlack?: number;
}

/** A transaction id that stays the same on every server, and counts up within its source. */
export interface Gtid {
  source: string;
  number: string;
}

/** Where a change lies in its source's log, as its decoder states it. */
export interface Position {
  log: Log;
  /** As users see it, in `_cdc_position` and in messages. */
  text: string;
  /** Whole numbers without leading zeros, coarsest first, joined by dots. Undefined if positions are opaque. */
  order: string | undefined;
  /** A whole number that orders the changes of one `order`. */
  ordinal?: string;
  /** An equal record with this position and ordinal can only be the same change, delivered again. */
  unique: boolean;
  /** False where `order` says when a change was written or a row was read, and not when it was committed. */
  commitOrdered: boolean;
  gtid?: Gtid;
  /** The server on which the change was first made. */
  server?: string;
}

/** The leading numbers of an order, which never fall from one commit to the next. */
export function commitOf(order: string, { commitParts = 1 }: Log): string {
  let end = -1;
  for (let part = 0; part < commitParts; part++) {
    end = order.indexOf(".", end + 1);
    if (end < 0) return order;
  }
  return order.slice(0, end);
}

/** The order and the ordinal in a position's text. MySQL's and SQL Server's have three numbers, and end in an ordinal. */
export function splitPositionText(text: string, ordinal?: string): { order: string; ordinal: string | undefined } {
  const [, order = text, last] = /^(\d+\.\d+)\.(\d+)$/.exec(text) ?? [];
  return { order, ordinal: ordinal ?? last };
}
