import { getHeapStatistics } from "node:v8";
import type { Capabilities } from "../../model/engine.js";
import { identifier } from "./sql.js";

/** Spark's Thrift server gathers a whole result in its driver before it sends a row. */
const MAX_RESULT_ROWS = 1_000_000;

export const SPARK_CAPABILITIES: Capabilities = {
  // Each MERGE costs seconds, and the worker's heap is not shared with DuckDB.
  mergeBytes: Math.min(256 << 20, getHeapStatistics().heap_size_limit / 8),
  // Spark can find a lost file only by opening every file.
  findsLostFilesQuickly: false,
  quote: identifier,
  atVersion: (version) => `VERSION AS OF ${version}`,
  splitRows(rowCount, columns) {
    const length = Math.ceil(rowCount / MAX_RESULT_ROWS);
    return Array.from({ length }, (_, index) =>
      length === 1 ? "true" : `pmod(hash(${columns}), ${length}) = ${index}`,
    );
  },
};
