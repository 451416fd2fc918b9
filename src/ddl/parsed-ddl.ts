import type { SourceType } from "../core/change.js";
import type { Value } from "../core/value.js";

export interface ParsedDdl {
  /** The statement's verb in lower case, such as `create`, `alter` or `grant`; else `unknown`. */
  operation: string;
  /** In lower case, such as `table` or `index`. */
  objectType?: string;
  /** To be applied in order. Empty if the statement changes no rows or columns. */
  effects: DdlEffect[];
  /** Why the statement cannot be applied; `effects` is then empty. */
  unsupported?: string;
  /** The columns that it renames, even if it is unsupported. */
  renames: Rename[];
}

/** A column's type in the source's own terms. */
export interface DeclaredAs {
  /** All that a type must share with another to keep its values. */
  family: string;
  /** The length or precision, which may grow. */
  size?: number;
}

export type Rename = { kind: "rename"; from: string; to: string };

export interface DdlColumn {
  name: string;
  /** Undefined for a type that is not known here, and is to be inferred from the values. */
  type?: SourceType;
  declaredAs?: DeclaredAs;
}

export type DdlEffect =
  | { kind: "create"; columns: DdlColumn[]; keys?: string[] }
  /** `fill` is what old rows get, if not NULL, as a record would carry it. `risk` says why that cannot be told. */
  | { kind: "add"; column: DdlColumn; fill?: Value; risk?: string }
  /** `risk` says how the source may have changed values, unless the column had such a type before. */
  | { kind: "modify"; column: DdlColumn; risk?: string }
  | Rename
  | { kind: "drop"; name: string }
  | { kind: "truncate" };

/** Ends the parse from any depth. `parseDdl` returns the message as `unsupported`. */
export class Unsupported extends Error {}
