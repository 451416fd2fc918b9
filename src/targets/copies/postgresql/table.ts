import { type ColumnType, decimalOf } from "../../../model/column.js";
import type { CopyName, CopyTable } from "../../../model/copy.js";
import { sha256 } from "../../../model/digest.js";
import type { Mode } from "../../../model/modes.js";
import { quoted } from "../../../model/sql-template.js";
import { convertsExactly } from "../../../model/types/widening.js";
import type { CopySettings } from "../../../settings/copies/copy-settings.js";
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
  mode: Mode;
  columns: PgColumn[];
  keys: PgColumn[];
  replaceNul: string | undefined;
  overwrite: boolean;
}

export interface PgColumn {
  name: string;
  sql: string;
  /** Its name among the staged rows. */
  staged: string;
  type: ColumnType;
  sqlType: string;
  isOwn: boolean;
}

/**
 * Folds a name as PostgreSQL folds an unquoted one, so that queries need no quotes. PostgreSQL would cut a long name
 * without an error, perhaps to that of another column or table, so here its end gives way to a digest of the whole.
 */
function identifier(name: string): string {
  const folded = name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  if (Buffer.byteLength(folded) <= LONGEST_NAME) return folded;
  const suffix = `_${sha256(folded).slice(0, 8)}`;
  const { read } = new TextEncoder().encodeInto(folded, new Uint8Array(LONGEST_NAME - suffix.length));
  return folded.slice(0, read) + suffix;
}

/** A column's name in PostgreSQL. It depends on no other column, and so stays the same through their changes. */
export function storedName(column: string): string {
  const name = identifier(column);
  return SYSTEM_COLUMNS.includes(name) ? `${name}_` : name;
}

export function pgName(name: CopyName): PgName {
  const [schema, table] = [identifier(name.schema), identifier(name.table)];
  if (table === MARKS || schema.startsWith("pg_"))
    throw refusal("its name is reserved", "Give it another name with the copy's `target`.");
  const inSchema = (part: string): string => `${quoted(schema)}.${quoted(part)}`;
  return { schema, table, sql: inSchema(table), marks: inSchema(MARKS) };
}

export function pgTable(table: CopyTable, { replaceNul, overwrite }: CopySettings): PgTable {
  const name = pgName(table.name);
  const columns = table.columns.map(({ name, type, isOwn }, index): PgColumn => {
    const sqlType = SQL_TYPES[type] ?? type.replace("decimal", "numeric");
    return { name: storedName(name), sql: quoted(storedName(name)), staged: `c${index}`, type, sqlType, isOwn };
  });
  if (columns.length > MOST_COLUMNS || table.keys.length > MOST_KEYS) {
    const cause = `a table may have only ${MOST_COLUMNS} columns, and only ${MOST_KEYS} in its key`;
    throw refusal(cause, `Give it fewer in its \`map\` entry, or ${LEAVE_OUT}.`);
  }
  const taken = new Set<string>();
  for (const column of columns) {
    if (taken.has(column.name)) {
      const fix = `Give one another with \`renameColumns\` in the table's \`map\` entry and load the table afresh, or ${LEAVE_OUT}.`;
      throw refusal(`two columns would have the name ${column.name}`, fix);
    }
    taken.add(column.name);
  }
  const keys = table.keys.map((key) => columns.find((column) => column.name === storedName(key)) as PgColumn);
  return { name, mode: table.mode, columns, keys, replaceNul, overwrite };
}

/** Whether PostgreSQL can give a stored column this type without failing at any value. */
export function widens(sqlType: string, to: ColumnType): boolean {
  const decimal = sqlType.replace("numeric", "decimal");
  const from = decimalOf(decimal) ? decimal : Object.entries(SQL_TYPES).find(([, sql]) => sql === sqlType)?.[0];
  return from !== undefined && convertsExactly(from as ColumnType, to);
}
