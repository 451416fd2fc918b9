import type { Cell } from "../../model/column.js";
import type { Value } from "../../model/values/value.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import type { SourceColumn } from "./source-rows.js";

export const ROWS_PER_FETCH = 1000;

/** A value as the database's own text, and the type of the column that it is compared with. */
export interface Parameter extends Pick<SourceColumn, "sqlType"> {
  text: Cell;
}

/** One column of a key, and the value after which a read goes on. */
export interface KeyPart extends Parameter {
  column: string;
  /** Which of the statement's parameters the value is. */
  number: number;
  /** The value as SQL, where the statement can have no parameters. */
  literal?: string;
}

/** The database has refused a parameter as no value of its column's type, before it read any row. */
export class RefusedParameter extends Error {}

/** One read-only session. Values come and go as the database's own text, so that none passes through a float. */
export interface Session {
  /** One statement's rows, all as of one moment. Binary values are hex. */
  rows(sql: string, parameters: Parameter[]): AsyncIterable<Cell[][]>;
  /** The same rows as the bytes of PostgreSQL's COPY. A driver whose sessions have this has `literal` too. */
  copy?(sql: string): AsyncIterable<Buffer>;
  close(): Promise<void>;
  /** True if the session has ended by itself, and must not be used again. */
  readonly isClosed?: boolean;
}

/** What differs between databases. */
export interface Driver {
  /** `snapshot` names one that a session of PostgreSQL has exported. All statements then read as of that. */
  connect(url: URL, settings: DatabaseSettings, snapshot?: string): Promise<Session>;
  /** Whether the same call may work later. */
  isOutage(error: unknown): boolean;
  /** The fix for an error that needs more than a look at the address and the password. */
  fixFor?(error: unknown): string | undefined;
  /** The expression that reads a column as text. */
  selected(column: SourceColumn): string;
  /** Turns that text into the value that a change record would carry, where `spellerFor` would not. */
  spellerFor?(column: SourceColumn): (text: string) => Value;
  /** The expression that reads a key column for `after`, where its text would not give the same value again. */
  markOf?(column: SourceColumn): string;
  /** The values that the column may store for a key's value: none, if it cannot hold it. By default, the value itself. */
  storedAs?(column: SourceColumn, text: Cell): Cell[];
  /** What stands for a parameter in a statement. They are counted from 1. */
  parameter(number: number, parameter: Parameter): string;
  /** Spells a value in a statement for `Session.copy`, which takes no parameters. */
  literal?(text: Cell): string;
  /** The condition that a row's key sorts after this one. */
  after(key: KeyPart[]): string;
  /** The clause that limits a result, where it is not standard SQL's. */
  limit?(rows: number): string;
  /** The hint, after the table's alias, that has it read by its primary key. */
  byPrimaryKey?: string;
  /** The condition that keeps out the rows of tables that inherit from this one. */
  ownRows?(table: string): string;
  /**
   * What orders the rows of a table without a primary key: how it is selected, and how it is sorted. Where rows have
   * no address, a digest of their values stands in for it.
   */
  rowAddress: { selected: string[]; sorted: string[] } | { digestOf(columns: SourceColumn[]): string };
  /** What precedes the hex digits of a binary value. */
  hexPrefix: string;
}
