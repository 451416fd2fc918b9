import { type Cursor, cursorOver } from "./cursor.js";
import { Unsupported } from "./parsed-ddl.js";

/** What `read` finds in the definitions of MySQL's CREATE TABLE or the clauses of its ALTER TABLE. Nothing for other statements. */
export function findInTableItems<Found>(statement: string, read: (item: Cursor) => Found[]): Found[] {
  try {
    const cursor = cursorOver(statement, "mysql");
    const verb = cursor.take("CREATE", "ALTER");
    if (!verb || !cursor.skipPast("TABLE")) return [];
    cursor.take("IF NOT EXISTS", "IF EXISTS");
    cursor.skipQualifiedName();
    return ((verb === "CREATE" ? cursor.group() : cursor)?.items() ?? []).flatMap(read);
  } catch (error) {
    if (error instanceof Unsupported) return [];
    throw error;
  }
}
