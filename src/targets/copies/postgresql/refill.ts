import type { CopyRefill } from "../../../model/copy.js";
import { MODES } from "../../../model/modes.js";
import { addKey, allowNullKeys, dropKey, emptyColumn, fitColumns, keepsKey, renameAndDrop } from "./alter.js";
import { describeTable, type Found, find, type Layout, layoutOf, type StoredTable } from "./catalog.js";
import { REPAIR, refusal } from "./errors.js";
import { joinValues } from "./join.js";
import { loadNewTable, type Rows, stageRows } from "./load.js";
import { checkTable } from "./refusals.js";
import type { Session } from "./session.js";
import { statement } from "./sql.js";
import type { PgTable } from "./table.js";
import { RowWriter } from "./values.js";

/**
 * Makes a table hold exactly the given rows. One that exists is never replaced, so what users have built on it stays:
 * the rows are staged beside it, and only the differences are written.
 */
export async function refill(session: Session, table: PgTable, found: Found, write: CopyRefill): Promise<Layout> {
  const { name, columns, keys } = table;
  const rows = { pages: write.rows, writer: new RowWriter(table) };
  let emptied: string[] = [];
  if (found.table) {
    await stageRows(session, table, rows);
    // The staging may have taken long enough for a user to put rows, or another table, in this place.
    await session.run(`LOCK TABLE ${name.sql} IN SHARE ROW EXCLUSIVE MODE`);
    const now = await find(session, name);
    await checkTable(session, table, now);
    emptied = await renameAndDrop(session, table, now.table as StoredTable, now.ownColumns ?? [], write.renamed);
    await replaceRows(session, table, rows.writer);
    for (const column of emptied) await emptyColumn(session, table, column);
  } else await create(session, table, rows);
  // The next merge may come before autovacuum does, which sees to the other columns.
  await session.runLong(`ANALYZE ${name.sql} (${keys.map(({ sql }) => sql).join(", ")})`);
  return layoutOf(await describeTable(session, name), [...columns.map((column) => column.name), ...emptied]);
}

async function create(session: Session, table: PgTable, rows: Rows): Promise<void> {
  // The source's columns come first, for those who write `SELECT *`.
  const ordered = table.columns.toSorted((a, b) => Number(a.isOwn) - Number(b.isOwn));
  const columns = ordered.map(({ sql, sqlType }) => `${sql} ${sqlType}`);
  // An update whose row stays in its page need not touch the indexes.
  const fillfactor = MODES[table.mode].keyed ? 80 : 100;
  await session.run(statement("create-table", { table: table.name.sql, columns, fillfactor }));
  await loadNewTable(session, table, rows);
  // An index is built faster than it is filled row by row.
  await addKey(session, table, rows.writer.nullKeys.size > 0);
}

async function replaceRows(session: Session, table: PgTable, { nullKeys }: RowWriter): Promise<void> {
  const stored = await describeTable(session, table.name);
  const hasKey = keepsKey(table, stored);
  if (!hasKey) {
    // A table that is published may lose or change rows only while it has a key.
    await session.runLong(`DELETE FROM ${table.name.sql}`);
    await dropKey(session, table, stored);
  } else if (nullKeys.size > 0) await allowNullKeys(session, table, stored);
  await fitColumns(session, table, stored);
  if (!hasKey) await addKey(session, table, nullKeys.size > 0);

  // Rows without a change id match no other, and so are all written anew.
  const values = joinValues(table, "scan", MODES[table.mode].keyed ? [...nullKeys] : []);
  const oldValues = table.columns.map(({ sql }) => `old.${sql}`);
  const assignments = table.columns.map(({ sql, staged }) => `${sql} = new.${staged}`);
  await session.runLong(statement("refill", { ...values, oldValues, assignments }));
  // MERGE does not mind a second row for a key, if the first has changed nothing.
  const [same] = await session.runLong(statement("same-count", values));
  if (same?.[0] !== "t") throw refusal("the copy would not have as many rows as the Delta table", REPAIR);
}
