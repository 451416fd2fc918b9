import type { Cell } from "../../model/column.js";
import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";
import { sqlFile } from "../../model/sql-template.js";
import { timestampMicros } from "../../model/values/time.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import { parseDatabaseUrl } from "../../settings/database-url.js";
import type { Settings } from "../../settings/settings.js";
import { describeCaptured, parseCatalogTable } from "./captured-tables.js";
import { type DatabaseKind, describeTables, kindOf } from "./dictionary.js";
import type { Driver, Parameter, Session } from "./driver.js";
import type { TableDescription } from "./source-rows.js";

const URL_FIX = "Check `source.database`: the address, the password, and that the user may SELECT from the tables.";

/** A driver is loaded only when it is used. */
const DRIVERS: Record<DatabaseKind, () => Promise<Driver>> = {
  oracle: async () => (await import("./oracle.js")).oracle,
  postgresql: async () => (await import("./postgresql.js")).postgresql,
  mysql: async () => (await import("./mysql.js")).mysql,
};

/** The source database, which is only ever read. Each statement that runs beside another has a session of its own. */
export class SourceDatabase {
  private idle: Session[] = [];

  private constructor(
    readonly settings: DatabaseSettings,
    private readonly url: URL,
    readonly kind: DatabaseKind,
    readonly driver: Driver,
    private readonly snapshot?: string,
  ) {}

  /** Runs `work` with the database, and closes its sessions afterwards. */
  static async use<Result>(
    settings: DatabaseSettings,
    work: (database: SourceDatabase) => Promise<Result>,
  ): Promise<Result> {
    const url = parseDatabaseUrl(settings.url);
    const kind = kindOf(settings.url);
    const database = new SourceDatabase(settings, url, kind, await DRIVERS[kind]());
    return work(database).finally(() => database.closeIdle());
  }

  /** The same database with sessions of its own, which read in a snapshot that another session has exported. */
  asOf(snapshot: string): SourceDatabase {
    return new SourceDatabase(this.settings, this.url, this.kind, this.driver, snapshot);
  }

  async tables(): Promise<TableDescription[]> {
    const rows: Cell[][] = [];
    const { capture } = this.settings;
    const sql = sqlFile(capture ? "source/capture-tables" : `source/${this.kind}-dictionary`);
    for await (const page of this.rows("the dictionary", sql)) rows.push(...page);
    if (!capture) return describeTables(rows, this.kind);
    return rows.map(([json]) => describeCaptured(parseCatalogTable(json as string)));
  }

  /** The database's own clock, in microseconds since 1970. */
  async now(): Promise<number> {
    let time = "";
    for await (const [row] of this.rows("the clock", sqlFile(`source/${this.kind}-clock`))) time = String(row?.[0]);
    return Number(timestampMicros(time));
  }

  /** As the server words it. */
  async version(): Promise<string> {
    let version = "";
    for await (const [row] of this.rows("the version", sqlFile(`source/${this.kind}-version`)))
      version = String(row?.[0]);
    return version;
  }

  /** Whether this is a standby. MySQL shows a user with only SELECT rights no more than that it is read-only. */
  async isReplica(): Promise<boolean> {
    let role: Cell | undefined;
    for await (const [row] of this.rows("the role", sqlFile(`source/${this.kind}-replica`))) role = row?.[0];
    return role === "replica";
  }

  /** Runs a statement and yields its rows in pages. `what` names them in the error if the statement fails. */
  rows(what: string, sql: string, parameters: Parameter[] = []): AsyncIterable<Cell[][]> {
    return this.read(what, (session) => session.rows(sql, parameters));
  }

  /** Like `rows`, for a driver whose sessions can copy. */
  copy(what: string, sql: string): AsyncIterable<Buffer> {
    return this.read(what, (session) => session.copy?.(sql) as AsyncIterable<Buffer>);
  }

  private async *read<Page>(what: string, pagesOf: (session: Session) => AsyncIterable<Page>): AsyncIterable<Page> {
    let session: Session | undefined;
    try {
      this.idle = this.idle.filter(({ isClosed }) => !isClosed);
      session = this.idle.pop() ?? (await this.driver.connect(this.url, this.settings, this.snapshot));
      yield* pagesOf(session);
    } catch (cause) {
      // After an outage the idle sessions are lost too.
      await Promise.all([session?.close(), this.closeIdle()]);
      session = undefined;
      if (cause instanceof StagemergeError) throw cause;
      const message = `Cannot read ${what} at ${this.url.host}${this.url.pathname}: ${messageOf(cause) || codeOf(cause)}`;
      const fix = this.driver.fixFor?.(cause) ?? URL_FIX;
      throw new StagemergeError(this.driver.isOutage(cause) ? "transient" : "config", message, { fix, cause });
    } finally {
      if (session) this.idle.push(session);
    }
  }

  async closeIdle(): Promise<void> {
    await Promise.all(this.idle.splice(0).map((session) => session.close()));
  }
}

export function requireDatabase({ source }: Settings): DatabaseSettings {
  if (source.database) return source.database;
  throw new StagemergeError("config", "There is neither an export nor a source database to read", {
    fix: "Give CSV or Parquet files, or set `source.database.url`.",
  });
}
