import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { type SettingsInput, Stagemerge } from "../../src/index.js";
import { type Cassandra, startCassandra } from "../support/cassandra.js";
import { rowsOf } from "../support/lab.js";
import type { ObjectStorageServer } from "../support/object-storage.js";
import { type Postgres, startPostgres } from "../support/postgres.js";
import { isFull } from "../support/size.js";
import { type LogLine, startBucket, until } from "../support/worker.js";
import { Crew, type Equipment, TIMEOUT_MS, tablesIn } from "./crew.js";
import { Dice } from "./dice.js";
import { differences, type TableReader } from "./differences.js";
import { startDatabaseRelay, startRelay } from "./relay.js";
import { Workload } from "./workload.js";

export interface Servers {
  source: Postgres;
  postgresql: Postgres;
  cassandra: Cassandra | undefined;
}

/** Two workers without Redis, which capture a PostgreSQL and keep copies in a second one and in Cassandra. */
export class CaptureArena extends Crew {
  readonly checkEvery = 8;
  readonly workload: Workload;
  /** The port of each server's relay. */
  private readonly ports = new Map<string, number>();

  private constructor(
    seed: string,
    readonly servers: Servers,
    private readonly bucket: ObjectStorageServer,
  ) {
    super();
    this.workload = new Workload(servers.source.url, new Dice(`${seed} changes`));
  }

  static async open(seed: string, { withCassandra }: { withCassandra: boolean }): Promise<CaptureArena> {
    const [source, postgresql, cassandra] = await Promise.all([
      startSource(),
      startCopy(),
      withCassandra ? startCassandraCopy() : undefined,
    ]);
    const arena = new CaptureArena(seed, { source, postgresql, cassandra }, await startBucket());
    await source.query(arena.workload.schema);
    for (const [name, server] of Object.entries(arena.servers))
      if (server) arena.ports.set(name, await startDatabaseRelay(name, server.port, (seat) => arena.watcherOf(seat)));
    await arena.startWorkers((name) => arena.equip(name));
    return arena;
  }

  /** A worker that is frozen in a write keeps that table's copy to itself, until its transaction or its lease is ended. */
  hasTakenOver(log: LogLine[]): boolean {
    const copied = new Set(log.flatMap(({ event, place }) => (event === "copied" ? place : [])));
    const tables = this.workload.tables.length;
    const hasAll = (event: string): boolean => tablesIn(log, event) === tables;
    return hasAll("staged") && hasAll("merged") && copied.size === tables * (this.servers.cassandra ? 2 : 1);
  }

  async expectEqualTables(): Promise<void> {
    await until(() => this.workload.settle());
    await until(async () => {
      await sleep(500);
      const statuses = await this.use((stagemerge) => stagemerge.status());
      expect(statuses.map(({ state }) => state)).toEqual(this.workload.tables.map(() => "merged"));
      expect(await this.differences()).toEqual([]);
    }, TIMEOUT_MS);
    this.expectNoCrash();
    const stops = this.events("copy-failed").filter(({ msg }) => msg.includes("is stopped"));
    expect([...stops, ...this.events("held")]).toEqual([]);
  }

  /** The databases are read by their own drivers. */
  differences(): Promise<string[]> {
    const { source, postgresql, cassandra } = this.servers;
    return this.use((stagemerge) => {
      const places: Record<string, TableReader> = {
        Delta: (table) => rowsOf(stagemerge, `bronze.public.${table}`),
        PostgreSQL: (table) => postgresql.query(`SELECT * FROM ${table}`),
        ...(cassandra && { Cassandra: (table) => cassandra.query(`SELECT * FROM shop.${table}`) }),
      };
      return differences(this.workload.tables, (table) => source.query(`SELECT * FROM ${table}`), places);
    });
  }

  protected produce(): Promise<void> {
    return this.workload.change();
  }

  private async use<Result>(work: (stagemerge: Stagemerge) => Promise<Result>): Promise<Result> {
    const stagemerge = await Stagemerge.open({ settings: this.settings("a", this.bucket.settings.endpoint) });
    return work(stagemerge).finally(() => stagemerge.close());
  }

  private async equip(seat: string): Promise<Equipment> {
    const { source, postgresql, cassandra } = this.servers;
    for (const server of [source, postgresql]) await server.query(`CREATE USER seat_${seat} SUPERUSER`);
    await cassandra?.query(`CREATE USER seat_${seat} WITH PASSWORD 'secret' SUPERUSER`);
    return { settings: this.settings(seat, await startRelay(this.bucket.settings.endpoint, this.watcherOf(seat))) };
  }

  private settings(seat: string, endpoint: string): SettingsInput {
    const at = (server: keyof Servers): string => `seat_${seat}:secret@127.0.0.1:${this.ports.get(server)}`;
    const target = "bronze.public.*";
    return {
      lake: join(this.folder, "lake"),
      stage: { url: this.bucket.url, rollInterval: isFull ? "1s" : "500ms" },
      oci: { ...this.bucket.settings, endpoint },
      source: {
        database: {
          url: `postgresql://${at("source")}/postgres`,
          capture: true,
          chunkRows: 200,
        },
      },
      // A repair would cover up a change that capture has lost. It is needed only where a truncate follows an added
      // column, as the catalog then no longer says what the rows had in that column.
      map: [
        { source: "public.basket", target },
        { source: "public.ledger", target, mode: "append" },
        { source: "public.*", target, verify: "off" },
      ],
      copies: [
        // The short form does not wait 30 seconds for the end of a frozen worker's transaction.
        { url: `postgresql://${at("postgresql")}/postgres`, ...(!isFull && { statementTimeout: "4s" }) },
        ...(this.servers.cassandra ? [{ url: `cassandra://${at("cassandra")}`, target: "shop.*" }] : []),
      ],
      monitor: { port: "off", freshness: "off" },
    };
  }
}

function stopAtEnd<Server extends { stop(): Promise<void> }>(server: Server): Server {
  onTestFinished(() => server.stop());
  return server;
}

async function configure(server: Postgres, ...settings: string[]): Promise<Postgres> {
  for (const setting of settings) await server.query(`ALTER SYSTEM SET ${setting}`);
  await server.query("SELECT pg_reload_conf()");
  return server;
}

/** A frozen worker keeps the slot until this timeout, which is a minute by default. */
async function startSource(): Promise<Postgres> {
  return configure(stopAtEnd(await startPostgres({ logical: true })), "wal_sender_timeout = '4s'");
}

/** It confirms commits that a crash can still take back, as a failover to an asynchronous standby does. */
async function startCopy(): Promise<Postgres> {
  return configure(stopAtEnd(await startPostgres()), "synchronous_commit = off", "wal_writer_delay = '10s'");
}

/** With Cassandra's default commit log, which loses the last writes before a crash. */
async function startCassandraCopy(): Promise<Cassandra> {
  const cassandra = stopAtEnd(
    await startCassandra(["-Dcassandra.test.flush_local_schema_changes=true"], {
      commitlog_sync: "periodic",
      commitlog_sync_period: "10s",
    }),
  );
  await cassandra.createKeyspace("shop");
  return cassandra;
}
