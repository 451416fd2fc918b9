import { join } from "node:path";
import type { Dataset } from "../dataset.js";
import { columnsOf } from "../workload/columns.js";
import { checkDigest, digestOf } from "../workload/digest.js";
import { literal, withDuckDb } from "../workload/duckdb.js";
import { secondsOf } from "./contender.js";

export interface FilledPostgres {
  url: string;
  /** Has the server write the table to a CSV file, checks that file, and answers with the seconds of the writing. */
  copyToFile(): Promise<number>;
  stop(): Promise<void>;
}

/** A private server, whose table `shop.orders_0` has the starting rows. */
export async function startFilledPostgres({ workload, startingRows, expected }: Dataset): Promise<FilledPostgres> {
  const { hasPostgres, startPostgres } = await import("../../test/support/postgres.js");
  if (!hasPostgres) throw new Error("This measure needs PostgreSQL's server programs");
  const { url, query, stop } = await startPostgres();
  const columns = columnsOf(workload);
  let file: string;
  try {
    // The server may run as another user, who can write only here.
    file = join((await query("SHOW data_directory"))[0]?.data_directory, "rows.csv");
    const rows = `FROM read_parquet(${literal(join(startingRows, "*"))})`;
    await withDuckDb((db) => db.run(`COPY (${rows}) TO ${literal(`${file}.in`)} (FORMAT csv, HEADER false)`));
    const definitions = columns.map(({ name, type }) => `${name} ${type === "string" ? "text" : type}`);
    await query(`CREATE SCHEMA shop; CREATE TABLE shop.orders_0 (${definitions.join(", ")}, PRIMARY KEY (ID))`);
    await query(`COPY shop.orders_0 FROM ${literal(`${file}.in`)} (FORMAT csv)`);
    await query("VACUUM ANALYZE shop.orders_0");
  } catch (error) {
    await stop();
    throw error;
  }
  const types = columns.map(({ name, type }) => `${name}: '${type}'`);
  const copied = `read_csv(${literal(file)}, header = false, columns = {${types.join(", ")}})`;
  return {
    url,
    async copyToFile() {
      const seconds = await secondsOf(() => query(`COPY shop.orders_0 TO ${literal(file)} (FORMAT csv)`));
      checkDigest(file, await withDuckDb((db) => digestOf(db, workload, copied)), expected[0]);
      return seconds;
    },
    stop,
  };
}
