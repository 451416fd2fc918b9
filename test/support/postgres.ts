import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { freePort } from "./free-port.js";
import { prerequisite } from "./prerequisite.js";

const DEBIAN = "/usr/lib/postgresql";
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
const bin = [
  // The folder of another version's programs.
  ...(process.env.STAGEMERGE_TEST_POSTGRES ? [process.env.STAGEMERGE_TEST_POSTGRES] : []),
  ...versions.map((version) => join(DEBIAN, version, "bin")),
  ...(process.env.PATH ?? "").split(delimiter),
].find((folder) => existsSync(join(folder, "initdb")));

export const hasPostgres: boolean = prerequisite("PostgreSQL (apt-get install postgresql)", bin !== undefined);

export interface Postgres {
  /** The superuser `postgres` needs no password. */
  url: string;
  port: number;
  /** Runs SQL in the database `postgres`, on one connection. */
  query<Row extends pg.QueryResultRow>(sql: string, values?: unknown[]): Promise<Row[]>;
  /** Ends the server as a crash would. */
  kill(): Promise<void>;
  /** Kills the server if it runs, and starts it on the same data and port. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

/** A server of its own on loopback. `logical` sets `wal_level=logical`; `standbyOf` makes it follow that server. */
export async function startPostgres(options: { logical?: boolean; standbyOf?: Postgres } = {}): Promise<Postgres> {
  const { logical, standbyOf } = options;
  const folder = mkdtempSync(join(tmpdir(), "stagemerge-postgres-"));
  const owner = { cwd: folder, ...unprivileged() };
  if (owner.uid !== undefined) chownSync(folder, owner.uid, owner.gid as number);
  const initdb = ["-D", folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  const backup = ["-D", folder, "-d", standbyOf?.url ?? "", "--write-recovery-conf", "-c", "fast", "--no-sync"];
  const [program, args] = standbyOf ? ["pg_basebackup", backup] : ["initdb", initdb];
  await promisify(execFile)(join(bin as string, program), args, owner);

  const port = await freePort();
  const settings = [`port=${port}`, "listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"];
  if (logical) settings.push("wal_level=logical");
  const url = `postgresql://postgres@127.0.0.1:${port}/postgres`;
  const launch = async () => {
    const server = spawn(join(bin as string, "postgres"), ["-D", folder, ...settings.flatMap((one) => ["-c", one])], {
      ...owner,
      stdio: ["ignore", "ignore", "pipe"],
    });
    // The backends share the pipe, so it closes only when the last of them has ended.
    const closed = once(server, "close");
    await new Promise<void>((resolve, reject) => {
      let log = "";
      server.stderr.on("data", (text) => {
        log = (log + text).slice(-4000);
        if (/ready to accept (read-only )?connections/.test(log)) resolve();
      });
      closed.then(() => reject(new Error(`PostgreSQL did not start:\n${log}`)), reject);
    });
    const client = new pg.Client(url);
    await client.connect();
    return { server, closed, client };
  };
  let running = await launch();
  const end = async (signal: NodeJS.Signals): Promise<void> => {
    await running.client.end();
    running.server.kill(signal);
    await running.closed;
  };

  return {
    url,
    port,
    query: async (sql, values) => (await running.client.query(sql, values)).rows,
    kill: () => end("SIGKILL"),
    async restart() {
      await end("SIGKILL");
      running = await launch();
    },
    async stop() {
      await end("SIGQUIT");
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** PostgreSQL refuses to run as root. */
function unprivileged(): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {};
  const idOf = (flag: string): number => Number(execFileSync("id", [flag, "nobody"]));
  return { uid: idOf("-u"), gid: idOf("-g") };
}
