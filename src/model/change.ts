import type { ColumnType } from "./column.js";
import type { Position } from "./position.js";
import type { Placement } from "./rank.js";
import type { SourceTable } from "./table-name.js";
import { memberNames, parseSlice } from "./values/exact-json.js";
import { TextSlice } from "./values/text-slice.js";
import type { Value, ValueObject } from "./values/value.js";

export type Operation = "insert" | "update" | "delete" | "truncate" | "ddl";

/** A row as the source sent it. A column that it did not send has no member; a NULL is `null`. */
export type Image = ValueObject;

/** An image, or its JSON text, which is valid, has no white space, and so can be staged without being parsed. */
export type SentImage = Image | TextSlice;

/** A missing image has no columns. */
export function parsedImage(image: SentImage = {}): Image {
  return image instanceof TextSlice ? (parseSlice(image) as Image) : image;
}

export function columnNames(image: SentImage = {}): string[] {
  return image instanceof TextSlice ? memberNames(image) : Object.keys(image);
}

/** `number` is an exact number whose precision the source does not state, such as Oracle's bare NUMBER. */
export type SourceType = ColumnType | "number";

/** The key and column types that a record states. Decoders reuse one object for records that state the same. */
export interface Shape {
  keys?: string[];
  types?: [column: string, type: SourceType][];
}

export type Dialect = "oracle" | "mysql" | "postgresql" | "sqlserver";

/** Where a row stands in a snapshot: a connector's read of whole tables, before it follows the log. */
export interface InitialSnapshotRow {
  beginsTable: boolean;
  endsTable: boolean;
  endsSnapshot: boolean;
  /** The row may instead belong to a snapshot that was requested in mid-stream, which can have a filter. */
  mayBeFiltered: boolean;
}

/** One operation on a source table. Every decoder produces these, whatever its input format. */
export interface Change {
  table: SourceTable;
  operation: Operation;
  position?: Position;
  /** Commit time, in microseconds since 1970. */
  time?: number;
  /** Where the clocks go back, a local time occurs twice. `time` is then the earlier instant, and this the later. */
  laterTime?: number;
  /** When the connector sent the record, in microseconds since 1970. It helps to recognize a repeat. */
  sentAt?: number;
  /** The source's transaction id. */
  xid?: string;
  /** The source's commit number (SCN, LSN), if it gives one. */
  commitNumber?: string;
  /** `commitNumber` is the Oracle SCN at which the change was committed, or the row was read. */
  hasCommitScn?: boolean;
  /** GoldenGate's user tokens, by their names as sent. Undefined if the record has none. */
  tokens?: Record<string, string>;
  /** Whether this is its transaction's first change, and its last; undefined where the source does not say. */
  beginsTransaction?: boolean;
  endsTransaction?: boolean;
  /** Debezium's name for the transaction, as its END has it, and the change's number in it from 1 on. */
  numbered?: { transaction: string; number: number };
  /** The stream had gone past this change, so it is a repeat or late. The intake sets it. */
  stepsBack?: boolean;
  /** The change is an insert that was read from the table, not from the log. */
  snapshot?: boolean;
  /** Set on the rows of a snapshot that a connector takes before it streams. */
  initialSnapshot?: InitialSnapshotRow;
  /** This source sends a key change as a delete and an insert at one position, as Debezium does. */
  splitsKeyChanges?: boolean;
  /** The columns for which the connector has sent only a placeholder. The images lack them. */
  unsentColumns?: string[];
  /** The placeholders show that the connector does not capture those columns at all. */
  lacksLobs?: boolean;
  /** Columns in which the connector may send an ordinary value for one that it cannot encode. Known from a schema. */
  lossyColumns?: string[];
  /** Where the change belongs in its table's order, if neither its position nor its arrival decides that. */
  placement?: Placement;
  before?: SentImage;
  after?: SentImage;
  shape?: Shape;
  /** The kind of source database, on a row that Debezium sent without a schema. */
  untypedFrom?: Dialect;
  /** The settings say that no decimal of this row is in Base64. */
  hasPlainDecimals?: boolean;
  /** Why the values may have been misread, which only the source database can tell. */
  doubt?: string;
  ddl?: Ddl;
}

/** A schema change, as the source sent it. */
export interface Ddl {
  /** Empty if the source only describes the table. */
  statement: string;
  dialect: Dialect;
  /** The table's records will be in Debezium's encodings. */
  fromDebezium: boolean;
  /** All columns that the table has after the statement. */
  columns?: DescribedColumn[];
  /** The source reports that the table has no primary key after the statement. */
  leavesNoKey?: boolean;
  /** What the existing rows have in the one column that the statement adds, where the statement does not say. */
  fill?: Value;
  /** Why only the source knows the table's rows from here on. The statement then only names the table. */
  doubt?: string;
}

export interface DescribedColumn {
  name: string;
  /** `type` and `fill` are the column's type and default, spelled as in a CREATE TABLE. */
  type: string;
  fill?: string;
  isRequired?: boolean;
}

/** The fields of a change that locate it in its log. It holds no row values, so a manifest may store it. */
export interface LogPoint extends Pick<Change, "initialSnapshot"> {
  sourcePosition: Position & { order: string };
  time: number | undefined;
  sentAt: number | undefined;
}
