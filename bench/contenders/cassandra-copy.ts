import assert from "node:assert/strict";
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { Client, types } from "cassandra-driver";
import { parseCassandraUrl } from "../../src/settings/copies/cassandra-settings.js";
import { CQL_TYPES } from "../../src/targets/copies/cassandra/cql-types.js";
import type { CopyServer } from "../measures/copies.js";
import { columnsOf } from "../workload/columns.js";
import type { Workload } from "../workload/history.js";
import { secondsOf } from "./contender.js";

/** The peer's statements under way. It was slower with 64 and with 256. */
const LANES = 1024;
const WARM_UP_ROWS = 100_000;

/** Times are text, since the workload's have microseconds. */
const TYPES = { bigint: "bigint", string: "text", "decimal(12,2)": "decimal", timestamp: "text" };

/** The tests' node is slow by its small heap, its quick compiler and a sync for each write, which would hide our cost. */
const JVM = ["-Xmx2g", "-Xmn1g", "-XX:TieredStopAtLevel=4"];
const DEFAULT_COMMIT_LOG = {
  commitlog_sync: "periodic",
  commitlog_sync_period: "10000ms",
  commitlog_segment_size: "32MiB",
  commitlog_total_space: "2GiB",
};

/** The peer is a loop of prepared INSERTs, whose values are ready in memory as the protocol's bytes. */
export async function startCassandraForCopy(workload: Workload): Promise<CopyServer> {
  const columns = columnsOf(workload);
  const { startCassandra } = await import("../../test/support/cassandra.js");
  const server = await startCassandra(JVM, DEFAULT_COMMIT_LOG);
  const { username = "", password = "" } = parseCassandraUrl(server.url) ?? {};
  const client = new Client({
    contactPoints: [`127.0.0.1:${server.port}`],
    localDataCenter: "datacenter1",
    credentials: { username, password },
    socketOptions: { readTimeout: 60_000 },
    queryOptions: { prepare: true, consistency: types.consistencies.localQuorum },
  });
  const create = (table: string): Promise<unknown> =>
    server.query(
      `CREATE TABLE ${table} (${columns.map(({ name, type }) => `${name} ${TYPES[type]}`)}, PRIMARY KEY (id))`,
    );

  async function insertAll(keyspace: string, rows: (Buffer | null | undefined)[][]): Promise<number> {
    const cql = `INSERT INTO ${keyspace}.bare (${columns.map(({ name }) => name)}) VALUES (${columns.map(() => "?")})`;
    const waiting = rows.values();
    const lane = async (): Promise<void> => {
      for (const row of waiting) await client.execute(cql, row);
    };
    await create(`${keyspace}.bare`);
    const seconds = await secondsOf(() => Promise.all(Array.from({ length: LANES }, lane)));
    await server.query(`DROP TABLE ${keyspace}.bare`);
    return seconds;
  }
  const encoded = (cellOf: (name: string) => string | null | undefined): (Buffer | null | undefined)[] =>
    columns.map(({ name, type }) => {
      const cell = cellOf(name);
      return typeof cell === "string" ? CQL_TYPES[TYPES[type]]?.encode(cell) : null;
    });

  // Otherwise whoever goes first would pay for the compiling in the JVM.
  const warmUp = Array.from({ length: WARM_UP_ROWS }, (_, id) => encoded(() => String(id)));
  await insertAll(await server.createKeyspace(), warmUp);

  return {
    async copyTo(keyspace) {
      await create(`${await server.createKeyspace(keyspace)}.orders_0`);
      return { url: server.url };
    },
    peer: "a bare driver loop",
    async writeBare(keyspace, given, rows) {
      const places = new Map(given.map(({ name }, index) => [name, index]));
      const ready = [];
      for await (const row of rows) ready.push(encoded((name) => row[places.get(name) as number]));
      assert(ready.length > 0, "the peer should have had rows");
      return insertAll(keyspace, ready);
    },
    async exportCsv(keyspace, names, file) {
      const rows = await client.execute(`SELECT ${names} FROM ${keyspace}.orders_0`);
      async function* lines(): AsyncIterable<string> {
        for await (const row of rows) yield `${row.values().map((value) => value ?? "")}\n`;
      }
      await pipeline(lines, createWriteStream(file));
    },
    stop: () => client.shutdown().then(server.stop),
  };
}
