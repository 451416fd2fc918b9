import type { DuckDBConnection } from "@duckdb/node-api";
import { type Column, columnsOf, rowValues } from "./columns.js";
import { literal, withDuckDb } from "./duckdb.js";
import { DELETED, type History, type Workload } from "./history.js";

/** A table's rows in any order: their number, and the sum of 60 bits of each one's MD5. */
export interface Digest {
  rows: string;
  checksum: string;
}

const DIALECTS = {
  duckdb: {
    micros: (column: string) => `epoch_us(${column})`,
    number: (hex: string) => `('0x' || ${hex})::BIGINT`,
  },
  spark: {
    micros: (column: string) => `unix_micros(${column})`,
    number: (hex: string) => `CAST(conv(${hex}, 16, 10) AS DECIMAL(20, 0))`,
  },
};

export function digestSql(dialect: keyof typeof DIALECTS, columns: Column[], table: string): string {
  const { micros, number } = DIALECTS[dialect];
  const cells = columns.map(
    ({ name, type }) => `coalesce(CAST(${type === "timestamp" ? micros(name) : name} AS STRING), '<null>')`,
  );
  const hash = number(`left(md5(concat_ws('|', ${cells.join(", ")})), 15)`);
  return `SELECT CAST(count(*) AS STRING), CAST(sum(${hash}) AS STRING) FROM ${table}`;
}

/** SQL for the rows of `ids`, a relation with the columns `id` and `version`. */
export function rowsSql(workload: Workload, ids: string): string {
  const values = rowValues(workload, "id", "version").map(({ name, sql }) => `${sql} AS ${name}`);
  return `(SELECT ${values.join(", ")} FROM ${ids})`;
}

/** What each table must hold. It comes from the history alone: no JSON is read, and nothing is merged. */
export function expectedDigests(workload: Workload, history: History): Promise<Digest[]> {
  const live = `(SELECT id, coalesce(version, 0) AS version
    FROM range(1, ${workload.rows + 1}) AS starting(id) FULL JOIN touched USING (id)
    WHERE version IS DISTINCT FROM ${DELETED})`;
  return withDuckDb(async (db) => {
    const digests: Digest[] = [];
    for (const versions of history.versions) {
      await db.run("CREATE OR REPLACE TABLE touched (id INT, version INT)");
      const appender = await db.createAppender("touched");
      for (const [id, version] of versions) {
        appender.appendInteger(id);
        appender.appendInteger(version);
        appender.endRow();
      }
      appender.closeSync();
      digests.push(await digestOf(db, workload, rowsSql(workload, live)));
    }
    return digests;
  });
}

export function digestOfParquet(workload: Workload, files: string[]): Promise<Digest> {
  return withDuckDb((db) => digestOf(db, workload, `read_parquet([${files.map(literal).join(", ")}])`));
}

/** The file has the workload's columns, and no header. */
export function digestOfCsv(workload: Workload, file: string): Promise<Digest> {
  const types = columnsOf(workload).map(({ name, type }) => `${name}: '${type}'`);
  const rows = `read_csv(${literal(file)}, header = false, columns = {${types.join(", ")}})`;
  return withDuckDb((db) => digestOf(db, workload, rows));
}

export function checkDigest(table: string, found: Digest, expected: Digest | undefined): void {
  if (found.rows === expected?.rows && found.checksum === expected.checksum) return;
  throw new Error(`${table} is wrong: it has ${JSON.stringify(found)}, and should have ${JSON.stringify(expected)}`);
}

export async function digestOf(db: DuckDBConnection, workload: Workload, table: string): Promise<Digest> {
  const [row] = (await db.runAndReadAll(digestSql("duckdb", columnsOf(workload), table))).getRows();
  return { rows: String(row?.[0]), checksum: String(row?.[1]) };
}
