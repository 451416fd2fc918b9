import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { createConnection } from "mysql2/promise";
import { freePort } from "./free-port.js";
import { prerequisite } from "./prerequisite.js";

const MYSQLD = process.env.STAGEMERGE_TEST_MYSQLD || "mysqld";

export const hasMysql: boolean = prerequisite(
  "MySQL 8.4 or later (mysqld on PATH, or named by STAGEMERGE_TEST_MYSQLD)",
  /Ver (8\.4|9\.)/.test(String(spawnSync(MYSQLD, ["--version"]).stdout)),
);

const MARIADBD = existsSync("/usr/sbin/mariadbd") ? "/usr/sbin/mariadbd" : "mariadbd";

/** A function, so that only the suites that need MariaDB ask for it. */
export function hasMariadb(): boolean {
  const isThere = spawnSync(MARIADBD, ["--version"]).status === 0;
  return prerequisite("MariaDB (apt-get install mariadb-server-core mariadb-client-core)", isThere);
}

/** For a server that lives minutes: it starts sooner, and never waits for the disk. */
const SMALL_SERVER = [
  "--no-defaults",
  `--user=${userInfo().username}`,
  "--innodb-buffer-pool-size=64M",
  "--innodb-flush-log-at-trx-commit=0",
  "--innodb-flush-method=nosync",
  "--innodb-doublewrite=OFF",
  "--innodb-use-native-aio=OFF",
  "--sync-binlog=0",
];

export interface Mysql {
  /** The user `root` needs no password. */
  port: number;
  /** For `source.database`, without a database. */
  url: string;
  /** Runs one or more statements, on one connection. */
  query<Row>(sql: string): Promise<Row[]>;
  stop(): Promise<void>;
}

/** A server of its own on loopback, with a binary log but no GTIDs. Servers that replicate need different ids. */
export async function startMysql(serverId = 1): Promise<Mysql> {
  const folder = mkdtempSync(join(tmpdir(), "stagemerge-mysql-"));
  const options = [...SMALL_SERVER, "--innodb-redo-log-capacity=16M", `--datadir=${join(folder, "data")}`];
  await promisify(execFile)(MYSQLD, [...options, "--initialize-insecure"]);
  const settings = ["--mysqlx=OFF", `--server-id=${serverId}`, "--gtid-mode=OFF"];
  return serve("mysql", MYSQLD, [...options, ...settings], folder);
}

/** A server of its own on loopback, with a binary log of rows. It has no TLS, unless `more` options give it. */
export async function startMariadb(more: string[] = []): Promise<Mysql> {
  const folder = mkdtempSync(join(tmpdir(), "stagemerge-mariadb-"));
  const options = [...SMALL_SERVER, "--innodb-log-file-size=16M", `--datadir=${join(folder, "data")}`];
  const install = ["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"];
  await promisify(execFile)("mariadb-install-db", [...options, ...install]);
  const settings = ["--server-id=1", "--log-bin=binlog", "--binlog-format=ROW", "--character-set-server=utf8mb4"];
  return serve("mariadb", MARIADBD, [...options, ...settings, ...more], folder);
}

async function serve(scheme: string, program: string, options: string[], folder: string): Promise<Mysql> {
  const port = await freePort();
  const network = [`--port=${port}`, "--bind-address=127.0.0.1", `--socket=${join(folder, "socket")}`];
  const server = spawn(program, [...options, ...network, "--default-time-zone=+00:00"], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  const closed = once(server, "close");
  const kill = () => server.kill("SIGKILL");
  process.once("exit", kill);
  await new Promise<void>((resolve, reject) => {
    let log = "";
    server.stderr.on("data", (text) => {
      log = (log + text).slice(-4000);
      if (log.includes("ready for connections")) resolve();
    });
    closed.then(() => reject(new Error(`${program} did not start:\n${log}`)), reject);
  });

  const client = await createConnection({ host: "127.0.0.1", port, user: "root", multipleStatements: true });
  return {
    port,
    url: `${scheme}://root@127.0.0.1:${port}`,
    query: async <Row>(sql: string) => (await client.query(sql))[0] as Row[],
    async stop() {
      client.destroy();
      process.off("exit", kill);
      kill();
      await closed;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
