import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startServer } from "../../scripts/spark/server.mjs";
import { freePort } from "./free-port.js";

/** A Spark server whose port and tables outlast a restart. */
export interface PrivateSpark {
  url: string;
  start(): Promise<void>;
  /** SIGKILL is a crash. */
  stop(signal?: "SIGTERM" | "SIGKILL"): Promise<void>;
  restart(signal?: "SIGTERM" | "SIGKILL"): Promise<void>;
  /** Stops it and removes its tables. */
  dispose(): Promise<void>;
}

/** Not UTC, so that a statement which depends on the cluster's zone gives a wrong answer. */
const CLUSTER_ZONE = "spark.sql.session.timeZone=America/Los_Angeles";

const FOR_TINY_DATA = readFileSync(new URL("spark.conf", import.meta.url), "utf8").match(/^spark\..*/gm) ?? [];

/** Starts a server of the caller's own. `conf` has Spark settings as `key=value`; `env` may name an S3 server. */
export async function startPrivateSpark(conf: string[] = [], env: Record<string, string> = {}): Promise<PrivateSpark> {
  const port = await freePort();
  const data = mkdtempSync(join(tmpdir(), "stagemerge-spark-"));
  let running: Awaited<ReturnType<typeof startServer>> | undefined;
  const spark: PrivateSpark = {
    url: `jdbc:hive2://127.0.0.1:${port}`,
    async start() {
      running = await startServer({ port, data, conf: [CLUSTER_ZONE, ...FOR_TINY_DATA, ...conf], env });
    },
    async stop(signal) {
      await running?.stop(signal);
    },
    async restart(signal) {
      await spark.stop(signal);
      await spark.start();
    },
    async dispose() {
      await spark.stop("SIGKILL");
      rmSync(data, { recursive: true, force: true });
    },
  };
  await spark.start();
  return spark;
}
