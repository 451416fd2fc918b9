import type { Capabilities, Engine, QueryResult, VersionOf } from "./engine.js";
import type { FormatName } from "./store.js";
import type { TableName } from "./table-name.js";

export const ENGINE_NAMES = ["embedded", "spark"] as const;

export type EngineName = (typeof ENGINE_NAMES)[number];

/** Begins the text by which a stage remembers the embedded engine. Any other such text names a Spark server. */
export const LAKE_AT = "the embedded engine's lake at ";

/** The engines of all tables as one. Each call goes to the engine of its table, so no caller asks which that is. */
export interface Engines extends Omit<Engine, "format" | "capabilities" | "query" | "queryAt"> {
  formatOf(table: TableName): FormatName;
  capabilitiesOf(table: TableName): Capabilities;
  /** Runs SQL on the engine of `table`, or else on that of the tables which the SQL names. */
  query(sql: string, table?: TableName): Promise<QueryResult>;
  /** Like `query`, but it reads each table at a version. */
  queryAt(sql: string, versionOf: VersionOf): Promise<QueryResult>;
}
