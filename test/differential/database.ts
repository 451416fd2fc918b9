import type { Properties } from "../support/debezium-host.js";
import type { FAMILIES } from "./families.js";
import type { Random } from "./random.js";
import type { Round } from "./round.js";

export type Row = Record<string, string | null>;

/** A column type of a source database, and the values to try in it. */
export interface SourceType {
  sql: string;
  family: keyof typeof FAMILIES;
  /** SQL expressions. */
  values: string[];
  /** The expression that gives a value as text, with `?` for the column. By default, the family's. */
  read?: string;
  /** Constants to try as the default of an added column. */
  defaults?: string[];
  /** A default from which stagemerge cannot tell what old rows get, so a stop is right. */
  unknownDefault?: string;
  /** The `sql` of a type that keeps all values of this one. */
  widensTo?: string;
  /** Without a schema, no `types` entry can say how its values are encoded. */
  needsSchemas?: boolean;
  /** Some of its values fit no Delta type of its family, so a stop is right. */
  exceedsDelta?: boolean;
  /** The `types` entry that the docs ask for. */
  declared?: string;
  /** It is never `NOT NULL`, nor in a key. */
  staysNullable?: boolean;
}

/** One connection. */
export interface Session {
  /** Resolves to the number of rows for which the statement logs a change. */
  run(sql: string): Promise<number>;
  rows(select: string): Promise<Row[]>;
}

/** What a workload needs of a source database, and what differs between kinds of them. */
export interface SqlDatabase {
  readonly dialect: "postgresql" | "mysql";
  readonly types: SourceType[];
  /** The `sql` of those for the first column of a composite key. */
  readonly keyTypes: string[];
  /** Two connections to the server that is the primary now. */
  readonly sessions: [Session, Session];
  /** An expression for a column's value as text. */
  read(column: string, type: SourceType): string;
  /** Inserts rows of SQL expressions in the database's fastest way, and resolves to their number. */
  bulkLoad(session: Session, table: string, columns: string[], rows: string[][]): Promise<number>;
}

/** A source database that Debezium can follow, with a replica to fail over to. */
export interface Database extends SqlDatabase {
  /** The primary, for `source.database`. */
  url(schema: string): string;
  /** Forgets all earlier rounds. */
  reset(options: { gtids: boolean; replica: boolean }, random: Random): Promise<void>;
  /** Promotes the replica, once it has every change. */
  failOver(): Promise<void>;
  /** What docs/how-to/sources.md asks for, and the primary's address. */
  connectorProperties(folder: string, round: Round): Properties;
  stop(): Promise<void>;
}
