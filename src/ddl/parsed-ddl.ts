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
}

export interface DdlColumn {
  name: string;
  /** Undefined for a type that is not known here, and is to be inferred from the values. */
  type?: SourceType;
}

export type DdlEffect =
  | { kind: "create"; columns: DdlColumn[]; keys?: string[] }
  /** `fill` is what old rows get, if not NULL, written as a record would carry it (binary as Base64). */
  | { kind: "add"; column: DdlColumn; fill?: Value }
  | { kind: "modify"; column: DdlColumn }
  | { kind: "rename"; from: string; to: string }
  | { kind: "drop"; name: string }
  | { kind: "truncate" };

/** Ends the parse from any depth. `parseDdl` returns the message as `unsupported`. */
export class Unsupported extends Error {}
