import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import pg from "pg";
import type { Postgres } from "../support/postgres.js";
import { until } from "../support/worker.js";

export const TABLES = ["pgbench_accounts", "pgbench_tellers", "pgbench_branches", "pgbench_history", "documents"];

const CLIENTS = 4;

/** pgbench's bank, and a table of documents whose bodies are stored out of line. */
export class Bank {
  private straddledAt = "";
  private scripts = ["transfer.sql@5", "accounts.sql@1", "documents.sql@2"];

  constructor(
    private readonly postgres: Postgres,
    private readonly accounts: number,
  ) {}

  async create(): Promise<void> {
    await this.pgbench("--initialize");
    await this.postgres.query(`
      DELETE FROM pgbench_accounts WHERE aid > ${this.accounts};
      ALTER TABLE pgbench_branches ADD COLUMN version int NOT NULL DEFAULT 0;
      INSERT INTO pgbench_tellers VALUES (11, 1, 0);
      CREATE TABLE documents (id bigserial PRIMARY KEY, edits int NOT NULL DEFAULT 0, body text NOT NULL);
      ALTER TABLE documents ALTER COLUMN body SET STORAGE EXTERNAL;
      INSERT INTO documents (body) SELECT repeat(md5(n::text), 100) FROM generate_series(1, 100) n;
      CREATE PUBLICATION dbz_publication FOR ALL TABLES`);
  }

  async work(transactions: number): Promise<void> {
    const files = this.scripts.map(
      (script) => `--file=${fileURLToPath(new URL("pgbench/", import.meta.url))}${script}`,
    );
    const options = [`--client=${CLIENTS}`, `--transactions=${transactions / CLIENTS}`, "--no-vacuum"];
    await this.pgbench(...options, `--define=accounts=${this.accounts}`, ...files);
  }

  async addColumn(): Promise<void> {
    await this.postgres.query("ALTER TABLE documents ADD COLUMN rating numeric(6, 2)");
    this.scripts = [...this.scripts, "rating.sql@1"];
  }

  /**
   * Makes the first streamed transaction one that wrote before the snapshot's LSN. A new slot waits for two generations
   * of running transactions, and what begins during the second wait may commit after the slot's starting point.
   */
  async straddleSnapshot(startConnector: () => void): Promise<void> {
    const first = await this.begin("SELECT 1");
    startConnector();
    await first.isAwaited();
    const second = await this.begin("SELECT 1");
    await first.commit();
    await second.isAwaited();
    // No script touches this teller, so no later change can put it right.
    const straddler = await this.begin("UPDATE pgbench_tellers SET filler = 'straddled' WHERE tid = 11");
    await second.commit();
    await this.exists("SELECT FROM pg_replication_slots WHERE confirmed_flush_lsn IS NOT NULL");
    await straddler.commit();
    this.straddledAt = (await this.postgres.query("SELECT pg_current_wal_lsn() AS lsn"))[0]?.lsn;
  }

  /** Waits until the connector has stored an offset from after its snapshot: else a restart would take another. */
  snapshotConfirmed(): Promise<void> {
    return this.exists(`SELECT FROM pg_replication_slots WHERE confirmed_flush_lsn > '${this.straddledAt}'`);
  }

  private async begin(statement: string) {
    const client = new pg.Client(this.postgres.url);
    await client.connect();
    await client.query(`BEGIN; ${statement}`);
    const [{ xid }] = (await client.query("SELECT txid_current()::text AS xid")).rows;
    return {
      isAwaited: () => this.exists(`SELECT FROM pg_locks WHERE NOT granted AND transactionid = '${xid}'`),
      commit: () => client.query("COMMIT").then(() => client.end()),
    };
  }

  private exists(sql: string): Promise<void> {
    return until(async () => (await this.postgres.query(sql)).length > 0, 300_000);
  }

  private async pgbench(...args: string[]): Promise<void> {
    await promisify(execFile)("pgbench", [...args, this.postgres.url]);
  }
}
