import type { MergeRequest } from "../../model/engine.js";
import type { SparkConf } from "./session.js";
import type { TableDetail } from "./tables.js";

// Spark's defaults suit large jobs, and most of a small one's time goes to planning it. These settings change only how
// a statement runs. Where a table is large, or its size is not known, the cluster's own stay in force.

const MEGABYTE = 1 << 20;
const FEW_FILES = 1000;

/** Up to these sizes, generating code takes longer than interpreting the plan. */
const TINY = { bytes: MEGABYTE, cells: 100_000 };
/** Below this, rewriting a table is quicker than writing deletion vectors, which takes four more jobs. */
const WORTH_VECTORS_BYTES = 8 * MEGABYTE;
/** Up to this, adapting the plan costs more than it can save. */
const MEDIUM_BYTES = 1024 * MEGABYTE;
const PER_TASK = { bytes: 256 * MEGABYTE, cells: 1_000_000 };

/** A size between that of a key and that of a row, so that Spark broadcasts the keys and not the rows. */
const BROADCAST_BYTES_PER_ROW = 16;
const BROADCAST_BYTES = { least: 1000, most: 10 * MEGABYTE };

const INTERPRETED = {
  "spark.sql.codegen.factoryMode": "NO_CODEGEN",
  "spark.sql.subexpressionElimination.enabled": "false",
};
/** Delta otherwise reads even the shortest log in 50 tasks. */
const SHORT_LOG = { "spark.databricks.delta.snapshotPartitions": "1" };
export const NO_VECTORS = { "spark.databricks.delta.merge.deletionVectors.persistent": "false" };

export const TINY_JOB = { ...SHORT_LOG, ...fixedPlan(1), ...NO_VECTORS, ...INTERPRETED };

/** The settings for every statement of ours. */
export const BASE_TUNING: SparkConf = {
  // Staged files never change, so a MERGE may read them again in place of a copy.
  "spark.databricks.delta.merge.materializeSource": "none",
  // With deletion vectors, Delta joins the changes to all rows of the files that they touch. A Bloom filter of the
  // keys spares shuffling those rows. Building it reads the source once more, which Delta must not take for a change.
  "spark.sql.optimizer.runtime.bloomFilter.applicationSideScanSizeThreshold": "0",
  "spark.sql.optimizer.runtime.bloomFilter.creationSideThreshold": "256m",
  "spark.databricks.delta.merge.failIfSourceChanged": "false",
  // A MERGE that changes no row then leaves its label, even where Delta ignores its fence.
  "spark.databricks.delta.skipRecordingEmptyCommits": "false",
  // These two steps of Spark's planner take time, and find nothing in our statements.
  "spark.sql.analyzer.failAmbiguousSelfJoin": "false",
  "spark.sql.constraintPropagation.enabled": "false",
};

export function describeTuning(table: TableDetail | undefined): SparkConf {
  return table && table.fileCount <= FEW_FILES ? TINY_JOB : {};
}

export function mergeTuning(table: TableDetail | undefined, { files, others }: MergeRequest): SparkConf {
  if (!table) return {};
  const cells = files.rowCount * files.columns.length;
  if (table.bytes <= TINY.bytes && cells <= TINY.cells) return TINY_JOB;
  const log = table.fileCount <= FEW_FILES ? SHORT_LOG : {};
  const plan = fixedPlan(Math.ceil(Math.max(table.bytes / PER_TASK.bytes, cells / PER_TASK.cells)));
  if (table.bytes < WORTH_VECTORS_BYTES) return { ...log, ...plan, ...NO_VECTORS };
  if (!table.writesDeletionVectors || others) return log;
  return { ...log, ...(table.bytes <= MEDIUM_BYTES && plan), ...broadcastKeysOnly(files.rowCount) };
}

function fixedPlan(tasks: number): SparkConf {
  return { "spark.sql.adaptive.enabled": "false", "spark.sql.shuffle.partitions": String(tasks) };
}

/** Spark builds no Bloom filter from a source that is small enough to broadcast, even where the join cannot use that. */
function broadcastKeysOnly(rowCount: number): SparkConf {
  const { least, most } = BROADCAST_BYTES;
  const bytes = Math.min(Math.max(rowCount * BROADCAST_BYTES_PER_ROW, least), most);
  return { "spark.sql.autoBroadcastJoinThreshold": String(bytes) };
}
