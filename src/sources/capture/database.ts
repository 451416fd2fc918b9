import pTimeout from "p-timeout";
import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";
import { sqlFile } from "../../model/sql-template.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import { parseDatabaseUrl } from "../../settings/database-url.js";
import { connectPostgres, isPostgresOutage, type PostgresConnection } from "../../storage/postgresql.js";
import { type CatalogTable, parseCatalogTable } from "../database/captured-tables.js";
import { Snapshot } from "./snapshot.js";

/** A role's own limits must not end a stream, or the wait for a new slot. A commit must not wait for a standby. */
const SESSION = `${sqlFile("source/postgresql-session")};
SET default_transaction_read_only = off; SET synchronous_commit = local; SET jit = off;
-- Not every version has all of these.
SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN
  ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_session_timeout', 'idle_in_transaction_session_timeout')`;

export const CLOSING_MS = 1500;

const FIX = "Check `source.database`. `stagemerge doctor` lists what capture needs of the server and the user.";

/** The row of sql/source/capture-server.sql. */
export interface Server {
  version: number;
  walLevel: string;
  isStandby: boolean;
  /** Its commits would wait for the reader of a slot, as for a synchronous standby. */
  waitsForAnyStandby: boolean;
  user: string;
  database: string;
  mayCreate: boolean;
  mayReplicate: boolean;
  maxSlots: number;
  limitsSlotWal: boolean;
  /** Where its WAL is flushed to, in decimal. */
  walEnd: string | null;
  publications: string[];
  slots: Slot[];
}

export interface Slot {
  name: string;
  isActive: boolean;
  isInvalid: boolean | null;
  /** Null while the slot is being created. */
  confirmed: string | null;
  retainedBytes: number;
}

interface Options {
  /** The connection also takes the commands of the replication protocol, but no parameters. */
  forReplication?: boolean;
  /** How long connecting and each statement may take. */
  timeoutMs?: number;
}

/** One connection to the source database. Unlike `SourceDatabase`, it may change publications and slots. */
export class CaptureDatabase {
  private constructor(
    private readonly url: URL,
    readonly connection: PostgresConnection,
  ) {}

  static async open(
    { url, password }: DatabaseSettings,
    { forReplication, timeoutMs }: Options = {},
  ): Promise<CaptureDatabase> {
    const address = parseDatabaseUrl(url);
    if (forReplication) address.searchParams.set("replication", "database");
    const limits = timeoutMs ? { connectionTimeoutMillis: timeoutMs, query_timeout: timeoutMs } : {};
    const connection = await connectPostgres(address, { password, session: SESSION, ...limits }).catch(
      (cause: unknown) => Promise.reject(captureError(address, cause)),
    );
    return new CaptureDatabase(address, connection);
  }

  static async use<Result>(
    settings: DatabaseSettings,
    work: (database: CaptureDatabase) => Promise<Result>,
    options?: Options,
  ): Promise<Result> {
    const database = await CaptureDatabase.open(settings, options);
    return work(database).finally(() => database.close());
  }

  query(text: string, values?: unknown[]): Promise<string[][]> {
    return this.connection.client
      .query({ text, values, rowMode: "array" })
      .catch(this.connection.fail)
      .then(
        ({ rows }) => rows,
        (cause: unknown) => Promise.reject(this.errorFor(cause)),
      );
  }

  async value(text: string, values?: unknown[]): Promise<string> {
    return (await this.query(text, values))[0]?.[0] as string;
  }

  async server(): Promise<Server> {
    return JSON.parse(await this.value(sqlFile("source/capture-server")));
  }

  async tables(): Promise<CatalogTable[]> {
    return (await this.query(sqlFile("source/capture-tables"))).map(([json]) => parseCatalogTable(json as string));
  }

  /** An LSN that lies after every commit so far, and that a stream will reach even if nothing else is written. */
  async markEnd(): Promise<bigint> {
    return (await this.flushedEnd()) ?? this.mark("stagemerge");
  }

  /** Where the WAL ends. Undefined if not all of it is flushed, as after an asynchronous commit, since a stream gets only that. */
  async flushedEnd(): Promise<bigint | undefined> {
    const sql = "SELECT lsn - '0/0' FROM pg_current_wal_flush_lsn() lsn WHERE lsn >= pg_current_wal_insert_lsn()";
    const [row] = await this.query(sql);
    return row && BigInt(row[0] as string);
  }

  /** Commits an empty message, and returns its LSN. The reader of a slot that is named `prefix` ends its batch there. */
  async mark(prefix: string): Promise<bigint> {
    return BigInt(await this.value("SELECT pg_logical_emit_message(true, $1, '') - '0/0'", [prefix]));
  }

  /** Takes a snapshot in which other sessions can read, until this one takes another or ends. */
  async holdSnapshot(): Promise<Snapshot> {
    await this.query("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ");
    const [[name, text, time] = []] = await this.query(
      "SELECT pg_export_snapshot(), pg_current_snapshot(), extract(epoch FROM clock_timestamp()) * 1000000",
    );
    return new Snapshot(name as string, text as string, Number(time));
  }

  errorFor(cause: unknown): StagemergeError {
    return captureError(this.url, cause);
  }

  /** A connection that was dropped silently never confirms its end. */
  async close(): Promise<void> {
    const { client } = this.connection;
    await pTimeout(client.end(), { milliseconds: CLOSING_MS, fallback: () => client.connection.stream.destroy() });
  }
}

/** The SQLSTATE of the server's error that an error of `CaptureDatabase` reports. */
export function stateOf(error: unknown): string | undefined {
  return codeOf((error as Error).cause);
}

function captureError({ host, pathname }: URL, cause: unknown): StagemergeError {
  const message = `Cannot capture changes at ${host}${pathname}: ${messageOf(cause) || codeOf(cause)}`;
  return new StagemergeError(isPostgresOutage(cause) ? "transient" : "config", message, { fix: FIX, cause });
}
