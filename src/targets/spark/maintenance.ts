import type { MaintenanceOptions } from "../../model/engine.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { FoundLayout } from "../../model/layout.js";
import type { TableName } from "../../model/table-name.js";
import { nameThenPath } from "./by-path.js";
import type { Session } from "./session.js";
import { sql } from "./sql.js";
import { isDenial, StatementError } from "./statement-error.js";
import { detailOf } from "./tables.js";
import { vacuum } from "./vacuum.js";

const MANY_FILES = 32;
const SMALL_FILE_BYTES = 32 << 20;

/** By default OPTIMIZE makes files of a gigabyte, and a MERGE rewrites a whole file for one row. */
const FILE_SIZES = {
  "spark.databricks.delta.optimize.minFileSize": String(SMALL_FILE_BYTES),
  "spark.databricks.delta.optimize.maxFileSize": String(4 * SMALL_FILE_BYTES),
};

const ANY_DELETED_ROW = { "spark.databricks.delta.optimize.maxDeletedRowsRatio": "0" };

/** Compacts and vacuums. The vacuum runs even if compaction is refused, so that deleted rows still leave the disk. */
export async function maintainTable(
  session: Session,
  table: TableName,
  keepSince: Date | undefined,
  { purge: purges = false, knownVersion }: MaintenanceOptions,
): Promise<Date | undefined> {
  const refusal = await compact(session, table, purges).catch((error: unknown) => {
    if (!isKind(error, "engine")) throw error;
    return error;
  });
  const dueAt = keepSince && (await vacuum(session, table, keepSince, knownVersion));
  if (refusal) throw refusal;
  return dueAt;
}

async function compact(session: Session, name: TableName, purges: boolean): Promise<undefined> {
  const { fileCount, bytes, hasDeletionVectors, layout } = await detailOf(session, name);
  const hasManySmallFiles = fileCount >= MANY_FILES && bytes / fileCount < SMALL_FILE_BYTES;
  // OPTIMIZE itself finds the files that have piled up deleted rows, but leaves those that have only a few.
  if (!hasManySmallFiles && !hasDeletionVectors) return;
  await session.withTuning(FILE_SIZES, async () => {
    try {
      await optimize(session, name);
    } finally {
      if (purges && hasDeletionVectors) await purge(session, name, layout);
    }
  });
}

export async function optimize(session: Session, name: TableName): Promise<void> {
  const ways = nameThenPath(session, name, (table) => session.run(sql("optimize", { table })));
  await session.ways.first("compaction", ways, hasOneClusteringKey).catch((error: unknown) => {
    if (!hasOneClusteringKey(error)) throw error;
  });
}

/** Writes anew every file in which rows are marked as deleted. */
export async function purge(session: Session, name: TableName, { clusterBy }: FoundLayout): Promise<void> {
  const ways = nameThenPath(session, name, (table) => session.run(sql("purge", { table })));
  ways["OPTIMIZE of every file with a deleted row"] = async (refusal) => {
    // In a clustered table, OPTIMIZE leaves the files that it has clustered before.
    if (clusterBy || isDenial(refusal)) throw refusal;
    await session.withSettings(ANY_DELETED_ROW, () => optimize(session, name));
  };
  await session.ways.first("purge", ways, hasOneClusteringKey).catch((cause: unknown) => {
    if (!hasOneClusteringKey(cause)) throw cause;
    const message = `This Delta cannot purge the deleted rows of ${name}, which has one clustering key. Run ALTER TABLE … CLUSTER BY with two keys, or NONE`;
    throw new StagemergeError("engine", message, { cause });
  });
}

/** Delta 3.2.0 cannot compact such a table. */
function hasOneClusteringKey(error: unknown): boolean {
  return error instanceof StatementError && error.reason.includes("Hilbert clustering by zero or one column");
}
