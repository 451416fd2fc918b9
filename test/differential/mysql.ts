import { join } from "node:path";
import { type Connection, createConnection, type ResultSetHeader } from "mysql2/promise";
import { type Mysql, startMysql } from "../support/mysql.js";
import type { Database, Row, Session } from "./database.js";
import { MYSQL_TYPES } from "./mysql-types.js";

const READ: Record<string, string> = {
  binary: "to_base64(?)",
  bits: "concat('#', bin(?))",
  geometry: "to_base64(ST_AsBinary(?))",
};

const KEY_TYPES = ["bigint unsigned", "decimal(12,2)", "varchar(20)", "binary(4)", "date", "datetime(6)"];

/** A running server goes through these one at a time. */
const GTID_MODES = ["OFF", "OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"];

export async function openMysql(): Promise<Database> {
  let [primary, replica] = await Promise.all([startMysql(1), startMysql(2)]);
  let clients = await connect(primary);
  let hasGtids = false;

  const session = (index: 0 | 1): Session => ({
    async run(sql) {
      const [result] = await clients[index].query<ResultSetHeader>(sql);
      return sql.startsWith("UPDATE") ? result.changedRows : result.affectedRows;
    },
    rows: async (select) => (await clients[index].query(select))[0] as Row[],
  });

  return {
    dialect: "mysql",
    types: MYSQL_TYPES,
    keyTypes: KEY_TYPES,
    sessions: [session(0), session(1)],
    url: (schema) => `mysql://root@127.0.0.1:${primary.port}/${schema}`,
    async reset({ gtids, replica: replicates }, random) {
      const modes = gtids === hasGtids ? [] : gtids ? GTID_MODES : GTID_MODES.toReversed();
      hasGtids = gtids;
      for (const server of [primary, replica]) {
        await server.query("STOP REPLICA; RESET REPLICA ALL; SET GLOBAL enforce_gtid_consistency = ON");
        for (const mode of modes) await server.query(`SET GLOBAL gtid_mode = ${mode}`);
        // Either server may be the one with the higher positions.
        await server.query(`RESET BINARY LOGS AND GTIDS TO ${random.integer(1, 3)}`);
      }
      if (!replicates) return;
      await replica.query(`CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ${primary.port},
        SOURCE_USER = 'root', SOURCE_AUTO_POSITION = ${Number(gtids)}; START REPLICA`);
    },
    async failOver() {
      const [end] = await primary.query<Row>("SHOW BINARY LOG STATUS");
      const [wait] = await replica.query<{ events: number | null }>(
        `SELECT SOURCE_POS_WAIT('${end?.File}', ${end?.Position}, 60) AS events`,
      );
      if ((wait?.events ?? -1) < 0) throw new Error("The MySQL replica did not catch up");
      await replica.query("STOP REPLICA");
      [primary, replica] = [replica, primary];
      for (const client of clients) client.destroy();
      clients = await connect(primary);
    },
    connectorProperties: (folder, round) => ({
      "connector.class": "io.debezium.connector.mysql.MySqlConnector",
      "database.port": primary.port,
      "database.user": "root",
      "database.password": "",
      "database.server.id": 99,
      "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
      "schema.history.internal.file.filename": join(folder, "history"),
      "bigint.unsigned.handling.mode": round.number % 3 === 0 ? "precise" : "long",
      "enable.time.adjuster": false,
    }),
    read: (column, type) => `CAST(${(type.read ?? READ[type.family] ?? "?").replaceAll("?", column)} AS CHAR)`,
    bulkLoad: ({ run }, table, columns, rows) =>
      run(`INSERT INTO ${table} (${columns}) VALUES ${rows.map((row) => `(${row})`)}`),
    async stop() {
      for (const client of clients) client.destroy();
      await Promise.all([primary.stop(), replica.stop()]);
    },
  };
}

function connect({ port }: Mysql): Promise<[Connection, Connection]> {
  const one = () => createConnection({ host: "127.0.0.1", port, user: "root", charset: "utf8mb4" });
  return Promise.all([one(), one()]);
}
