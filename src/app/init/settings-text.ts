import { MODES } from "../../model/modes.js";
import type { SourceTable } from "../../model/table-name.js";
import type { MapRule } from "../../settings/settings.js";
import type { SeenColumn, SeenTable } from "./sample.js";

export const PASSWORD_VARIABLE = "DATABASE_PASSWORD";

interface Proposal {
  replicat?: string;
  /** `url` holds no password. */
  database?: { url: string; hasPassword: boolean; captures: boolean };
  /** Set if a Debezium connector is to send the changes. */
  topics?: string[];
  /** `rule` is what the parameter file says of the table already. */
  tables: (SeenTable & { rule: MapRule })[];
}

const HEAD = `# Settings for stagemerge. Remove the # from a line to use it.

# Tables go to CATALOG.SCHEMA.TABLE: by default with the embedded engine, into the folder lake.
# catalog: bronze
# engine: { url: "jdbc:hive2://127.0.0.1:10000" }

# The zone of the source's times that state none.
# timeZone: UTC

# Where changes wait for their merge: a folder, oci://bucket@namespace/prefix or s3://bucket/prefix.`;

const STAGE = ['# stage: { url: "oci://bucket@namespace/prefix" }'];

const LIVE_STAGE = [
  "stage:",
  '  # url: "oci://bucket@namespace/prefix"',
  "  # How long changes are collected for one merge. A longer time makes fewer and cheaper merges.",
  "  rollInterval: 5s",
];

const KEEP_DROPPED = [
  "# A table that the source drops keeps its rows, and shows as ended. Without this rule it is held.",
  "ddl: [{ operation: drop, objectType: table, action: report }]",
];

const CAPTURE = [
  "    # Follows the database's changes through a replication slot, which `stagemerge drop-slot` removes.",
  "    capture: true",
];

/** The text of a new settings file. Only what the source has stated becomes a setting; a guess is a comment. */
export function settingsText({ replicat, database, topics, tables }: Proposal): string {
  const sections = [[HEAD, ...(database?.captures ? LIVE_STAGE : STAGE)]];
  if (replicat !== undefined)
    sections.push(["# Which tables are taken, their targets, and the rules for DDL.", `replicat: ${scalar(replicat)}`]);
  if (database) {
    sections.push([
      "# Read by snapshot, by verify, and by run for a table that has never been loaded.",
      "source:",
      "  database:",
      `    url: ${scalar(database.url)}`,
      `    ${database.hasPassword ? "" : "# "}password: "\${${PASSWORD_VARIABLE}}"`,
      ...(database.captures ? CAPTURE : []),
      ...(topics ? kafkaLines(topics) : []),
    ]);
  } else if (topics) sections.push(["# source:", ...kafkaLines(topics)]);
  if (database?.captures) sections.push(KEEP_DROPPED);
  if (tables.length > 0) {
    const others = ["  # All other tables. Without this entry they are skipped.", '  - source: "*.*"'];
    // Capture follows keys and types as they change, which declared ones would prevent.
    const entries = tables.flatMap(database?.captures ? ({ table }) => [sourceLine(table)] : entryOf);
    const map = ["# The first entry that matches a table counts.", "map:", ...entries];
    sections.push(replicat === undefined ? [...map, ...others] : map);
  }
  return `${sections.map((lines) => lines.join("\n")).join("\n\n")}\n`;
}

function kafkaLines(topics: string[]): string[] {
  return [
    "  # The topics of the connector in debezium.json.",
    `  # kafka: { brokers: "KAFKA_HOST:9092", topics: [${topics.map(scalar).join(", ")}] }`,
  ];
}

function entryOf(described: Proposal["tables"][number]): string[] {
  const types = described.columns.map(typeLine);
  const lines = [
    ...(described.rule.keys || !MODES[described.rule.mode].keyed ? [] : keyLines(described)),
    ...(types.length > 0 ? ["types:", ...types.map((line) => `  ${line}`)] : []),
  ];
  return [sourceLine(described.table), ...lines.map((line) => `    ${line}`)];
}

function sourceLine(table: SourceTable): string {
  return `  - source: ${scalar(patternOf(table))}`;
}

/** A pattern has no escapes, so `?` stands for a character that would mean something in it. */
function patternOf({ container, schema, name }: SourceTable): string {
  const parts = container === undefined ? [schema, name] : [container, schema, name];
  return parts.map((part) => part.replace(/[.*]|\$(?=\{)/g, "?")).join(".");
}

function keyLines({ primaryKey, columns }: SeenTable): string[] {
  // A value in the settings cannot hold ${…} as text.
  if (primaryKey.some((name) => name.includes("${"))) return ["# The key comes from the source."];
  // GoldenGate names all columns of a table that has no key, and a declared key is taken to be unique.
  if (primaryKey.length > 0 && columns.every(({ name }) => primaryKey.includes(name)))
    return ["# Its key is said to be all its columns. If it has none, and so may have identical rows:", "# keys: none"];
  if (primaryKey.length > 0) return [`keys: [${primaryKey.map(scalar).join(", ")}]`];
  return [
    "# No key is known. Name it, or choose `none` if the table has no key and the source logs all its columns.",
    `# keys: [${scalar(columns[0]?.name ?? "ID")}]`,
    "# keys: none",
  ];
}

function typeLine({ name, type, sqlType, seen }: SeenColumn): string {
  const line = (spelled: string): string => `${scalar(name)}: ${scalar(spelled)}`;
  if (type === "number") return `# ${line("decimal(38,10)")}  # has no stated scale; left alone, it widens as needed`;
  if (type === "timestamp" && /\([7-9]\)/.test(sqlType ?? ""))
    return `${line(type)}  # digits below a microsecond hold the table: choose timestamp(truncate) or string`;
  if (type) return line(type);
  if (sqlType === "json")
    return `${line("string")}  # Debezium spells MySQL's JSON in two ways, which hold the same values`;
  if (sqlType)
    return `# ${line("string")}  # Delta has no ${scalar(sqlType)}; left alone, it is as the stream sends it`;
  if (!seen) return `# ${line("string")}  # only NULL in the sample`;
  if (seen.onlyTimes) return `# ${line("timestamp")}  # looks like a time; left alone, it is text`;
  if (seen.type === "string" || seen.type === "boolean") return line(seen.type);
  return `# ${line(seen.type)}  # fits the sample; left alone, it widens as needed`;
}

/** A YAML scalar that is always on one line, so that it can stand in a comment too. */
function scalar(text: string): string {
  const isPlain = /^[A-Za-z_][\w.]*$/.test(text) && !/^(null|true|false|y|n|yes|no|on|off)$/i.test(text);
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return isPlain ? text : JSON.stringify(text).replace(/[\x7f-\x9f\u2028\u2029\ufeff]/g, escaped);
}
