import type { ColumnType } from "./column.js";
import type { Position } from "./position.js";
import type { Placement } from "./rank.js";
import type { SourceTable } from "./table-name.js";
import { parseExact } from "./values/exact-json.js";
import type { ValueObject } from "./values/value.js";

export type Operation = "insert" | "update" | "delete" | "truncate" | "ddl";

/** A row as the source sent it. A column that it did not send has no member; a NULL is `null`. */
export type Image = ValueObject;

/** An image, or its JSON without white space, which is known to be sound and can be staged without being parsed. */
export type SentImage = Image | string;

export function parsedImage(image: SentImage): Image {
  return typeof image === "string" ? (parseExact(image) as Image) : image;
}

/** `number` is an exact number whose precision the source does not state, such as Oracle's bare NUMBER. */
export type SourceType = ColumnType | "number";

/** What a record says about its table. Decoders give the same object to records that say the same. */
export interface Shape {
  keys?: string[];
  types?: [column: string, type: SourceType][];
}

export type Dialect = "oracle" | "mysql" | "postgresql" | "sqlserver";

/** Where a row stands in a connector's snapshot. */
export interface InitialSnapshotRow {
  beginsTable: boolean;
  endsTable: boolean;
  endsSnapshot: boolean;
  /** It may instead be of a snapshot that was asked for in mid-stream, which can have a filter. */
  mayBeFiltered: boolean;
}

/** The one record type behind all decoders. */
export interface Change {
  table: SourceTable;
  operation: Operation;
  position?: Position;
  /** Commit time, in microseconds since 1970. */
  time?: number;
  /** Set where `time` is the first reading of a wall-clock time that its zone has twice: the second reading. */
  laterTime?: number;
  /** When the connector sent the record, in microseconds since 1970. It tells one sending from another. */
  sentAt?: number;
  /** The source's transaction id. */
  xid?: string;
  /** The source's commit number (SCN, LSN), if it gives one. */
  commitNumber?: string;
  /** That number is the Oracle SCN at which the change was committed, or the row was read. */
  hasCommitScn?: boolean;
  /** Whether this is its transaction's last change; undefined where the source does not say. */
  endsTransaction?: boolean;
  /** An insert that was read from the table, not from the log. */
  snapshot?: boolean;
  /** Set on the rows of a snapshot that a connector takes before it streams. */
  initialSnapshot?: InitialSnapshotRow;
  /** This source sends a key change as a delete and an insert at one position, as Debezium does. */
  splitsKeyChanges?: boolean;
  /** The columns of an insert for which the connector has sent only a placeholder, as it does not capture them. */
  unsentColumns?: string[];
  /** The columns in which the connector may put an ordinary value for one that it cannot send. Only a schema shows them. */
  lossyColumns?: string[];
  /** Where it belongs among its table's changes, if not by its position or by arrival. */
  placement?: Placement;
  before?: SentImage;
  after?: SentImage;
  shape?: Shape;
  /** Set on a row that Debezium sent without a schema: the kind of database that it is from. */
  untypedFrom?: Dialect;
  ddl?: Ddl;
}

export interface Ddl {
  /** Empty if the source only describes the table. */
  statement: string;
  dialect: Dialect;
  /** The table's records will be in Debezium's encodings. */
  fromDebezium: boolean;
  /** All columns that the table has after it. */
  columns?: DescribedColumn[];
  /** The source says that the table has no primary key after it. */
  leavesNoKey?: boolean;
}

export interface DescribedColumn {
  name: string;
  /** Its type and its default, as a CREATE TABLE would have them. */
  type: string;
  fill?: string;
  isRequired?: boolean;
}

/** As much of a change as says where it lies in its log. */
export interface LogPoint extends Pick<Change, "initialSnapshot"> {
  sourcePosition: Position & { order: string };
  time: number | undefined;
  sentAt: number | undefined;
}
