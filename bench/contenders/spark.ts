import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseJdbcUrl } from "../../src/settings/jdbc-url.js";
import { Session } from "../../src/targets/spark/session.js";
import { freePort } from "../../test/support/free-port.js";
import { ROOT, scratchFolder } from "../cache.js";
import type { Dataset } from "../dataset.js";
import { columnsOf } from "../workload/columns.js";
import { checkDigest, digestSql } from "../workload/digest.js";
import { tableNames } from "../workload/history.js";

export interface SparkServer {
  url: string;
  stop(signal: "SIGKILL"): Promise<void>;
}

/** The launcher's defaults suit small statements: little memory, and no optimising compiler. */
const LARGE_WORK = [
  "spark.driver.memory=6g",
  "spark.driver.extraJavaOptions=-XX:+UseParallelGC -XX:ReservedCodeCacheSize=512m",
];

const HOUR_MS = 3_600_000;

export async function startSpark(): Promise<SparkServer> {
  const port = await freePort();
  const { startServer } = await import(pathToFileURL(join(ROOT, "scripts", "spark", "server.mjs")).href);
  const server: SparkServer = await startServer({ port, data: scratchFolder(), conf: LARGE_WORK });
  process.prependOnceListener("exit", () => void server.stop("SIGKILL"));
  return server;
}

/** A session with the server's defaults, in UTC. */
export async function openSession(url: string): Promise<Session> {
  const session = new Session({ endpoint: parseJdbcUrl(url), requestTimeoutMs: HOUR_MS, statementTimeoutMs: HOUR_MS });
  session.task = "run the benchmark's SQL";
  await session.open();
  await session.set({ "spark.sql.session.timeZone": "UTC" });
  return session;
}

/** One contender's tables, in a schema of their own. */
export class SparkTables {
  readonly schema = `bench_${randomBytes(6).toString("hex")}`;
  readonly names: `${string}.${string}.${string}`[];

  private constructor(
    readonly session: Session,
    private readonly data: Dataset,
  ) {
    this.names = tableNames(data.workload).map((table) => `spark_catalog.${this.schema}.${table}` as const);
  }

  static async open(url: string, data: Dataset, location?: string): Promise<SparkTables> {
    const tables = new SparkTables(await openSession(url), data);
    await tables.session.run(`CREATE SCHEMA ${tables.schema}${location ? ` LOCATION '${location}'` : ""}`);
    return tables;
  }

  /** Each file of starting rows becomes one data file. `extra` are the values of any further columns. */
  fill(table: string, extra: string[] = []): Promise<void> {
    const columns = columnsOf(this.data.workload).map(({ name }) => name);
    const rows = `SELECT ${[...columns, ...extra].join(", ")} FROM parquet.\`${this.data.startingRows}\``;
    const oneTaskPerFile = { "spark.sql.files.openCostInBytes": "128m" };
    return this.session.withSettings(oneTaskPerFile, () => this.session.run(`INSERT INTO ${table} ${rows}`));
  }

  async check(): Promise<void> {
    for (const [index, table] of this.names.entries()) {
      const [row] = await this.session.rows(digestSql("spark", columnsOf(this.data.workload), table));
      checkDigest(table, { rows: String(row?.[0]), checksum: String(row?.[1]) }, this.data.expected[index]);
    }
  }

  async drop(): Promise<void> {
    await this.session.run(`DROP SCHEMA ${this.schema} CASCADE`);
    await this.session.close();
  }
}
