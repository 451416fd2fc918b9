// A catalog other than Delta's own may not pass Delta's statements on. The table's path reaches Delta without it.
import { StagemergeError } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import type { Session } from "./session.js";
import { pathIdentifier, sql, tableIdentifier } from "./sql.js";
import { isDenial } from "./statement-error.js";
import { BY_NAME, BY_PATH, detailOf, isMissing } from "./tables.js";
import type { Attempts, Step } from "./ways.js";

/** The SQL that names the table by its path, once that is shown to be the same table. */
export async function pathOf(session: Session, table: TableName): Promise<string> {
  const { id, location } = await detailOf(session, table);
  const path = pathIdentifier(location);
  const [there] = await session.records(sql("describe-detail", { table: path }));
  if (there?.id !== id) throw new StagemergeError("engine", "another table is there");
  return path;
}

/** Two ways to run `work`, which is given the table's SQL. The path is no way round a right that the user lacks. */
export function nameThenPath<Result>(
  session: Session,
  table: TableName,
  work: (table: string) => Promise<Result>,
): Attempts<Result> {
  return {
    [BY_NAME]: () => work(tableIdentifier(table)),
    [BY_PATH]: async (refusal) => (isDenial(refusal) ? Promise.reject(refusal) : work(await pathOf(session, table))),
  };
}

export function byNameOrPath<Result>(
  session: Session,
  step: Step,
  table: TableName,
  work: (table: string) => Promise<Result>,
): Promise<Result> {
  return session.ways.first(step, nameThenPath(session, table, work), isMissing);
}
