import { join } from "node:path";
import type { Postgres } from "../../test/support/postgres.js";
import type { Dataset } from "../dataset.js";
import { columnsOf } from "../workload/columns.js";
import { checkDigest, digestOfCsv } from "../workload/digest.js";
import { literal, withDuckDb } from "../workload/duckdb.js";
import { secondsOf } from "./contender.js";

export interface FilledPostgres extends Postgres {
  /** A file that the server can read and write. */
  file: string;
  /** Has the server write the table to a CSV file, checks that file, and answers with the seconds of the writing. */
  copyToFile(): Promise<number>;
}

export async function startOwnPostgres({ logical = false } = {}): Promise<Postgres> {
  const { hasPostgres, startPostgres } = await import("../../test/support/postgres.js");
  if (!hasPostgres) throw new Error("This measure needs PostgreSQL's server programs");
  return startPostgres({ logical });
}

/** A private server, whose table `shop.orders_0` has the starting rows. */
export async function startFilledPostgres(
  { workload, startingRows, expected }: Dataset,
  { logical = false } = {},
): Promise<FilledPostgres> {
  const server = await startOwnPostgres({ logical });
  const { query, stop } = server;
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
  return {
    ...server,
    file,
    async copyToFile() {
      const seconds = await secondsOf(() => query(`COPY shop.orders_0 TO ${literal(file)} (FORMAT csv)`));
      checkDigest(file, await digestOfCsv(workload, file), expected[0]);
      return seconds;
    },
  };
}
