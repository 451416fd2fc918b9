import { type ColumnType, decimalOf } from "../../../model/column.js";
import type { CopyName, CopyTable } from "../../../model/copy.js";
import { quoted } from "../../../model/sql-template.js";
import { convertsExactly } from "../../../model/types/widening.js";
import { LEAVE_OUT, refusal } from "./errors.js";

/** The table of each schema that has the marks of its copies. */
export const MARKS = "_stagemerge_copies";

const LONGEST_NAME = 63;
/** PostgreSQL's 1,600, less the two that the staged rows have besides. */
const MOST_COLUMNS = 1598;
const MOST_KEYS = 32;
const SYSTEM_COLUMNS = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/** Spelled as `format_type` does. */
const SQL_TYPES: Partial<Record<ColumnType, string>> = {
  boolean: "boolean",
  smallint: "smallint",
  tinyint: "smallint",
  int: "integer",
  bigint: "bigint",
  float: "real",
  double: "double precision",
  string: "text",
  binary: "bytea",
  date: "date",
  timestamp: "timestamp with time zone",
};

/** A `CopyName` in PostgreSQL. */
export interface PgName extends CopyName {
  /** The quoted name, with its schema. */
  sql: string;
  /** That of the schema's table of marks. */
  marks: string;
}

/** A `CopyTable` in PostgreSQL. */
export interface PgTable {
  name: PgName;
  columns: PgColumn[];
  keys: PgColumn[];
  replaceNul: string | undefined;
}

export interface PgColumn {
  name: string;
  sql: string;
  /** Its name among the staged rows. */
  staged: string;
  type: ColumnType;
  sqlType: string;
}

/** Folds a name as PostgreSQL folds an unquoted one, so that queries need no quotes. */
export function fold(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

export function pgName(name: CopyName): PgName {
  const [schema, table] = [fold(name.schema), fold(name.table)];
  const fix = "Give it another name with the copy's `target`.";
  // PostgreSQL would cut the name without an error, perhaps to that of another table.
  if ([schema, table].some(isTooLong)) throw refusal(`a name may have only ${LONGEST_NAME} bytes`, fix);
  if (table === MARKS || schema.startsWith("pg_")) throw refusal("its name is reserved", fix);
  const inSchema = (part: string): string => `${quoted(schema)}.${quoted(part)}`;
  return { schema, table, sql: inSchema(table), marks: inSchema(MARKS) };
}

export function pgTable(table: CopyTable, replaceNul: string | undefined): PgTable {
  const name = pgName(table.name);
  const columns = table.columns.map(({ name, type }, index): PgColumn => {
    const sqlType = SQL_TYPES[type] ?? type.replace("decimal", "numeric");
    return { name: fold(name), sql: quoted(fold(name)), staged: `c${index}`, type, sqlType };
  });
  if (columns.length > MOST_COLUMNS || table.keys.length > MOST_KEYS) {
    const cause = `a table may have only ${MOST_COLUMNS} columns, and only ${MOST_KEYS} in its key`;
    throw refusal(cause, `Give it fewer in its \`map\` entry, or ${LEAVE_OUT}.`);
  }
  const taken = new Set(SYSTEM_COLUMNS);
  for (const column of columns) {
    if (isTooLong(column.name) || taken.has(column.name)) {
      const fault = taken.has(column.name) ? "is taken in PostgreSQL" : `has more than ${LONGEST_NAME} bytes`;
      const fix = `Give it another with \`renameColumns\` in the table's \`map\` entry and load the table afresh, or ${LEAVE_OUT}.`;
      throw refusal(`the name of the column ${column.name} ${fault}`, fix);
    }
    taken.add(column.name);
  }
  const keys = table.keys.map((key) => columns.find((column) => column.name === fold(key)) as PgColumn);
  return { name, columns, keys, replaceNul };
}

/** Whether PostgreSQL can give a stored column this type without failing at any value. */
export function widens(sqlType: string, to: ColumnType): boolean {
  const decimal = sqlType.replace("numeric", "decimal");
  const from = decimalOf(decimal) ? decimal : Object.entries(SQL_TYPES).find(([, sql]) => sql === sqlType)?.[0];
  return from !== undefined && convertsExactly(from as ColumnType, to);
}

function isTooLong(name: string): boolean {
  return Buffer.byteLength(name) > LONGEST_NAME;
}
