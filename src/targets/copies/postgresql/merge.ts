import type { CopyMerge } from "../../../model/copy.js";
import { StagemergeError } from "../../../model/errors.js";
import { allowNullKeys, fitColumns } from "./alter.js";
import { describeTable, type Found, type Layout, layoutOf, type StoredTable } from "./catalog.js";
import { joinForPlan, joinValues } from "./join.js";
import { stageRows } from "./load.js";
import type { Session } from "./session.js";
import { statement } from "./sql.js";
import { type PgTable, storedName } from "./table.js";
import { RowWriter } from "./values.js";

/** Applies one plan: its rows are copied into a temporary table, and merged from there by one statement. */
export async function merge(session: Session, table: PgTable, found: Found, plan: CopyMerge): Promise<Layout> {
  const { table: stored, ownColumns, isLost } = found;
  if (!stored || !ownColumns || isLost)
    throw new StagemergeError("transient", "someone has dropped, truncated or altered the table, so it needs a refill");
  // Nobody can now put another table in its place.
  await session.run(`LOCK TABLE ${table.name.sql} IN ROW EXCLUSIVE MODE`);
  await (plan.rowCount > 0 ? mergeRows(session, table, stored, plan) : fitColumns(session, table, stored));
  const own = [...ownColumns, ...table.columns.map(({ name }) => name)];
  const isAltered = plan.added.length > 0;
  // By the old file, the next look notices a TRUNCATE that came just before the lock.
  return { ...layoutOf(isAltered ? await describeTable(session, table.name) : stored, own), file: stored.file };
}

async function mergeRows(session: Session, table: PgTable, stored: StoredTable, plan: CopyMerge): Promise<void> {
  const partial = table.columns.filter(({ name }) => plan.partialColumns.some((one) => storedName(one) === name));
  const places = partial.map((column) => table.columns.indexOf(column));
  const writer = new RowWriter(table, places);
  await stageRows(session, table, { pages: plan.rows, writer }, ["deleted", "absent"]);
  // These lock readers out until the commit, so they come as late as they can.
  await fitColumns(session, table, stored);
  if (writer.nullKeys.size > 0) await allowNullKeys(session, table, stored);

  const nullKeys = table.keys.filter(({ name }) => plan.nullKeys.some((one) => storedName(one) === name));
  const values = joinValues(table, await joinForPlan(session, table), nullKeys);
  const assignments = table.columns.map((column) => {
    const { sql, staged } = column;
    const digit = partial.indexOf(column) + 1;
    if (digit === 0) return `${sql} = new.${staged}`;
    return `${sql} = CASE substr(new.absent, ${digit}, 1) WHEN '1' THEN old.${sql} ELSE new.${staged} END`;
  });
  // The order of bytes is near enough to that of any language, and is far quicker to sort by.
  const order = table.keys.map(({ staged, type }) => (type === "string" ? `${staged} COLLATE "C"` : staged));
  await session.runLong(statement("merge", { ...values, assignments, order }));
}
