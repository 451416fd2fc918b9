import { join } from "node:path";
import { rowsSql } from "./digest.js";
import { literal, withDuckDb } from "./duckdb.js";
import type { Workload } from "./history.js";

/** 250,000 rows of ten columns. */
const CELLS_PER_FILE = 2_500_000;

/** Writes the rows that every table starts with as Parquet files, whose names follow the keys. */
export function writeStartingRows(workload: Workload, folder: string): Promise<void> {
  const rowsPerFile = Math.ceil(CELLS_PER_FILE / workload.columns);
  return withDuckDb(async (db) => {
    for (let first = 1; first <= workload.rows; first += rowsPerFile) {
      const end = Math.min(first + rowsPerFile, workload.rows + 1);
      const ids = `(SELECT id, 0 AS version FROM range(${first}, ${end}) AS starting(id))`;
      const path = join(folder, `${String(first).padStart(10, "0")}.parquet`);
      await db.run(`COPY ${rowsSql(workload, ids)} TO ${literal(path)}`);
    }
  });
}
