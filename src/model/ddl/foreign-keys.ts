import type { Cursor } from "./cursor.js";
import { findInTableItems } from "./table-items.js";

export interface ForeignKeyAction {
  name: string;
  /** Such as `ON DELETE CASCADE`. Undefined if the key is dropped. */
  action: string | undefined;
}

const ACTIONS = ["DELETE", "UPDATE"].flatMap((event) => [`ON ${event} CASCADE`, `ON ${event} SET NULL`]);

/** The foreign keys that a MySQL statement drops, and those that it adds with an action that changes rows. */
export function foreignKeyActions(statement: string): ForeignKeyAction[] {
  return findInTableItems(statement, actionIn);
}

function actionIn(item: Cursor): ForeignKeyAction[] {
  if (item.take("DROP FOREIGN KEY", "DROP CONSTRAINT")) {
    item.take("IF EXISTS");
    return [{ name: item.name(), action: undefined }];
  }
  const action = ACTIONS.filter((phrase) => item.has(phrase)).join(" ");
  if (!action) return [];
  item.take("ADD");
  if (item.take("CONSTRAINT") && !item.sees("FOREIGN KEY")) return [{ name: item.name(), action }];
  item.skipPast("REFERENCES");
  return [{ name: `to ${item.name()}`, action }];
}
