import type { SourceType } from "../change.js";
import type { Value } from "../values/value.js";

export interface ParsedDdl {
  /** The statement's verb in lower case, such as `create`, `alter` or `grant`; else `unknown`. */
  operation: string;
  /** The kind of object in lower case, such as `table` or `index`. */
  objectType?: string;
  /** What the statement does, in order. Empty if it changes no rows or columns. */
  effects: DdlEffect[];
  /** Why the statement cannot be applied; `effects` is then empty. */
  unsupported?: string;
  /** The columns that the statement renames, even if it is unsupported. */
  renames: Rename[];
  /** The tables that the statement drops, renames or exchanges rows between. */
  tables: NamedTable[];
  /** The tables that it renames, in order. `effects` are those of its other clauses. */
  moves: TableMove[];
  /** Set for a CREATE TABLE: whether it has IF NOT EXISTS, OR REPLACE, or neither. */
  creates?: "new" | "if-missing" | "replacing";
  /** The table whose columns a CREATE TABLE takes. */
  like?: NamedTable;
}

export interface TableMove {
  from: NamedTable;
  to: NamedTable;
}

export interface NamedTable {
  schema?: string;
  name: string;
  /** After the statement, no table has this name (`gone`), or a different table has it (`replaced`). */
  fate?: "gone" | "replaced";
}

/** How Debezium sends a column's values. */
export interface StatedType {
  /** Undefined where the values show all there is to know. */
  type?: SourceType;
  /**
   * Set if values may come as whole numbers, with this many fraction digits: a decimal in Base64, a timestamp as seconds
   * since 1970, a `string` as seconds since midnight. A date has 0, and counts days.
   */
  scale?: number;
  /** A BIGINT UNSIGNED, whose upper half comes as negative numbers. */
  unsigned?: boolean;
}

/** A column's type in the source's own terms. */
export interface DeclaredAs {
  /** All that a type must share with another to keep its values. */
  family: string;
  /** The length or precision, which may grow. */
  size?: number;
  /** The members of an ENUM or a SET, which may get more. */
  members?: string[];
}

export type Rename = { kind: "rename"; from: string; to: string };

export interface DdlColumn {
  name: string;
  /** Undefined for a type that is not known here, and is to be inferred from the values. */
  type?: SourceType;
  declaredAs?: DeclaredAs;
  stated?: StatedType;
}

export type DdlEffect =
  | { kind: "create"; columns: DdlColumn[]; keys?: string[]; keyName?: string }
  /** `fill` is what old rows get, if not NULL, as a record would carry it. `risk` is why that value is unknown. */
  | { kind: "add"; column: DdlColumn; fill?: Value; risk?: string }
  /** `risk` says how the source may have changed values, unless the column had such a type before. */
  | { kind: "modify"; column: DdlColumn; risk?: string; replacesNulls?: boolean }
  /** A constraint, which may be the primary key, is dropped or disabled; or renamed `to`. */
  | { kind: "constraint"; name: string; to?: string; leavesNoKey?: boolean }
  | Rename
  | { kind: "drop"; name: string }
  | { kind: "truncate" };

export const KEY_IS_GONE = "it takes away the primary key, so rows may no longer be told apart by it";
export const MOVES_ROWS = "it removes or brings in rows without a record of each";
export const DROPS_TABLE = "it drops the table";
export const RENAMES_TABLE = "it renames the table";

/** Ends the parse from any depth. `parseDdl` returns the message as `unsupported`. */
export class Unsupported extends Error {}

export function unlessUnsupported<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Unsupported) return undefined;
    throw error;
  }
}
