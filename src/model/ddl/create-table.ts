import { findByName } from "../names.js";
import { isConstraint, readColumnDefinition } from "./column-definition.js";
import type { Cursor } from "./cursor.js";
import { type DdlColumn, type DdlEffect, Unsupported } from "./parsed-ddl.js";

/** Reads what follows `CREATE TABLE`. */
export function createTable(cursor: Cursor): DdlEffect[] {
  cursor.take("IF NOT EXISTS");
  cursor.qualifiedName();
  if (cursor.take("SHARING =")) cursor.take("METADATA", "DATA", "EXTENDED DATA", "NONE");
  const list = cursor.group();
  if (hasQuery(cursor) || list?.sees("SELECT", "WITH")) throw new Unsupported("it fills the new table from a query");
  // The copy is empty. Its columns are those of the table that `findNamedTables` finds.
  if ((list ?? cursor).sees("LIKE")) return [{ kind: "create", columns: [] }];
  if (!list) throw cursor.notUnderstood();

  const columns: DdlColumn[] = [];
  let key: PrimaryKey | undefined;
  for (const item of list.items()) {
    if (isConstraint(item)) key = readPrimaryKey(item) ?? key;
    else if (!item.sees("PERIOD FOR")) {
      const { column, virtual, options } = readColumnDefinition(item);
      if (!virtual) columns.push(column);
      if (options.has("PRIMARY KEY")) key = { keys: [column.name], keyName: readKeyName(options) };
    }
  }
  // A constraint may spell a column in another letter case than its definition does.
  const spelled = key?.keys.map((name) => findByName(columns, name, (column) => column.name)?.name ?? name);
  return [{ kind: "create", columns, keys: spelled, keyName: key?.keyName }];
}

/** Whether the table is filled by a query. MySQL may leave out the AS, and Oracle has another in a LOB's STORE AS. */
function hasQuery(cursor: Cursor): boolean {
  return cursor.splitBefore("STORE AS").some((piece) => {
    piece.take("STORE AS");
    return piece.has("AS", "SELECT");
  });
}

interface PrimaryKey {
  keys: string[];
  keyName: string | undefined;
}

export function readPrimaryKey(constraint: Cursor): PrimaryKey | undefined {
  if (!constraint.has("PRIMARY KEY")) return undefined;
  const keyName = readKeyName(constraint);
  while (!constraint.done && constraint.peek()?.kind !== "group") constraint.next();
  const parts = constraint.group()?.items();
  if (!parts) throw constraint.notUnderstood();
  return { keys: parts.map((part) => part.name()), keyName };
}

/** Reads past PRIMARY KEY, and returns the name of the constraint that is just before it. */
function readKeyName(cursor: Cursor): string | undefined {
  let name: string | undefined;
  while (!cursor.done && !cursor.take("PRIMARY KEY")) {
    name = undefined;
    if (!cursor.take("CONSTRAINT")) cursor.next();
    else if (!cursor.sees("PRIMARY KEY")) name = cursor.name();
  }
  // MySQL calls every primary key PRIMARY.
  return cursor.dialect === "mysql" ? "PRIMARY" : name;
}
