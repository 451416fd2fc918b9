import pLimit from "p-limit";
import { allEnded } from "../../model/all-ended.js";
import { MAX_STATEMENTS } from "../../storage/duckdb/database.js";

/** Runs more tasks at a time than DuckDB does, so that it has work while files are being fetched or stored. */
export function inParallel<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  const limit = pLimit(2 * MAX_STATEMENTS);
  return allEnded(items.map((item) => limit(work, item)));
}
