// The settings of a Debezium connector that decide whether its records equal the source. `init` writes the safe values,
// and `doctor` checks them.
import type { Dialect } from "../../model/change.js";

export type Properties = Record<string, string | undefined>;

interface SafeSetting {
  name: string;
  /** The value that `init` writes. */
  safe: string;
  /** The connector's value where the setting is absent. */
  byDefault: string;
  /** What an unsafe value does. */
  harm: string;
  /** The databases whose connectors have the setting; by default, all. */
  dialects?: Dialect[];
  /** By default, any but the safe value is unsafe. */
  isUnsafe?(value: string): boolean;
  /** Whether an unsafe value harms only some tables or types, and in a way that shows. */
  isMinor?: boolean;
}

export const CONNECTOR_CLASSES = {
  postgresql: "io.debezium.connector.postgresql.PostgresConnector",
  mysql: "io.debezium.connector.mysql.MySqlConnector",
  mariadb: "io.debezium.connector.mariadb.MariaDbConnector",
  oracle: "io.debezium.connector.oracle.OracleConnector",
  sqlserver: "io.debezium.connector.sqlserver.SqlServerConnector",
};

export type ConnectorName = keyof typeof CONNECTOR_CLASSES;

export const JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter";

const ZERO_DATE_CONVERTER = "io.debezium.connector.binlog.converters.ZeroDateFallbackConverter";

const NULL_HARM = "a column's default is sent in place of NULL";

const SETTINGS: SafeSetting[] = [
  {
    name: "skipped.operations",
    safe: "none",
    byDefault: "t",
    harm: "those operations are not sent (t is truncate)",
    isUnsafe: (value) => value !== "none" && value !== "",
  },
  {
    name: "event.converting.failure.handling.mode",
    safe: "fail",
    byDefault: "warn",
    harm: "a value that the connector cannot convert is sent as NULL, as is a large array of PostgreSQL that did not change",
  },
  { name: "event.processing.failure.handling.mode", safe: "fail", byDefault: "fail", harm: "changes are skipped" },
  {
    name: "decimal.handling.mode",
    safe: "precise",
    byDefault: "precise",
    harm: "decimals lose digits",
    isUnsafe: (value) => value === "double",
  },
  {
    name: "time.precision.mode",
    safe: "adaptive_time_microseconds",
    byDefault: "adaptive",
    harm: "times are truncated to milliseconds, or timestamps before 1678 and after 2261 are lost",
    isUnsafe: (value) => value === "connect" || value === "nanoseconds",
  },
  {
    name: "unavailable.value.placeholder",
    safe: "__debezium_unavailable_value",
    byDefault: "__debezium_unavailable_value",
    harm: "that text is stored in place of large values that did not change",
  },
  {
    name: "provide.transaction.metadata",
    safe: "true",
    byDefault: "false",
    harm: "after a crash, equal rows of a table without a key cannot always be told from repeats",
    isMinor: true,
  },
  {
    name: "include.schema.changes",
    dialects: ["mysql", "oracle", "sqlserver"],
    safe: "true",
    byDefault: "true",
    harm: "renamed columns and the defaults of new ones go unnoticed",
  },
  {
    name: "schema.history.internal.skip.unparseable.ddl",
    dialects: ["mysql", "oracle"],
    safe: "false",
    byDefault: "false",
    harm: "after a skipped DDL, values may be sent under the wrong columns",
  },
  {
    name: "publish.via.partition.root",
    dialects: ["postgresql"],
    safe: "true",
    byDefault: "false",
    harm: "the changes of a partitioned table are sent under the names of its partitions",
  },
  {
    name: "interval.handling.mode",
    dialects: ["postgresql"],
    safe: "string",
    byDefault: "numeric",
    harm: "an interval's months become an approximate number of microseconds",
  },
  {
    name: "binary.handling.mode",
    dialects: ["postgresql"],
    safe: "bytes",
    byDefault: "bytes",
    harm: "a large bytea that an update leaves unchanged is sent as NULL",
    isUnsafe: (value) => value.startsWith("base64"),
  },
  {
    name: "include.unknown.datatypes",
    dialects: ["postgresql"],
    safe: "true",
    byDefault: "false",
    harm: "columns of types that the connector does not know are left out",
    isMinor: true,
  },
  {
    name: "enable.time.adjuster",
    dialects: ["mysql"],
    safe: "false",
    byDefault: "true",
    harm: "years below 100 are moved to the years 1970 to 2069",
  },
  {
    name: "bigint.unsigned.handling.mode",
    dialects: ["mysql"],
    safe: "precise",
    byDefault: "long",
    harm: "values from 2^63 up are stored as negative numbers, unless the schema changes are read too",
    isMinor: true,
  },
  {
    name: "inconsistent.schema.handling.mode",
    dialects: ["mysql"],
    safe: "fail",
    byDefault: "fail",
    harm: "the changes of a table whose schema the connector lacks are skipped",
  },
  {
    name: "lob.enabled",
    dialects: ["oracle"],
    safe: "true",
    byDefault: "false",
    harm: "a LOB that has changed looks unchanged",
  },
  {
    name: "log.mining.transaction.retention.ms",
    dialects: ["oracle"],
    safe: "0",
    byDefault: "0",
    harm: "a transaction that takes longer is dropped",
  },
];

export function isUnsafe(setting: SafeSetting, value: string): boolean {
  return setting.isUnsafe?.(value) ?? value !== setting.safe;
}

/** The settings that apply to a connector, given its converter and its transforms. */
export function safeSettingsFor(connector: ConnectorName, properties: Properties): SafeSetting[] {
  const dialect = connector === "mariadb" ? "mysql" : connector;
  const own = SETTINGS.filter(({ dialects }) => dialects?.includes(dialect) ?? true);
  const unwrapping = Object.keys(properties)
    .filter((name) => /^transforms\..+\.type$/.test(name) && properties[name]?.endsWith("ExtractNewRecordState"))
    .map((name) => name.replace(/type$/, "replace.null.with.default"));
  return [
    ...converterSettings(properties["value.converter"]),
    ...unwrapping.map((name) => ({ name, safe: "false", byDefault: "true", harm: NULL_HARM })),
    ...own,
    ...(dialect === "mysql" ? zeroDateSettings(properties) : []),
  ];
}

/** The converter takes real dates for zero dates. The user gives it a name, with which its settings begin. */
function zeroDateSettings(properties: Properties): SafeSetting[] {
  const names = properties.converters?.split(",").map((name) => name.trim()) ?? [];
  const others = names.filter((name) => properties[`${name}.type`] !== ZERO_DATE_CONVERTER);
  return [
    {
      name: "converters",
      safe: others.join(),
      byDefault: "",
      harm: "ZeroDateFallbackConverter sends a real 1970-01-01 as NULL too, and in a snapshot it shifts each DATETIME",
      isUnsafe: () => others.length < names.length,
    },
  ];
}

function converterSettings(converter: string | undefined): SafeSetting[] {
  if (converter?.startsWith("io.confluent."))
    return [
      { name: "value.converter.ignore.default.for.nullables", safe: "true", byDefault: "false", harm: NULL_HARM },
    ];
  return [
    {
      name: "value.converter",
      safe: JSON_CONVERTER,
      byDefault: "that of the worker",
      harm: `the connector's own converter settings are ignored, so it may be that ${NULL_HARM}`,
      isUnsafe: () => converter === undefined,
    },
    { name: "value.converter.replace.null.with.default", safe: "false", byDefault: "true", harm: NULL_HARM },
    {
      name: "value.converter.schemas.enable",
      safe: "true",
      byDefault: "true",
      harm: "dates and decimals get their types only from DDL, `source.database` or `types`",
      isMinor: true,
    },
  ];
}
