import type { Cell } from "../../model/column.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import type { SourceColumn } from "./source-rows.js";

export const ROWS_PER_FETCH = 1000;

/** A value as the database's own text, and the type of the column that it is compared with. */
export interface Parameter extends Pick<SourceColumn, "sqlType"> {
  text: Cell;
}

/** The database has refused a parameter as no value of its column's type, before it read any row. */
export class RefusedParameter extends Error {}

/** One read-only session. Values come and go as the database's own text, so that none passes through a float. */
export interface Session {
  /** One statement's rows, all as of one moment. Binary values are hex. */
  rows(sql: string, parameters: Parameter[]): AsyncIterable<Cell[][]>;
  close(): Promise<void>;
}

/** What differs between databases. */
export interface Driver {
  connect(url: URL, settings: DatabaseSettings): Promise<Session>;
  /** Whether the same call may work later. */
  isOutage(error: unknown): boolean;
  /** The fix for an error that needs more than a look at the address and the password. */
  fixFor?(error: unknown): string | undefined;
  /** The expression that reads a column as text. */
  selected(column: SourceColumn): string;
  /** False for a text that is of the column's kind, and yet would make the comparison with it fail. */
  canHold?(column: SourceColumn, text: string): boolean;
  /** The placeholder of a parameter, counted from 1. */
  parameter(number: number): string;
  /** The condition that `columns` sort after the parameters. */
  after(columns: string[]): string;
  /** The condition that keeps out the rows of tables that inherit from this one. */
  ownRows?(table: string): string;
  /** What orders the rows of a table without a primary key: how it is selected, and how it is sorted. */
  rowAddress: { selected: string[]; sorted: string[] };
  /** What precedes the hex digits of a binary value. */
  hexPrefix: string;
}
