import { type Change, type Image, parsedImage, type SentImage } from "../../model/change.js";
import { StagemergeError } from "../../model/errors.js";
import { findByName } from "../../model/names.js";
import type { Source } from "../../model/source.js";
import { formatSourceTable } from "../../model/table-name.js";
import type { IntakeContext } from "../../pipeline/stage/intake.js";
import { TableMap } from "../../settings/map/table-map.js";
import { matchesTable } from "../../settings/map/table-pattern.js";
import type { FeedChange, FeedOptions, Transaction } from "./transaction.js";
import { TransactionAssembler } from "./transaction-assembler.js";

const MAX_SIZE = 64 * 2 ** 20;

/**
 * Reads the settings' Kafka or Data Streams source as whole transactions, in order within a partition, at least once.
 * It stages nothing and commits to no group, so it can run beside a worker.
 */
export async function* readTransactions(context: IntakeContext, options: FeedOptions = {}): AsyncIterable<Transaction> {
  const { tables = { "*.*": "*" }, after, maxSize = MAX_SIZE, signal = new AbortController().signal } = options;
  const source = await openSource(context);
  const assembler = new TransactionAssembler(maxSize, context.listen);
  for await (const group of source.read(after, signal)) {
    for (const record of group) {
      if (signal.aborted) return;
      const records = assembler.add(record) ?? [];
      for (const whole of records) source.take(whole);
      const all = records.flatMap(({ changes }) => changes);
      const changes = all.flatMap((change) => selected(change, tables));
      if (changes.length === 0) continue;
      const { xid, time } = all.at(-1) as Change;
      const committedAt = time === undefined ? undefined : new Date(time / 1000);
      yield { id: xid, committedAt, changes, checkpoint: source.progress()?.checkpoint };
    }
  }
}

async function openSource(context: IntakeContext): Promise<Source> {
  const { kafka, dataStream } = context.settings.source;
  if (!kafka === !dataStream) {
    throw new StagemergeError("config", "A feed of transactions reads one source", {
      fix: "Set either `source.kafka` or `source.dataStream`.",
    });
  }
  if (kafka) return (await import("../../sources/kafka/kafka-source.js")).openKafkaSource(context);
  // The stream checks for incomplete LOBs only in what the map takes, and the feed is not bound by the map.
  const map = new TableMap({ catalog: context.settings.catalog });
  return (await import("../../sources/data-streams/data-stream-source.js")).openDataStreamSource({ ...context, map });
}

function selected(
  { table, operation, before, after, ddl }: Change,
  tables: NonNullable<FeedOptions["tables"]>,
): FeedChange[] {
  const columns = Object.entries(tables).find(([pattern]) => matchesTable(pattern, table))?.[1];
  if (!columns) return [];
  const narrow = (sent: SentImage | undefined): Image | undefined => {
    const image = sent === undefined ? undefined : parsedImage(sent);
    if (!image || columns === "*") return image;
    const entries = Object.entries(image);
    const kept = columns.map((name) => findByName(entries, name, ([column]) => column));
    return Object.fromEntries(kept.filter((entry) => entry !== undefined));
  };
  return [
    { table: formatSourceTable(table), operation, before: narrow(before), after: narrow(after), ddl: ddl?.statement },
  ];
}
