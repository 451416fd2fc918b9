import type { Fence, RewrittenColumn } from "../../model/engine.js";
import { isKind, messageOf, StagemergeError } from "../../model/errors.js";
import type { InPlaceChange } from "../../model/in-place-change.js";
import type { TableName } from "../../model/table-name.js";
import { hasReached, runFenced } from "./fences.js";
import type { Session } from "./session.js";
import { identifier, list, literal, rewrittenValue, sql, tableIdentifier } from "./sql.js";
import { columnsOf, findColumn } from "./tables.js";

const NEW_COLUMNS = { "spark.databricks.delta.schema.autoMerge.enabled": "true" };

/**
 * Renames columns, and then adds and fills columns in one MERGE under the fence. Delta has no fence for a rename. So an
 * attempt makes those that the table still lacks, and only while the fence is new, and the MERGE marks the end of all.
 */
export async function changeInPlace(
  session: Session,
  name: TableName,
  { renames, assigned }: InPlaceChange,
  fence: Fence,
): Promise<undefined> {
  if (await hasReached(session, name, fence)) return;
  const table = tableIdentifier(name);
  const made: InPlaceChange["renames"] = [];
  try {
    for (const { from, to } of renames) {
      await rename(session, name, from, to);
      made.unshift({ from, to });
    }
    const old = await columnsOf(session, name);
    const added = assigned.filter((column) => !findColumn(old, column.name));
    for (const column of assigned.filter((one) => !added.includes(one)))
      await session.run(sql("allow-null", { table, column: identifier(column.name) }));
    await session.withSettings(NEW_COLUMNS, () => runFenced(session, fence, assignment(table, assigned, added)));
  } catch (error) {
    // A refused plan is abandoned, so it must leave the names as they were.
    if (isKind(error, "engine") && !(await hasReached(session, name, fence))) await undo(session, name, made);
    throw error;
  }
}

/** A MERGE can add its source's columns to the table, which an UPDATE cannot. */
function assignment(table: string, assigned: RewrittenColumn[], added: RewrittenColumn[]): string {
  const value = (column: RewrittenColumn): string =>
    rewrittenValue("from" in column ? `t.${identifier(column.from)}` : literal(column.fill, column.type), column);
  const isNull = (column: RewrittenColumn): boolean => "fill" in column && column.fill === null && !column.partFills;
  const changesRows = assigned.some((column) => !added.includes(column) || !isNull(column));
  const newColumns = added.map(({ name, type }) => `CAST(NULL AS ${type}) AS ${identifier(name)}`);
  const assignments = assigned.map((column) => `${identifier(column.name)} = ${value(column)}`);
  return sql("assign-columns", {
    table,
    newColumns: newColumns.join(", ") || "1",
    condition: String(changesRows),
    action: assigned.length > 0 ? `UPDATE SET ${list(assignments)}` : "DELETE",
  });
}

/** Another worker that runs the same plan may be first. */
async function rename(session: Session, name: TableName, from: string, to: string): Promise<void> {
  const values = { table: tableIdentifier(name), from: identifier(from), to: identifier(to) };
  await session.run(sql("rename-column", values)).catch(async (error: unknown) => {
    if (!findColumn(await columnsOf(session, name), to)) throw error;
  });
}

async function undo(session: Session, name: TableName, made: InPlaceChange["renames"]): Promise<void> {
  for (const { from, to } of made) {
    await rename(session, name, to, from).catch((cause: unknown) => {
      throw new StagemergeError("transient", `The columns of ${name} are half renamed: ${messageOf(cause)}`, { cause });
    });
  }
}
