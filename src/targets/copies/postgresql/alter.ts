// Changes a table's columns and key in place, so that the user's views, indexes and grants stay.
import type { CopyRefill } from "../../../model/copy.js";
import { MODES } from "../../../model/modes.js";
import { quoted } from "../../../model/sql-template.js";
import { describeTable, type StoredTable, storedType } from "./catalog.js";
import { ServerError } from "./errors.js";
import type { Session } from "./session.js";
import { statement } from "./sql.js";
import { type PgTable, storedName, widens } from "./table.js";
import { withoutViews } from "./views.js";

const IS_DEPENDED_ON = "2BP01";

/**
 * Renames or drops those of stagemerge's `own` columns that the table no longer has. One that a view reads is emptied
 * instead, and the names of those are returned.
 */
export async function renameAndDrop(
  session: Session,
  table: PgTable,
  stored: StoredTable,
  own: string[],
  renamed: CopyRefill["renamed"],
): Promise<string[]> {
  const names = new Set(stored.columns.map(({ name }) => name));
  const emptied: string[] = [];
  for (const name of own) {
    if (!names.has(name) || table.columns.some((column) => column.name === name)) continue;
    const to = renamed
      .map(({ from, to }) => storedName(from) === name && storedName(to))
      .find((to) => to && !names.has(to));
    if (to) {
      await alter(session, table, [`RENAME COLUMN ${quoted(name)} TO ${quoted(to)}`]);
      names.add(to);
    } else if (!(await dropColumn(session, table, name))) emptied.push(name);
  }
  return emptied;
}

async function dropColumn(session: Session, { name }: PgTable, column: string): Promise<boolean> {
  try {
    await session.attempt(`ALTER TABLE ${name.sql} DROP COLUMN ${quoted(column)}`);
    return true;
  } catch (error) {
    if (error instanceof ServerError && error.sqlState === IS_DEPENDED_ON) return false;
    throw error;
  }
}

export async function emptyColumn(session: Session, { name }: PgTable, column: string): Promise<void> {
  await session.runLong(statement("empty-column", { table: name.sql, column: quoted(column) }));
}

/** Adds the missing columns and gives the others their types. A column that cannot be widened is emptied. */
export async function fitColumns(session: Session, table: PgTable, stored: StoredTable): Promise<void> {
  // A crash would empty an unlogged table, and leave its mark.
  const actions = stored.isLogged ? [] : ["SET LOGGED"];
  const retyped: string[] = [];
  for (const { name, sql, sqlType, type } of table.columns) {
    const old = storedType(stored, name);
    if (old === undefined) actions.push(`ADD COLUMN ${sql} ${sqlType}`);
    else if (old !== sqlType) {
      actions.push(`ALTER COLUMN ${sql} TYPE ${sqlType}${widens(old, type) ? "" : " USING NULL"}`);
      retyped.push(name);
    }
  }
  await withoutViews(session, stored, retyped, () => alter(session, table, actions));
}

/** Whether the stored rows can still be found by the table's key. */
export function keepsKey({ keys }: PgTable, stored: StoredTable): boolean {
  return (
    stored.key?.columns.length === keys.length &&
    keys.every(({ name, sqlType, type }) => {
      const old = storedType(stored, name) ?? "";
      return stored.key?.columns.includes(name) && (old === sqlType || widens(old, type));
    })
  );
}

export async function dropKey(session: Session, table: PgTable, { key }: StoredTable): Promise<void> {
  if (!key) return;
  await alter(session, table, [`DROP CONSTRAINT ${quoted(key.name)}`]);
  const nullable = key.columns.map((name) => `ALTER COLUMN ${quoted(name)} DROP NOT NULL`);
  await alter(session, table, nullable);
}

/** A primary key cannot be NULL, so a table with such rows gets a unique constraint. See `CopyTable.keys`. */
export async function addKey(session: Session, { name, keys, mode }: PgTable, allowsNull: boolean): Promise<void> {
  const { oid } = await describeTable(session, name);
  const nulls = MODES[mode].keyed ? "NOT DISTINCT" : "DISTINCT";
  const values = { table: name.sql, keys: keys.map(({ sql }) => sql), oid, nulls };
  await session.runLong(statement(allowsNull ? "add-null-key" : "add-key", values));
}

export async function allowNullKeys(session: Session, table: PgTable, stored: StoredTable): Promise<void> {
  if (stored.key?.allowsNull) return;
  await dropKey(session, table, stored);
  await addKey(session, table, true);
}

async function alter(session: Session, { name }: PgTable, actions: string[]): Promise<void> {
  if (actions.length > 0) await session.runLong(`ALTER TABLE ${name.sql} ${actions.join(", ")}`);
}
