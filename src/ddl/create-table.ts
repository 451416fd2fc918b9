import { isConstraint, readColumnDefinition } from "./column-definition.js";
import type { Cursor } from "./cursor.js";
import { type DdlColumn, type DdlEffect, Unsupported } from "./parsed-ddl.js";

/** Reads what follows `CREATE TABLE`. */
export function createTable(cursor: Cursor): DdlEffect[] {
  cursor.take("IF NOT EXISTS");
  cursor.skipQualifiedName();
  if (cursor.take("SHARING =")) cursor.take("METADATA", "DATA", "EXTENDED DATA", "NONE");
  const list = cursor.group();
  if (hasQuery(cursor) || list?.sees("SELECT", "WITH")) throw new Unsupported("it fills the new table from a query");
  // The copy is empty, and its records will bring its columns.
  if ((list ?? cursor).sees("LIKE")) return [{ kind: "create", columns: [] }];
  if (!list) throw cursor.notUnderstood();

  const columns: DdlColumn[] = [];
  let keys: string[] | undefined;
  for (const item of list.items()) {
    if (isConstraint(item)) keys = readPrimaryKey(item) ?? keys;
    else if (!item.sees("PERIOD FOR")) {
      const { column, virtual, options } = readColumnDefinition(item);
      if (!virtual) columns.push(column);
      if (options.has("PRIMARY KEY")) keys = [column.name];
    }
  }
  // A constraint may spell a column in another letter case than its definition does.
  const spelled = keys?.map((key) => spellingOf(key, columns));
  return [spelled ? { kind: "create", columns, keys: spelled } : { kind: "create", columns }];
}

/** MySQL may leave out the AS, and Oracle has another in a LOB's STORE AS. */
function hasQuery(cursor: Cursor): boolean {
  return cursor.cutBefore("STORE AS").some((piece) => {
    piece.take("STORE AS");
    return piece.has("AS", "SELECT");
  });
}

export function readPrimaryKey(constraint: Cursor): string[] | undefined {
  if (!constraint.skipPast("PRIMARY KEY")) return undefined;
  while (!constraint.done && constraint.peek()?.kind !== "group") constraint.next();
  const parts = constraint.group()?.items();
  if (!parts) throw constraint.notUnderstood();
  return parts.map((part) => part.name());
}

function spellingOf(key: string, columns: DdlColumn[]): string {
  const names = columns.map(({ name }) => name);
  return names.includes(key) ? key : (names.find((name) => name.toLowerCase() === key.toLowerCase()) ?? key);
}
