import type { ColumnType } from "./column.js";
import { parseExact } from "./exact-json.js";
import type { Rank } from "./rank.js";
import type { SourceTable } from "./table-name.js";
import type { ValueObject } from "./value.js";

export type Operation = "insert" | "update" | "delete" | "truncate" | "ddl";

/** A row as the source sent it. A column that it did not send has no member; a NULL is `null`. */
export type Image = ValueObject;

/** An image, or its JSON without white space, which is known to be sound and can be staged without being parsed. */
export type SentImage = Image | string;

export function parsedImage(image: SentImage): Image {
  return typeof image === "string" ? (parseExact(image) as Image) : image;
}

/** A place in the source's log. */
export interface Position {
  /** Positions compare only within one kind. `opaque` ones are only ever equal or not. */
  kind: "goldengate" | "oracle" | "postgresql" | "mysql" | "sqlserver" | "opaque";
  /** Whole numbers without leading zeros, coarsest first, joined by dots: `905.900.12.0`. Any text if opaque. */
  text: string;
  /** The first number never falls from one commit to the next, unless the log was re-created. */
  commitOrdered: boolean;
}

/** `number` is an exact number whose precision the source does not state, such as Oracle's bare NUMBER. */
export type SourceType = ColumnType | "number";

/** What a record says about its table. Decoders give the same object to records that say the same. */
export interface Shape {
  keys?: string[];
  types?: [column: string, type: SourceType][];
}

export type Dialect = "oracle" | "mysql" | "postgresql" | "sqlserver";

/** The one record type behind all decoders. */
export interface Change {
  table: SourceTable;
  operation: Operation;
  position?: Position;
  /** Commit time, in microseconds since 1970. */
  time?: number;
  /** The source's transaction id. */
  xid?: string;
  /** The source's commit number (SCN, LSN), if it gives one. */
  commitNumber?: string;
  /** Whether this is its transaction's last change; undefined where the source does not say. */
  endsTransaction?: boolean;
  /** An insert that was read from the table, not from the log. */
  snapshot?: boolean;
  /** This source sends a key change as a delete and an insert at one position, as Debezium does. */
  splitsKeyChanges?: boolean;
  /** For a snapshot row without a position: where it belongs among the changes. Else it ranks by arrival. */
  rank?: Rank;
  before?: SentImage;
  after?: SentImage;
  shape?: Shape;
  ddl?: { statement: string; dialect: Dialect };
}
