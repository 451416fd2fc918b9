import { sha256 } from "../../model/digest.js";
import type { SourceTable } from "../../model/table-name.js";
import { kindOf } from "../../sources/database/dictionary.js";
import { tlsOf } from "../../sources/database/mysql-url.js";
import {
  CONNECTOR_CLASSES,
  type ConnectorName,
  isUnsafe,
  JSON_CONVERTER,
  safeSettingsFor,
} from "../connector-config/debezium-settings.js";
import { PASSWORD_VARIABLE } from "./settings-text.js";

const PORTS = { postgresql: "5432", mysql: "3306", mariadb: "3306", oracle: "1521", sqlserver: "1433" };

const LONGEST_POSTGRESQL_NAME = 63;

/** MariaDB's connector has other names for the modes, and none that falls back from TLS. */
const MARIADB_SSL_MODES = {
  disabled: "disable",
  required: "trust",
  verify_ca: "verify-ca",
  verify_identity: "verify-full",
};

/** The topics to read. The prefix alone has the schema changes, and `PREFIX*` would also match the connector's history. */
export function topicsOf(connector: ConnectorName, url: URL | undefined): string[] {
  const prefix = topicPrefix(url);
  return [...(connector === "postgresql" ? [] : [prefix]), `${prefix}.*`];
}

/** The connector's name, with which its topics begin too. */
function topicPrefix(url: URL | undefined): string {
  return `stagemerge-${databaseIn(url).toLowerCase().replace(/\W/g, "-")}`;
}

function databaseIn(url: URL | undefined): string {
  return decodeURIComponent(url?.pathname.slice(1) ?? "") || "DATABASE";
}

/** A configuration for Kafka Connect, with the values under which Debezium damages no data. What is not known is in capitals. */
export function connectorFile(connector: ConnectorName, url: URL | undefined, tables: SourceTable[]): string {
  const database = databaseIn(url);
  const name = topicPrefix(url);
  // Two connectors of one server can share neither a slot nor a server id, and one would rewrite the other's publication.
  const slot = `debezium_${name.replaceAll("-", "_")}`.slice(0, LONGEST_POSTGRESQL_NAME);
  const serverId = 1_000_000 + Number.parseInt(sha256(name).slice(0, 6), 16);
  const history = {
    "schema.history.internal.kafka.bootstrap.servers": "KAFKA_HOST:9092",
    "schema.history.internal.kafka.topic": `${name}-history`,
  };
  const mysql = {
    "database.server.id": String(serverId),
    ...(url && kindOf(url.protocol) === "mysql" && mysqlEntries(connector, url)),
    ...history,
  };
  const own = {
    postgresql: {
      "database.dbname": database,
      "plugin.name": "pgoutput",
      "slot.name": slot,
      "publication.name": slot,
      "publication.autocreate.mode": "filtered",
    },
    mysql,
    mariadb: mysql,
    oracle: { "database.dbname": database, ...history },
    sqlserver: { "database.names": database, ...history },
  };
  const patterns = tables.map(({ schema, name }) => patternOf(`${schema}.${name}`));
  const safe = safeSettingsFor(connector, {}).filter((setting) => isUnsafe(setting, setting.byDefault));
  const config = {
    "connector.class": CONNECTOR_CLASSES[connector],
    "topic.prefix": name,
    "database.hostname": url?.hostname || "HOST",
    "database.port": url?.port || PORTS[connector],
    "database.user": decodeURIComponent(url?.username ?? "") || "USER",
    "database.password": `\${env:${PASSWORD_VARIABLE}}`,
    ...own[connector],
    ...(patterns.length > 0 && { "table.include.list": patterns.join() }),
    "key.converter": JSON_CONVERTER,
    ...Object.fromEntries(safe.map((setting) => [setting.name, setting.safe])),
  };
  return `${JSON.stringify({ name, config }, null, 2)}\n`;
}

/** The URL's database and its demand for TLS. */
function mysqlEntries(connector: ConnectorName, url: URL): Record<string, string> {
  const database = decodeURIComponent(url.pathname.slice(1));
  const { mode, caFile } = tlsOf(url);
  return {
    ...(database && { "database.include.list": patternOf(database) }),
    ...(mode !== "preferred" && { "database.ssl.mode": connector === "mariadb" ? MARIADB_SSL_MODES[mode] : mode }),
    ...(caFile && { "database.ssl.truststore": "TRUSTSTORE_FILE", "database.ssl.truststore.password": "PASSWORD" }),
  };
}

function patternOf(name: string): string {
  return name.replace(/[$()*+.?[\\\]^{|},]/g, "\\$&");
}
