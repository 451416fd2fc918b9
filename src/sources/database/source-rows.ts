import type { Dialect, SourceType } from "../../model/change.js";
import type { SourceTable } from "../../model/table-name.js";
import type { Value } from "../../model/values/value.js";

export interface SourceColumn {
  name: string;
  /** Undefined if the source does not say, or has a type that stagemerge does not know. */
  type: SourceType | undefined;
  /** The type as the source's dictionary spells it. */
  sqlType?: string;
  /** Turns the database's text into a value, where `type` and `sqlType` do not say how. */
  spell?: (text: string) => Value;
  /** The stream spells its values just as they are read, as capture does. */
  isAsStreamed?: boolean;
  /** What the stream has in place of MySQL's zero date, where that is not NULL. */
  zeroDate?: string;
  /** Its values may be masked or filtered out, and so must not be quoted in a message. */
  isWithheld?: boolean;
  /** It is computed from more than the row, as from the operation, and so cannot be compared. */
  isOfChange?: boolean;
}

export interface TableDescription {
  table: SourceTable;
  /** Undefined unless a dictionary has described the table. */
  dialect?: Dialect;
  columns: SourceColumn[];
  /** Empty if the table has none, or the source does not say. */
  primaryKey: string[];
  /** The key's index cannot give the rows in the key's order, so each chunk would sort the whole table. */
  isKeyUnsorted?: boolean;
}

/** A row whose values are in the order of the table's columns, and spelled as a change record spells them. */
export interface SourceRow {
  place: string;
  values: Value[];
}

/** Filters, computes and masks the rows of a table. */
export interface RowShaping {
  /** The source's columns that it needs, and those that its rows have. */
  read: SourceColumn[];
  columns: SourceColumn[];
  apply<Row extends SourceRow>(rows: Row[]): Row[];
}

/** A table in a database or an export, less its excluded columns. It can be read any number of times. */
export interface SourceRows extends TableDescription {
  /** With `needed`, the values of other columns may be left out, as NULL. */
  read(needed?: string[]): AsyncIterable<SourceRow[]>;
}
