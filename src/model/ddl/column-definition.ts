import type { Dialect } from "../change.js";
import type { Value } from "../values/value.js";
import { readConstant } from "./constant.js";
import { type Cursor, phrases } from "./cursor.js";
import { type DataType, readDataType } from "./data-type.js";
import { type DdlColumn, type DdlEffect, Unsupported } from "./parsed-ddl.js";
import { statedTypeOf } from "./stated-type.js";
import { storedValue, zeroValue } from "./stored-value.js";

export interface ColumnDefinition {
  column: DdlColumn;
  /** Undefined if the definition states none. */
  dataType: DataType | undefined;
  /** The column's values come from an expression over other columns. */
  computed: boolean;
  /** The column is computed when read, and so is never in the source's log. */
  virtual: boolean;
  /** All that follows the type. */
  options: Cursor;
}

const CONSTRAINTS = phrases("CONSTRAINT, PRIMARY KEY, FOREIGN KEY, UNIQUE, CHECK");
const OTHER_NON_COLUMNS: Record<Dialect, string[]> = {
  oracle: phrases("SUPPLEMENTAL LOG, SCOPE FOR"),
  mysql: phrases("INDEX, KEY, FULLTEXT, SPATIAL"),
  postgresql: phrases("EXCLUDE USING"),
  sqlserver: phrases("INDEX, DEFAULT"),
};

/** What can follow a column's name where the type is left out. */
const NOT_A_TYPE = phrases(`DEFAULT, NULL, NOT, CONSTRAINT, PRIMARY, UNIQUE, CHECK, REFERENCES, AS, GENERATED, VISIBLE,
  INVISIBLE, ENCRYPT, DECRYPT, COLLATE, ANNOTATIONS, DROP IDENTITY`);

/** Whether an item in a list of columns is a constraint or an index instead. */
export function isConstraint(item: Cursor): boolean {
  return item.sees(...CONSTRAINTS, ...OTHER_NON_COLUMNS[item.dialect]);
}

export function readColumnDefinition(cursor: Cursor, name = cursor.name()): ColumnDefinition {
  const dataType = cursor.done || cursor.sees(...NOT_A_TYPE) ? undefined : readDataType(cursor);
  // What follows AFTER or STORE AS is not an option of the column, and may be any name.
  if (cursor.take("AFTER")) cursor.name();
  const [options = cursor] = cursor.splitBefore("STORE AS", "AFTER");
  const computed = options.has("AS") && !options.has("AS IDENTITY");
  // MySQL logs even its virtual columns.
  const virtual =
    computed && cursor.dialect !== "mysql" && !options.has("STORED", "PERSISTED", "MATERIALIZED", "AS ROW");
  const stated = dataType && statedTypeOf(dataType, cursor.dialect);
  const column = { name, type: dataType?.type, declaredAs: dataType?.declaredAs, stated };
  return { column, dataType, computed, virtual, options };
}

export function addColumn(cursor: Cursor): DdlEffect[] {
  if (cursor.sees("PERIOD FOR")) throw cursor.notUnderstood();
  const conditional = cursor.take("IF NOT EXISTS");
  const definition = readColumnDefinition(cursor);
  if (definition.virtual) return [];
  const { column, dataType, options } = definition;
  if (!dataType && !options.has("REFERENCES", "AS")) throw options.notUnderstood();
  try {
    const fill = valueOfOldRows(definition);
    if (fill === null) return [{ kind: "add", column }];
    if (conditional) throw new Unsupported(`it does not tell whether ${column.name} is new, and so gets its default`);
    return [{ kind: "add", column, fill }];
  } catch (error) {
    if (!(error instanceof Unsupported)) throw error;
    // This concerns one column, which may be excluded.
    return [{ kind: "add", column, risk: error.message }];
  }
}

export function modifyColumn({ column, dataType, computed, virtual, options }: ColumnDefinition): DdlEffect[] {
  if (virtual) return [];
  if (computed) throw new Unsupported(`the source computes ${column.name} anew for existing rows`);
  if (!dataType) return [];
  const risk = riskOfConversion(dataType, options.dialect);
  // Outside strict mode, MySQL puts a zero or an empty value for each NULL. Other databases refuse.
  const replacesNulls = (options.dialect === "mysql" && options.has("NOT NULL", "PRIMARY KEY")) || undefined;
  return [{ kind: "modify", column, risk: risk && `the new type of ${column.name} ${risk}`, replacesNulls }];
}

/** How a source may rewrite values, without logging them, in ways that the column's Delta type would not show. */
function riskOfConversion(dataType: DataType, dialect: Dialect): string | undefined {
  const { type, scale, padding, trims, zoned, normalizes, members } = dataType;
  if (type === undefined || normalizes || members) return "may rewrite existing values";
  if (trims) return "may take the spaces off the end of existing values";
  if (padding) return "may pad existing values";
  if (zoned) return "may shift existing times";
  // Oracle refuses to lower a precision, except to that of DATE.
  const safeScale = dialect === "oracle" ? 1 : 6;
  if (type === "timestamp" && (scale ?? 0) < safeScale) return "may round existing times";
  return type === "double" && scale !== undefined ? "may round existing values" : undefined;
}

function valueOfOldRows({ column: { name }, dataType = {}, computed, options }: ColumnDefinition): Value {
  if (computed || dataType.serial || options.has("IDENTITY", "AUTO_INCREMENT", "SERIAL DEFAULT", "DOMAIN")) {
    throw new Unsupported(`the source generates the values of ${name} for existing rows`);
  }
  const required = options.has("NOT NULL", "PRIMARY KEY");
  if (options.dialect === "sqlserver" && !required && !options.has("WITH VALUES")) return null;
  const withoutDefault = required && options.dialect === "mysql" ? zeroValue(dataType) : null;
  const value = skipToDefault(options) ? defaultValue(name, dataType, options) : withoutDefault;
  if (value === undefined) throw new Unsupported(`the value that existing rows get in ${name} cannot be told exactly`);
  return value;
}

function skipToDefault(options: Cursor): boolean {
  // A foreign key's ON DELETE SET DEFAULT is no default.
  while (!options.done && !options.sees("DEFAULT")) if (!options.take("SET DEFAULT")) options.next();
  const found = options.take("DEFAULT") !== undefined;
  options.take("ON NULL FOR INSERT ONLY", "ON NULL FOR INSERT AND UPDATE", "ON NULL");
  return found;
}

function defaultValue(name: string, dataType: DataType, options: Cursor): Value | undefined {
  const constant = readConstant(options);
  if (!constant) throw new Unsupported(`the default of ${name} is not a plain constant, and existing rows get it`);
  return storedValue(constant, dataType, options.dialect);
}
