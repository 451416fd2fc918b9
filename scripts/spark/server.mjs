import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { connect } from "node:net";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { installSpark } from "./install.mjs";
import { s3Conf } from "./s3.mjs";

const HOST = "127.0.0.1";
const START_TIMEOUT_MS = 300_000;

export function hasJava() {
  const java = process.env.JAVA_HOME ? join(process.env.JAVA_HOME, "bin", "java") : "java";
  return spawnSync(java, ["-version"]).status === 0;
}

/**
 * Starts Spark's Thrift server on loopback, and answers once it listens.
 * @param {{ port: number, data: string, conf?: string[], env?: Record<string, string>, version?: string }} options
 *   `data` keeps the tables, the metastore and the log; `conf` has Spark settings as `key=value`; `env` is added to the
 *   environment; `version` is Spark's major version.
 */
export async function startServer({ port, data, conf = [], env = {}, version }) {
  if (!hasJava()) throw new Error("Spark needs Java 17. Install it, or set JAVA_HOME.");
  if (await listens(port)) throw new Error(`Port ${port} is in use. Stop what uses it, or give another --port.`);
  const log = resolve(data, "spark.log");
  const variables = { ...process.env, ...env };
  const submit = submitArguments(port, [...s3Conf(variables), ...conf]);
  const child = launch(await installSpark(version), data, log, submit, variables);
  const exited = once(child, "exit");
  const stop = async (signal = "SIGTERM") => {
    child.kill(signal);
    await exited;
  };

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await listens(port))) {
    const ended = await Promise.race([exited, sleep(200)]);
    if (ended || Date.now() > deadline) {
      await stop("SIGKILL");
      throw new Error(`Spark did not start. It needs Java 17 and a data folder of its own; see ${log}`);
    }
  }
  return { url: `jdbc:hive2://${HOST}:${port}`, log, exited, stop };
}

function submitArguments(port, conf) {
  return [
    ...["--class", "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2"],
    ...conf.flatMap((setting) => ["--conf", setting]),
    "spark-internal",
    // In HTTP mode the server would ignore the host, and listen on every interface.
    ...["--hiveconf", "hive.server2.transport.mode=binary"],
    ...["--hiveconf", `hive.server2.thrift.bind.host=${HOST}`],
    ...["--hiveconf", `hive.server2.thrift.port=${port}`],
  ];
}

/** spark-submit replaces itself with the JVM, so signals to the child reach Spark. */
function launch(home, data, log, submit, variables) {
  mkdirSync(data, { recursive: true });
  const output = openSync(log, "a");
  // These two would override the host and port above.
  const { HIVE_SERVER2_THRIFT_BIND_HOST: _host, HIVE_SERVER2_THRIFT_PORT: _port, ...inherited } = variables;
  const settings = fileURLToPath(new URL(".", import.meta.url));
  const env = { ...inherited, SPARK_HOME: home, SPARK_CONF_DIR: settings, SPARK_LOCAL_IP: HOST };
  const child = spawn(join(home, "bin", "spark-submit"), submit, { cwd: data, env, stdio: ["ignore", output, output] });
  closeSync(output);
  return child;
}

async function listens(port) {
  const socket = connect(port, HOST);
  try {
    await once(socket, "connect");
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
