import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { writeProperties } from "./kafka.js";
import { classPath } from "./maven.js";
import { type JavaProcess, startJava } from "./maven-process.js";

const RELAY = fileURLToPath(new URL("debezium-relay.java", import.meta.url));

export interface DebeziumOptions {
  /** Holds the connector's offsets, so a start with the same folder resumes. */
  folder: string;
  postgresPort: number;
  broker: string;
  /** Events go to the topics `PREFIX.SCHEMA.TABLE`. */
  prefix: string;
}

/** Debezium's PostgreSQL connector, with its defaults: an initial snapshot, JSON with schemas, tombstones. Resolves once it streams. */
export async function startDebezium(options: DebeziumOptions, properties = {}): Promise<JavaProcess> {
  const { folder, postgresPort, broker, prefix } = options;
  const config = join(folder, "debezium.properties");
  writeProperties(config, {
    name: prefix,
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "topic.prefix": prefix,
    "database.hostname": "127.0.0.1",
    "database.port": postgresPort,
    "database.user": "postgres",
    "database.dbname": "postgres",
    "offset.storage.file.filename": join(folder, "debezium.offsets"),
    "offset.flush.interval.ms": 3000,
    ...properties,
  });
  return startJava(await classPath("debezium"), [RELAY, config, broker], "Processing messages");
}
