import type { MaintenanceOptions } from "../../model/engine.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import type { Session } from "./session.js";
import { sql, tableIdentifier } from "./sql.js";
import { StatementError } from "./statement-error.js";
import { detailOf } from "./tables.js";
import { vacuum } from "./vacuum.js";

const MANY_FILES = 32;
const SMALL_FILE_BYTES = 32 << 20;

/** By default OPTIMIZE makes files of a gigabyte, and a MERGE rewrites a whole file for one row. */
const FILE_SIZES = {
  "spark.databricks.delta.optimize.minFileSize": String(SMALL_FILE_BYTES),
  "spark.databricks.delta.optimize.maxFileSize": String(4 * SMALL_FILE_BYTES),
};

/** Compacts and vacuums. The vacuum runs even if compaction is refused, so that deleted rows still leave the disk. */
export async function maintainTable(
  session: Session,
  table: TableName,
  keepSince: Date | undefined,
  { purge = false, knownVersion }: MaintenanceOptions,
): Promise<Date | undefined> {
  const refusal = await compact(session, table, purge).catch((error: unknown) => {
    if (!isKind(error, "engine")) throw error;
    return error;
  });
  const dueAt = keepSince && (await vacuum(session, table, keepSince, knownVersion));
  if (refusal) throw refusal;
  return dueAt;
}

async function compact(session: Session, name: TableName, purge: boolean): Promise<undefined> {
  const table = tableIdentifier(name);
  const { fileCount, bytes, hasDeletionVectors } = await detailOf(session, name);
  const hasManySmallFiles = fileCount >= MANY_FILES && bytes / fileCount < SMALL_FILE_BYTES;
  // OPTIMIZE itself finds the files that have piled up deleted rows, but leaves those that have only a few.
  if (!hasManySmallFiles && !hasDeletionVectors) return;
  await session.withSettings(FILE_SIZES, async () => {
    await session.run(sql("optimize", { table })).catch((error: unknown) => {
      if (!hasOneClusteringKey(error)) throw error;
    });
    if (!purge || !hasDeletionVectors) return;
    await session.run(sql("purge", { table })).catch((cause: unknown) => {
      if (!hasOneClusteringKey(cause)) throw cause;
      const message = `This Delta cannot purge the deleted rows of ${name}, which has one clustering key. Run ALTER TABLE … CLUSTER BY with two keys, or NONE`;
      throw new StagemergeError("engine", message, { cause });
    });
  });
}

/** Delta 3.2.0 cannot compact such a table. */
function hasOneClusteringKey(error: unknown): boolean {
  return error instanceof StatementError && error.reason.includes("Hilbert clustering by zero or one column");
}
