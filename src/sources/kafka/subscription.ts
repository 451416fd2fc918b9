import { StagemergeError } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import { parseTimestamp } from "../../model/values/time.js";
import type { KafkaSettings } from "../../settings/kafka-settings.js";
import type { Settings } from "../../settings/settings.js";
import type { KafkaCheckpoint } from "./checkpoint.js";
import type { Cluster, Partition, Topic } from "./cluster.js";
import { matchesTopic } from "./topic-names.js";

export function kafkaSettingsOf({ source }: Settings): KafkaSettings {
  if (source.kafka) return source.kafka;
  throw new StagemergeError("config", "No Kafka source is set", {
    fix: "Set `brokers` and `topics` in `source.kafka`.",
  });
}

/** Tracks which partitions match the settings, and adds new ones to the checkpoint. */
export class Subscription {
  private unmatched: string[] = [];
  private names: string[] = [];

  constructor(
    private readonly cluster: Cluster,
    private readonly checkpoint: KafkaCheckpoint,
    private readonly settings: Settings,
    private readonly listen: Listener,
  ) {}

  async partitions(): Promise<Partition[]> {
    const { topics: patterns, replayFrom } = kafkaSettingsOf(this.settings);
    const topics = await this.cluster.topics(patterns);
    const start = replayFrom === undefined ? undefined : parseTimestamp(replayFrom, this.settings.timeZone);
    if (start && (await this.checkpoint.replayFrom(this.cluster, topics, Math.max(Number(start.micros / 1000n), 0)))) {
      this.notify(`Reading Kafka from ${replayFrom}, as \`replayFrom\` asks`);
    }
    await this.checkpoint.addTopics(this.cluster, topics);

    const names = topics.map(({ name }) => name);
    const unmatched = unmatchedPatterns(patterns, topics);
    for (const name of without(this.names, names))
      this.notify(`The topic ${name} was deleted, with any unread messages`);
    for (const pattern of without(unmatched, this.unmatched)) this.notify(`No topic matches ${pattern} yet`);
    [this.names, this.unmatched] = [names, unmatched];
    return topics.flatMap(({ partitions }) => partitions);
  }

  private notify(message: string): void {
    this.listen({ type: "notice", message });
  }
}

export function unmatchedPatterns(patterns: string[], topics: Topic[]): string[] {
  return patterns.filter((pattern) => !topics.some(({ name }) => matchesTopic(pattern, name)));
}

function without(names: string[], others: string[]): string[] {
  return names.filter((name) => !others.includes(name));
}
