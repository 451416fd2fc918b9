import type { Cursor } from "./cursor.js";
import { findInTableItems } from "./table-items.js";

/** The start of 1970, as a date or as a time in UTC or in no zone. */
export const EPOCH = /^1970-01-01([ T]00:00(:00(\.0+)?)?Z?)?$/;

/** The columns to which a MySQL statement gives the start of 1970 as their default. */
export function epochDefaults(statement: string): string[] {
  return findInTableItems(statement, columnIn);
}

function columnIn(item: Cursor): string[] {
  if (!item.has("DEFAULT")) return [];
  const verb = item.take("ADD", "MODIFY", "ALTER", "CHANGE");
  item.take("COLUMN");
  if (verb === "CHANGE") item.name();
  const name = item.name();
  return item.skipPast("DEFAULT") && EPOCH.test(item.string() ?? "") ? [name] : [];
}
