import type { Manifest, TableHead } from "../../model/manifest.js";
import type { SourceTable } from "../../model/table-name.js";

/** Debezium's topics of heartbeats and of transactions' ends. */
const WITHOUT_ROWS = /^__debezium-heartbeat\.|^[^.]+\.transaction$/;

export function matchesTopic(pattern: string, name: string): boolean {
  return new RegExp(`^${pattern.replaceAll(".", "\\.").replace(/\*+/g, ".*")}$`).test(name);
}

/**
 * The topic that would have a table's changes, if the patterns are known to leave it out. They are where every topic
 * that they name or have matched is called PREFIX.SCHEMA.TABLE after a staged table, and none would match this one's.
 */
export function unreadTopic(patterns: string[], { sources, heads }: Manifest, head: TableHead): string | undefined {
  const isRead = (topic: string): boolean =>
    patterns.some((pattern) => matchesTopic(pattern.toLowerCase(), topic.toLowerCase()));
  const checkpoint = sources.kafka?.checkpoint as { topics?: { name: string }[] } | undefined;
  const seen = checkpoint?.topics?.map(({ name }) => name) ?? [];
  const suffix = suffixOf(head.source);
  // Changes that have come by a topic of another name show that the names say nothing.
  if (head.shards || (head.epochs.length > 0 && !seen.some((topic) => endsWith(topic, suffix)))) return undefined;
  const topics = [...seen.filter(isRead), ...patterns.filter((pattern) => !pattern.includes("*"))];
  if (topics.some((topic) => endsWith(topic, suffix))) return undefined;

  const suffixes = new Set(Object.values(heads).map(({ source }) => suffixOf(source).toLowerCase()));
  const prefixes = new Set<string>();
  for (const topic of topics.filter((name) => !WITHOUT_ROWS.test(name))) {
    const parts = topic.split(".");
    if (!suffixes.has(parts.slice(-2).join(".").toLowerCase())) return undefined;
    prefixes.add(topic.slice(0, -parts.slice(-2).join(".").length));
  }
  const expected = [...prefixes].map((prefix) => prefix + suffix);
  // A pattern that has matched nothing yet may be for this table, under another prefix.
  const isIdle = (pattern: string): boolean => !topics.some((topic) => matchesTopic(pattern, topic));
  return expected.some(isRead) || patterns.some(isIdle) ? undefined : expected[0];
}

/** A connector replaces the characters that a topic's name cannot have. */
function suffixOf({ schema, name }: SourceTable): string {
  return `${schema}.${name}`.replace(/[^\w.-]/g, "_");
}

function endsWith(topic: string, suffix: string): boolean {
  return `.${topic}`.toLowerCase().endsWith(`.${suffix.toLowerCase()}`);
}
