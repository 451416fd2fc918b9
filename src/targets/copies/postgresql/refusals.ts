// What stops a write before it has read any row.
import { keepsKey } from "./alter.js";
import { type Found, hasRows, type StoredTable, storedType } from "./catalog.js";
import { refusal } from "./errors.js";
import type { Session } from "./session.js";
import type { PgName, PgTable } from "./table.js";

/** The first release with MERGE. */
const OLDEST_VERSION = 150_000;
const ANOTHER_NAME = "Give the copy another `target`";

export function checkDatabase({ schema }: PgName, found: Found): void {
  if (found.version < OLDEST_VERSION) throw refusal("a copy needs PostgreSQL 15 or later", "Upgrade the server.");
  if (found.isReadOnly)
    throw refusal("the database is read-only", "Give the copy the `url` of a primary server that may be written.");
  if (!found.mayStage) throw refusal("the user may not create temporary tables", "Grant it TEMPORARY on the database.");
  if (!found.mayCreate && !(found.table && found.hasMarks)) {
    const [what, where] = found.hasSchema ? ["tables", `the schema ${schema}`] : ["the schema", "the database"];
    throw refusal(`the user may not create ${what}`, `Grant it CREATE on ${where}.`);
  }
}

/** Keeps stagemerge from changing rows, columns and keys that are someone else's, unless the user has set `overwrite`. */
export async function checkTable(session: Session, table: PgTable, found: Found): Promise<void> {
  const { table: stored, ownColumns } = found;
  if (!stored) return;
  if (!stored.isTable)
    throw refusal("its name is taken by something that is not a plain table", `${ANOTHER_NAME}, or drop that.`);
  if (stored.capturedBy) {
    const cause = `the table is a source of stagemerge, through the publication ${stored.capturedBy}`;
    const ownFix = "Give it an entry in `map` with `skip: true`, so that capture leaves it out.";
    throw refusal(cause, ownColumns ? ownFix : `${ANOTHER_NAME}, or another database.`);
  }
  if (!stored.isOwned) throw refusal("the table belongs to another user", "Make the copy's user its owner.");
  if (table.overwrite) return;

  if (ownColumns) {
    const taken = table.columns.find(({ name }) => !ownColumns.includes(name) && storedType(stored, name));
    if (!taken) return;
    const fix = "Rename or drop that column. To have its values replaced, set the copy's `overwrite: true`.";
    throw refusal(`the table has a column ${taken.name} that stagemerge did not add`, fix);
  }
  const misfit = (await hasRows(session, table.name, stored)) ? "it has rows" : misfitOf(table, stored);
  if (!misfit) return;
  const fix = `${ANOTHER_NAME}, or drop the table. To have its rows, types and key replaced, set the copy's \`overwrite: true\`.`;
  throw refusal(`the table was not made by stagemerge, and ${misfit}`, fix);
}

function misfitOf(table: PgTable, stored: StoredTable): string | undefined {
  for (const { name, sqlType } of table.columns) {
    const type = storedType(stored, name) ?? sqlType;
    if (type !== sqlType) return `its column ${name} is ${type} where the copy needs ${sqlType}`;
  }
  if (!stored.key || keepsKey(table, stored)) return undefined;
  return `its key is not (${table.keys.map(({ name }) => name).join(", ")})`;
}
