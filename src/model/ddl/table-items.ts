import { type Cursor, cursorOver } from "./cursor.js";
import { unlessUnsupported } from "./parsed-ddl.js";

/** Applies `read` to each item of a MySQL CREATE TABLE or ALTER TABLE. Other statements have no items. */
export function findInTableItems<Found>(statement: string, read: (item: Cursor) => Found[]): Found[] {
  return unlessUnsupported(() => itemsOf(cursorOver(statement, "mysql")).flatMap(read)) ?? [];
}

function itemsOf(cursor: Cursor): Cursor[] {
  const verb = cursor.take("CREATE", "ALTER");
  if (!verb || !cursor.skipPast("TABLE")) return [];
  cursor.take("IF NOT EXISTS", "IF EXISTS");
  cursor.qualifiedName();
  return (verb === "CREATE" ? cursor.group() : cursor)?.items() ?? [];
}
