import type { Finding } from "../../model/finding.js";
import { retryPolicy } from "../../model/retry.js";
import { readsAvro } from "../../settings/kafka-settings.js";
import type { Settings } from "../../settings/settings.js";
import { clientOptions } from "./client.js";
import { Cluster, END, nameOf, OLDEST, type Topic } from "./cluster.js";
import { findingOf } from "./errors.js";
import { kafkaSettingsOf, unmatchedPatterns } from "./subscription.js";

/** Tries for `doctor` the requests that a run makes. It commits nothing, and creates no topic. */
export async function checkKafka(settings: Settings): Promise<Finding[]> {
  const kafka = kafkaSettingsOf(settings);
  const cluster = new Cluster(await clientOptions(kafka, settings.folder));
  try {
    const topics = await cluster.topics(kafka.topics);
    const unmatched = unmatchedPatterns(kafka.topics, topics).map(
      (pattern): Finding => ({
        check: "kafka topics",
        status: "warning",
        message: `No topic matches ${pattern}`,
        fix: "Check its spelling, and that the user may describe it. A run waits for it to appear.",
      }),
    );
    const message = await tryReading(cluster, topics);
    const group = await checkGroup(cluster, kafka.group);
    const avro = readsAvro(kafka)
      ? await (await import("./avro/check-avro.js")).checkAvro(settings, cluster, topics)
      : [];
    return [{ check: "kafka", status: "ok", message }, ...unmatched, group, ...avro];
  } catch (error) {
    return [findingOf("kafka", "failed", error)];
  } finally {
    await cluster.close();
  }
}

/** Fails unless the leader of each partition answers. */
export async function pingKafka(settings: Settings, signal: AbortSignal): Promise<void> {
  const kafka = kafkaSettingsOf(settings);
  const cluster = new Cluster(await clientOptions(kafka, settings.folder));
  signal.addEventListener("abort", () => void cluster.close());
  try {
    const partitions = (await cluster.topics(kafka.topics)).flatMap((topic) => topic.partitions);
    await cluster.offsetsAt(partitions, END);
  } finally {
    await cluster.close();
  }
}

async function tryReading(cluster: Cluster, topics: Topic[]): Promise<string> {
  const partitions = topics.flatMap((topic) => topic.partitions);
  const oldest = await cluster.offsetsAt(partitions, OLDEST);
  const ends = await cluster.offsetsAt(partitions, END);
  const cursors = partitions.map((partition) => ({ ...partition, offset: ends.get(nameOf(partition)) ?? 0n }));
  await cluster.fetch(cursors, 1, 0);
  const kept = cursors.reduce((sum, cursor) => sum + cursor.offset - (oldest.get(nameOf(cursor)) ?? 0n), 0n);
  return `Topics: ${topics.length}, partitions: ${partitions.length}, messages kept: about ${kept}`;
}

function checkGroup(cluster: Cluster, group: string): Promise<Finding> {
  // A new cluster makes its topic of offsets only when it is first asked.
  const whileNew = retryPolicy(4, async ({ message }) => /coordinator is not available/i.test(message), 250);
  return whileNew(() => cluster.coordinatorOf(group)).then(
    () => ({ check: "kafka group", status: "ok", message: `The group ${group} has a coordinator` }),
    (error: unknown) => findingOf("kafka group", "warning", error),
  );
}
