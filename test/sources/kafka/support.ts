import { afterAll, beforeAll } from "vitest";
import { stageAndMerge } from "../../../src/app/operations/load.js";
import { parsedImage } from "../../../src/model/change.js";
import { checkSettings } from "../../../src/settings/load-settings.js";
import type { SettingsInput } from "../../../src/settings/settings.js";
import { openKafkaSource } from "../../../src/sources/kafka/kafka-source.js";
import type { KafkaRecord } from "../../../src/sources/kafka/partition-buffer.js";
import { type Kafka, startKafka } from "../../support/kafka.js";
import type { Lab } from "../../support/lab.js";
import { withParsedImages } from "../decode/records.js";

export type KafkaInput = NonNullable<NonNullable<SettingsInput["source"]>["kafka"]>;

/** The broker of the running suite. */
export let kafka: Kafka;

export function useKafka(overrides?: Record<string, string | number>): void {
  beforeAll(async () => {
    kafka = await startKafka(overrides);
  });
  afterAll(() => kafka?.stop());
}

export function reading(topics: string, more: Partial<KafkaInput> = {}): { source: { kafka: KafkaInput } } {
  return { source: { kafka: { brokers: kafka.broker, topics, group: topics, ...more } } };
}

/** One run, which ends after this many changes or at a failure. */
export function run(lab: Lab, changes: number) {
  return lab.use(async (stagemerge) => {
    const context = await stagemerge.withEngine();
    return stageAndMerge(context, await openKafkaSource(context), { allowance: { changes } });
  });
}

/** The source's first records, up to the one for which `isLast` is true. */
export async function recordsUpTo(input: SettingsInput, isLast: (record: KafkaRecord, count: number) => boolean) {
  const source = await openKafkaSource({ settings: await checkSettings(input), listen: () => {} });
  const records: KafkaRecord[] = [];
  for await (const group of source.read(undefined, new AbortController().signal)) {
    for (const record of group.map(withParsedImages)) if (isLast(record, records.push(record))) return records;
  }
  return records;
}

export function idsOf(records: KafkaRecord[]): unknown[] {
  return records.flatMap(({ changes }) => changes.map(({ after }) => parsedImage(after ?? {}).ID));
}

export function range(from: number, to: number): number[] {
  return Array.from({ length: to - from + 1 }, (_, index) => from + index);
}
