import { isKind } from "../../../model/errors.js";
import type { StoredTable } from "./catalog.js";
import { refusal } from "./errors.js";
import type { Session } from "./session.js";
import { statement } from "./sql.js";

/**
 * PostgreSQL refuses a new type for a column that a view reads. So those views are dropped for the time of `change`,
 * and made again with their owners, options, grants and comments. No reader sees that, since it is one transaction.
 */
export async function withoutViews(
  session: Session,
  { oid }: StoredTable,
  columns: string[],
  change: () => Promise<void>,
): Promise<void> {
  if (columns.length === 0) return change();
  const views = await session.run(statement("dependent-views"), [oid, JSON.stringify(columns)]);
  for (const [name] of views.toReversed()) await session.run(`DROP VIEW ${name}`);
  await change();
  for (const [name, create] of views) {
    await session.run(create as string).catch((error) => {
      if (!isKind(error, "engine")) throw error;
      const cause = `the view ${name} cannot follow the new type of ${columns.join(", ")}: ${error.message}`;
      throw refusal(cause, "Drop the view, and create it again once the copy has gone on.");
    });
  }
}
