import type { Fence } from "../../model/engine.js";
import { lostFileError } from "../../model/lost-file.js";
import type { TableName } from "../../model/table-name.js";
import { rewriteTable } from "./rewrite.js";
import type { Session } from "./session.js";
import { sql, tableIdentifier } from "./sql.js";
import { failedWith } from "./statement-error.js";
import { columnsOf } from "./tables.js";

export const FILE_NOT_FOUND = ["FileNotFoundException", "SparkFileNotFoundException"];

export async function findLostFile(session: Session, table: TableName): Promise<string | undefined> {
  try {
    await session.rows(sql("open-files", { table: tableIdentifier(table) }));
    return undefined;
  } catch (error) {
    if (!failedWith(error, ...FILE_NOT_FOUND)) throw error;
    return /\S+\.(parquet|bin)\b/.exec(error.reason)?.[0] ?? `(${error.reason})`;
  }
}

/** Throws the error again, as `damaged` if a data file is lost. A staged file that is gone is only worth a retry. */
export async function throwWithLostFile(session: Session, table: TableName, error: unknown): Promise<never> {
  const path = failedWith(error, ...FILE_NOT_FOUND) ? await findLostFile(session, table) : undefined;
  throw path === undefined ? error : lostFileError(table, path);
}

/** Open-source Delta has no FSCK, so the rows that can still be read are written anew. */
export async function dropLostFiles(session: Session, table: TableName, fence: Fence): Promise<undefined> {
  const columns = (await columnsOf(session, table)).map(({ name, type }) => ({ name, type, from: name }));
  return session.withSettings({ "spark.sql.files.ignoreMissingFiles": "true" }, () =>
    rewriteTable(session, table, columns, fence),
  );
}
