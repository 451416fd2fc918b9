import type { SourceTable } from "../../model/table-name.js";
import {
  CONNECTOR_CLASSES,
  type ConnectorName,
  isUnsafe,
  JSON_CONVERTER,
  safeEntries,
  safeSettingsFor,
} from "../connector-config/debezium-settings.js";
import { PASSWORD_VARIABLE } from "./settings-text.js";

const PORTS = { postgresql: "5432", mysql: "3306", mariadb: "3306", oracle: "1521", sqlserver: "1433" };

/** A configuration for Kafka Connect, with the values under which Debezium damages no data. What is not known is in capitals. */
export function connectorFile(connector: ConnectorName, url: URL | undefined, tables: SourceTable[]): string {
  const database = decodeURIComponent(url?.pathname.slice(1) ?? "") || "DATABASE";
  const name = `stagemerge-${database.toLowerCase().replace(/\W/g, "-")}`;
  const history = {
    "schema.history.internal.kafka.bootstrap.servers": "KAFKA_HOST:9092",
    "schema.history.internal.kafka.topic": `${name}-history`,
  };
  const mysql = { "database.server.id": "5401", ...history };
  const own = {
    postgresql: { "database.dbname": database, "plugin.name": "pgoutput", "publication.autocreate.mode": "filtered" },
    mysql,
    mariadb: mysql,
    oracle: { "database.dbname": database, ...history },
    sqlserver: { "database.names": database, ...history },
  };
  const patterns = tables.map(({ schema, name }) => `${schema}.${name}`.replace(/[$()*+.?[\\\]^{|},]/g, "\\$&"));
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
    ...Object.fromEntries(safe.flatMap(safeEntries)),
  };
  return `${JSON.stringify({ name, config }, null, 2)}\n`;
}
