import { mkdtemp, rm } from "node:fs/promises";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import {
  type DuckDBConnection,
  DuckDBInstance,
  type DuckDBType,
  DuckDBTypeId,
  type DuckDBValue,
  type DuckDBValueConverter,
  type JS,
  JSDuckDBValueConverter,
} from "@duckdb/node-api";
import pLimit from "p-limit";
import { messageOf } from "../../model/errors.js";
import { readValues, textOf } from "./read-values.js";

const MEBIBYTES = 320;

/** The memory limits to retry with. What DuckDB cannot spill grows with the number of columns and size of values. */
const LAST_RESORT_MEBIBYTES = [MEBIBYTES, 512, 1024, 2048];

/** More threads would need more memory. */
const MAX_THREADS = 4;

/** A running statement takes one of Node's four I/O threads, and a share of the memory. */
export const MAX_STATEMENTS = 2;

/** An in-memory DuckDB with bounded memory and threads. It holds no data that outlives a call of the engine. */
export class Database {
  private readonly limit = pLimit(MAX_STATEMENTS);
  private readonly oneAtATime = pLimit(1);
  private scratchTables = 0;

  private constructor(
    private readonly instance: DuckDBInstance,
    readonly tempFolder: string,
  ) {}

  static async open(): Promise<Database> {
    const tempFolder = await mkdtemp(join(tmpdir(), "stagemerge-"));
    const instance = await DuckDBInstance.create(":memory:", {
      // All files are local, and handing reads to other threads costs more than it hides.
      async_threads: "0",
      autoinstall_known_extensions: "false",
      autoload_known_extensions: "false",
      // DuckDB takes each scan of ours for one row, and would hash the table. This way a join hashes its right side.
      disabled_optimizers: "build_side_probe_side",
      enable_external_file_cache: "false",
      memory_limit: `${MEBIBYTES}MiB`,
      temp_directory: join(tempFolder, "spill"),
      // DuckDB counts one calling thread, but each statement has its own, and threads that lack a core spin.
      threads: String(Math.max(Math.min(availableParallelism(), MAX_THREADS) - (MAX_STATEMENTS - 1), 1)),
    });
    const database = new Database(instance, tempFolder);
    // Both settings would otherwise follow the machine's locale.
    await database.run("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'");
    return database;
  }

  /** Runs a statement with a small result, whose BIGINTs are `bigint`s. */
  run<Row>(sql: string, parameters?: Record<string, DuckDBValue>): Promise<Row[]> {
    return this.withConnection((connection) => rowsOf(connection, sql, parameters));
  }

  /** Runs `work`, which must be safe to repeat: if memory runs out, it runs again alone, and then with more memory. */
  async withConnection<T>(work: (connection: DuckDBConnection) => Promise<T>): Promise<T> {
    let attempt = this.limit(() => this.connected(work));
    for (const mebibytes of LAST_RESORT_MEBIBYTES) {
      attempt = attempt.catch((error: unknown) => {
        if (!isOutOfMemory(error)) throw error;
        return this.exclusively(() => this.connected((connection) => withMemory(connection, mebibytes, work)));
      });
    }
    return attempt;
  }

  /** A connection that the caller must close. */
  connect(): Promise<DuckDBConnection> {
    return this.instance.connect();
  }

  /** Runs `work` with an unused table name, and drops that table afterwards. */
  async withScratchTable<T>(work: (name: string) => Promise<T>): Promise<T> {
    const name = `scratch_${this.scratchTables++}`;
    try {
      return await work(name);
    } finally {
      await this.run(`DROP TABLE IF EXISTS ${name}`);
    }
  }

  async close(): Promise<void> {
    this.instance.closeSync();
    await rm(this.tempFolder, { recursive: true, force: true });
  }

  /** Runs `work` while no other statement runs, by taking both slots of `limit`. */
  private exclusively<T>(work: () => Promise<T>): Promise<T> {
    return this.oneAtATime(() => this.limit(() => this.limit(work)));
  }

  private async connected<T>(work: (connection: DuckDBConnection) => Promise<T>): Promise<T> {
    const connection = await this.connect();
    try {
      return await work(connection);
    } finally {
      connection.closeSync();
    }
  }
}

export async function rowsOf<Row>(
  connection: DuckDBConnection,
  sql: string,
  parameters?: Record<string, DuckDBValue>,
): Promise<Row[]> {
  const result = await connection.run(sql, parameters);
  const [names, types] = [result.deduplicatedColumnNames(), result.columnTypes()];
  const rows: Row[] = [];
  for await (const chunk of readValues(result)) {
    for (const row of chunk)
      rows.push(Object.fromEntries(row.map((value, at) => [names[at], toJs(value, types[at] as DuckDBType, toJs)])));
  }
  return rows;
}

const toJs: DuckDBValueConverter<JS> = (value, type) =>
  value !== null && type.typeId === DuckDBTypeId.VARCHAR ? textOf(value) : JSDuckDBValueConverter(value, type, toJs);

/** DuckDB's errors have no code, but begin with their class. */
export function isOutOfMemory(error: unknown): boolean {
  return messageOf(error).startsWith("Out of Memory Error");
}

async function withMemory<T>(
  connection: DuckDBConnection,
  mebibytes: number,
  work: (connection: DuckDBConnection) => Promise<T>,
): Promise<T> {
  await connection.run(`SET memory_limit = '${mebibytes}MiB'`);
  try {
    return await work(connection);
  } finally {
    await connection.run(`SET memory_limit = '${MEBIBYTES}MiB'`);
  }
}
