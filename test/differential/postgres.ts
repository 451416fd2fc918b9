import pg from "pg";
import { type Postgres, startPostgres } from "../support/postgres.js";
import type { Database, Session, SqlDatabase } from "./database.js";
import { OWN_TYPES, POSTGRES_TYPES } from "./postgres-types.js";

const READ: Record<string, string> = { binary: "encode(?, 'base64')", bits: "'#' || ?::text" };

const KEY_TYPES = ["bigint", "numeric(12,2)", "varchar(20)", "char(5)", "uuid", "date", "timestamp", "timestamptz"];

export const POSTGRES: Omit<SqlDatabase, "sessions"> = {
  dialect: "postgresql",
  types: POSTGRES_TYPES,
  keyTypes: KEY_TYPES,
  read: (column, type) => (type.read ?? READ[type.family] ?? "?::text").replaceAll("?", column),
  async bulkLoad({ run, rows: select }, table, columns, rows) {
    const [{ file } = {}] = await select("SELECT current_setting('data_directory') || '/rows.copy' AS file");
    await run(`COPY (VALUES ${rows.map((row) => `(${row})`)}) TO '${file}'`);
    return run(`COPY ${table} (${columns}) FROM '${file}'`);
  },
};

export async function openPostgres(): Promise<Database> {
  let server = await startPostgres({ logical: true });
  await server.query(OWN_TYPES);
  let clients = await connect(server);
  let rounds = 0;

  const session = (index: 0 | 1): Session => ({
    run: async (sql) => (await clients[index].query(sql)).rowCount ?? 0,
    rows: async (select) => (await clients[index].query(select)).rows,
  });
  const stop = async (): Promise<void> => {
    await Promise.all(clients.map((client) => client.end()));
    await server.stop();
  };

  return {
    ...POSTGRES,
    sessions: [session(0), session(1)],
    url: () => server.url,
    async reset() {
      rounds++;
      await server.query("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active");
    },
    async failOver() {
      const standby = await startPostgres({ logical: true, standbyOf: server });
      await stop();
      server = standby;
      await server.query("SELECT pg_promote()");
      clients = await connect(server);
    },
    connectorProperties: () => ({
      "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
      "plugin.name": "pgoutput",
      "slot.name": `round_${rounds}`,
      "database.port": server.port,
      "database.user": "postgres",
      "database.dbname": "postgres",
      "interval.handling.mode": "string",
      "include.unknown.datatypes": true,
      "publish.via.partition.root": true,
    }),
    stop,
  };
}

export async function connect({ url }: Pick<Postgres, "url">): Promise<[pg.Client, pg.Client]> {
  const one = async (): Promise<pg.Client> => {
    const client = new pg.Client({ connectionString: url, options: "-c TimeZone=UTC" });
    await client.connect();
    return client;
  };
  return Promise.all([one(), one()]);
}
