import type { TableName } from "../../core/table-name.js";
import { formatTimestamp } from "../../core/time.js";
import type { Session } from "./session.js";
import { literal, sql, tableIdentifier, text } from "./sql.js";
import { detailOf, propertiesOf } from "./tables.js";

const MANY_FILES = 32;
const SMALL_FILE_BYTES = 32 << 20;
const MILLIS_PER_DAY = 86_400_000;

/** How long Delta keeps a version's data files and its log entry, with its defaults. */
const RETENTIONS = {
  "delta.deletedFileRetentionDuration": "interval 7 days",
  "delta.logRetentionDuration": "interval 30 days",
};

/** By default OPTIMIZE makes files of a gigabyte, and a MERGE rewrites a whole file for one row. */
const FILE_SIZES = {
  "spark.databricks.delta.optimize.minFileSize": String(SMALL_FILE_BYTES),
  "spark.databricks.delta.optimize.maxFileSize": String(4 * SMALL_FILE_BYTES),
};

/** VACUUM otherwise lists even the smallest table in 10,000 tasks. */
const FEW_LISTING_TASKS = { "spark.sql.sources.parallelPartitionDiscovery.parallelism": "32" };

export async function compact(session: Session, table: TableName): Promise<void> {
  const { fileCount, bytes, hasDeletionVectors } = await detailOf(session, table);
  const hasManySmallFiles = fileCount >= MANY_FILES && bytes / fileCount < SMALL_FILE_BYTES;
  // OPTIMIZE itself finds the files that have piled up deleted rows.
  if (!hasManySmallFiles && !hasDeletionVectors) return;
  await session.withSettings(FILE_SIZES, () => session.run(sql("optimize", { table: tableIdentifier(table) })));
}

/**
 * Vacuums by the table's own retention, on which its readers rely. One that does not reach back to `keepSince` is
 * lengthened instead: `RETAIN` would not do, since Delta forgets when a file was removed once that retention is over.
 */
export async function vacuum(session: Session, name: TableName, keepSince: Date): Promise<void> {
  const table = tableIdentifier(name);
  const properties = await propertiesOf(session, name);
  const since = literal(formatTimestamp(BigInt(keepSince.getTime()) * 1000n), "timestamp");
  const days = Math.ceil((Date.now() - keepSince.getTime()) / MILLIS_PER_DAY) + 1;
  let lengthened = false;
  for (const [property, standard] of Object.entries(RETENTIONS)) {
    const retention = text(properties.get(property) ?? standard);
    const [[covers] = []] = await session.rows(sql("retention-covers", { retention, since }));
    if (covers === "true") continue;
    await session.run(sql("set-property", { table, name: text(property), value: text(`interval ${days} days`) }));
    lengthened = true;
  }
  if (!lengthened) await session.withSettings(FEW_LISTING_TASKS, () => session.run(sql("vacuum", { table })));
}
