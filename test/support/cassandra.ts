import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Client, policies, type types } from "cassandra-driver";
import { freePort } from "./free-port.js";
import { selfSignedCertificate } from "./gateway-certificate.js";
import { classPath } from "./maven.js";
import { startJava } from "./maven-process.js";

export { hasMaven as hasCassandra } from "./maven.js";

const HOST = "127.0.0.1";
const LOGIN = { username: "cassandra", password: "cassandra" };

/** The parts of the JDK that Cassandra reaches into. */
const OPENED = [
  ...["java.io", "java.lang", "java.lang.reflect", "java.math", "java.net", "java.nio", "java.util"],
  ...["java.util.concurrent", "java.util.concurrent.atomic", "jdk.internal.misc", "jdk.internal.ref", "sun.nio.ch"],
].map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`);

/** Skips the waits that are for other nodes. Without a JMX port among these, Cassandra opens none. */
const QUICK_START = [
  "ring_delay_ms=0",
  "skip_wait_for_gossip_to_settle=0",
  "superuser_setup_delay_ms=0",
  "auth_bcrypt_gensalt_log2_rounds=4",
  "test.flush_local_schema_changes=false",
  "disable_mbean_registration=true",
].map((property) => `-Dcassandra.${property}`);

const LOG_TO_CONSOLE = `<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%level %msg%n</pattern></encoder></appender>
  <logger name="org.apache.cassandra.service.CassandraDaemon" level="INFO"/>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>`;

export type Cassandra = Awaited<ReturnType<typeof startCassandra>>;

/**
 * One node on loopback, in the data centre `datacenter1`. It wants the login that `url` has, and speaks TLS or plain
 * text on one port. `jvm` adds options for Java, and `settings` overrides those of cassandra.yaml.
 */
export async function startCassandra(jvm: string[] = [], settings: object = {}) {
  const jars = await classPath("cassandra");
  const folder = mkdtempSync(join(tmpdir(), "stagemerge-cassandra-"));
  const port = await freePort();
  const { key, cert } = selfSignedCertificate();
  const write = (name: string, text: string): string => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const config = write(
    "cassandra.yaml",
    JSON.stringify({ ...configOf(port, await freePort(), write("node.pem", key + cert)), ...settings }),
  );
  mkdirSync(join(folder, "triggers"));
  const jamm = readdirSync(dirname(jars)).find((name) => name.startsWith("jamm-")) as string;
  const options = [
    ...OPENED,
    ...QUICK_START,
    `-javaagent:${join(dirname(jars), jamm)}`,
    `-Dcassandra.config=file://${config}`,
    `-Dcassandra.storagedir=${folder}`,
    `-Dcassandra.triggers_dir=${join(folder, "triggers")}`,
    `-Dlogback.configurationFile=${write("logback.xml", LOG_TO_CONSOLE)}`,
    "-Dcassandra-foreground=yes",
    ...jvm,
  ];

  const launch = async () => {
    const server = await startJava(
      jars,
      [...options, "org.apache.cassandra.service.CassandraDaemon"],
      "Startup complete",
    );
    const client = await logIn(port).catch(async (error: unknown) => {
      await server.stop();
      throw error;
    });
    return { server, client };
  };
  let running = await launch();
  const query = async (cql: string, values: unknown[] = []): Promise<types.Row[]> =>
    (await running.client.execute(cql, values, { prepare: values.length > 0, fetchSize: 1_000_000 })).rows;
  const kill = async (): Promise<void> => {
    await running.client.shutdown();
    await running.server.stop();
  };

  return {
    port,
    url: `cassandra://${LOGIN.username}:${LOGIN.password}@${HOST}:${port}`,
    /** The file with the certificate that the node's is signed by. */
    ca: write("ca.pem", cert),
    query,
    async createKeyspace(name = `k${randomBytes(4).toString("hex")}`): Promise<string> {
      await query(`CREATE KEYSPACE ${name} WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`);
      return name;
    },
    /** Ends the node as a crash would. */
    kill,
    /** Kills the node if it runs, and starts it on the same data and port. */
    async restart(): Promise<void> {
      await kill();
      running = await launch();
    },
    async stop(): Promise<void> {
      await kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

function configOf(port: number, storagePort: number, keystore: string): object {
  const seeds = `${HOST}:${storagePort}`;
  return {
    cluster_name: "test",
    partitioner: "org.apache.cassandra.dht.Murmur3Partitioner",
    endpoint_snitch: "SimpleSnitch",
    num_tokens: 1,
    listen_address: HOST,
    rpc_address: HOST,
    storage_port: storagePort,
    native_transport_port: port,
    seed_provider: [{ class_name: "org.apache.cassandra.locator.SimpleSeedProvider", parameters: [{ seeds }] }],
    authenticator: "PasswordAuthenticator",
    authorizer: "CassandraAuthorizer",
    client_encryption_options: {
      enabled: true,
      optional: true,
      keystore,
      ssl_context_factory: { class_name: "org.apache.cassandra.security.PEMBasedSslContextFactory" },
    },
    crypto_provider: { class_name: "org.apache.cassandra.security.JREProvider" },
    // With the default, a lone node that is killed loses writes that it has confirmed. In a cluster, replicas have them.
    commitlog_sync: "batch",
    commitlog_segment_size: "8MiB",
    commitlog_total_space: "256MiB",
    auto_snapshot: false,
    // A busy machine must not look like an outage.
    request_timeout: "60s",
    read_request_timeout: "60s",
    range_request_timeout: "60s",
    write_request_timeout: "60s",
  };
}

/** A new node makes its first user a moment after it has opened its port. */
async function logIn(port: number): Promise<Client> {
  for (let attempt = 1; ; attempt++) {
    const client = new Client({
      contactPoints: [`${HOST}:${port}`],
      localDataCenter: "datacenter1",
      credentials: LOGIN,
      isMetadataSyncEnabled: false,
      socketOptions: { connectTimeout: 60_000, readTimeout: 60_000 },
      policies: { retry: new policies.retry.FallthroughRetryPolicy() },
    });
    try {
      await client.connect();
      return client;
    } catch (error) {
      await client.shutdown();
      if (attempt === 300) throw error;
      await setTimeout(200);
    }
  }
}
