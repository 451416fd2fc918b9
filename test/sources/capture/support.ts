import pg from "pg";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import type { SettingsInput } from "../../../src/settings/settings.js";
import { type Postgres, startPostgres } from "../../support/postgres.js";
import { until, WorkerLab } from "../../support/worker.js";

/** A database of its own on the file's server, and a lab that captures it. */
export class CaptureLab extends WorkerLab {
  constructor(
    readonly url: string,
    private readonly client: pg.Client,
    settings: SettingsInput = {},
  ) {
    super({ ...settings, source: { database: { url, capture: true, ...settings.source?.database } } });
  }

  /** Each argument is a transaction of its own. Returns the rows of the last. */
  async sql(...statements: string[]): Promise<Record<string, unknown>[]> {
    let rows: Record<string, unknown>[] = [];
    for (const statement of statements) ({ rows } = await this.client.query(statement));
    return rows;
  }

  /** A second session, which ends with the test. */
  async connect(): Promise<pg.Client> {
    const client = new pg.Client(this.url);
    await client.connect();
    onTestFinished(() => client.end());
    return client;
  }

  /** The messages of the run's errors. */
  async tryCatchUp(): Promise<string[]> {
    return (await this.start({ untilCaughtUp: true }).result).errors.map(({ message }) => message);
  }

  async catchUp(): Promise<void> {
    expect(await this.tryCatchUp()).toEqual([]);
  }

  /** The state of each table, by its last name. */
  async states(): Promise<Record<string, string>> {
    const tables = await this.use((stagemerge) => stagemerge.status());
    return Object.fromEntries(tables.map(({ table, state }) => [table.split(".")[2], state]));
  }

  /** Has the source judge a table of `public`: by PostgreSQL's own text for the given columns, and not by a read of ours. */
  async expectEqual(table: string, columns = "*"): Promise<void> {
    const query = { text: `SELECT ${columns} FROM ${table}`, types: { getTypeParser: () => String } };
    const { rows, fields } = await this.client.query(query);
    const texts = (all: Record<string, unknown>[]) =>
      all.map((row) => JSON.stringify(fields.map(({ name }) => row[name]))).sort();
    expect(texts(await this.rows(`bronze.public.${table}`)), table).toEqual(texts(rows));
  }

  untilEqual(table: string, columns?: string): Promise<void> {
    return until(() => this.expectEqual(table, columns), 60_000);
  }

  /** The stage's slot, as the server lists it. */
  async slot(): Promise<{ slot_name: string; active: boolean; confirmed: string } | undefined> {
    const sql = "SELECT slot_name, active, confirmed_flush_lsn - '0/0' AS confirmed FROM pg_replication_slots";
    return (await this.client.query(`${sql} WHERE database = current_database()`)).rows[0];
  }

  get notices(): string[] {
    return this.events.flatMap((event) => (event.type === "notice" ? event.message : []));
  }

  /** The tables have been right without the help of a comparison. */
  async expectNoRepairs(): Promise<void> {
    const reports = await this.use((stagemerge) => stagemerge.ddlReports());
    expect(reports.map(({ statement }) => statement).filter((text) => text.includes(" -- "))).toEqual([]);
    expect(this.notices.filter((notice) => /comparing|repaired: [1-9]/.test(notice))).toEqual([]);
  }
}

/** Starts one server for a file's tests. Returns what makes a lab, after it has run `schema` in a new database. */
export function captureLabs(): (schema: string, settings?: SettingsInput, options?: string) => Promise<CaptureLab> {
  let server: Postgres;
  let databases = 0;
  beforeAll(async () => {
    server = await startPostgres({ logical: true });
  }, 120_000);
  afterAll(() => server?.stop());
  return async (schema, settings, options = "") => {
    const name = `shop${++databases}`;
    await server.query(`CREATE DATABASE ${name} ${options}`);
    const url = server.url.replace(/postgres$/, name);
    const client = new pg.Client(url);
    await client.connect();
    onTestFinished(async () => {
      await client.end();
      await server.query(`DROP DATABASE ${name} WITH (FORCE)`);
    });
    await client.query(schema);
    return new CaptureLab(url, client, settings);
  };
}
