import type { BaseOptions } from "@platformatic/kafka";
import { StagemergeError } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import type { KafkaCheckpoint } from "./checkpoint.js";
import { Cluster, END, type Fetched, nameOf, READ_UNCOMMITTED } from "./cluster.js";
import type { PartitionBuffer } from "./partition-buffer.js";

/** Where each partition ended at one moment. Reading stops exactly there, so that no partition gets ahead of another. */
export class PartitionEnds {
  private readonly announced = new Set<string>();

  private constructor(private readonly offsets: Map<string, bigint>) {}

  static async find(options: BaseOptions, patterns: string[], signal: AbortSignal): Promise<PartitionEnds> {
    const cluster = new Cluster(options);
    const interrupt = (): void => void cluster.close();
    signal.addEventListener("abort", interrupt);
    try {
      const partitions = (await cluster.topics(patterns)).flatMap((topic) => topic.partitions);
      // The end for a reader of committed messages is the oldest open transaction, and others may have committed behind it.
      return new PartitionEnds(await cluster.offsetsAt(partitions, END, READ_UNCOMMITTED));
    } finally {
      signal.removeEventListener("abort", interrupt);
      await cluster.close();
    }
  }

  /** A new buffer counts as behind. So each partition is fetched once, which shows if its offset has been lost. */
  needsFetch(buffer: PartitionBuffer): boolean {
    return buffer.isBehind || buffer.cursor.offset < this.endOf(buffer);
  }

  /** What was fetched for a buffer, without the messages from the end on. */
  cut(buffer: PartitionBuffer, fetched: Fetched): Fetched {
    const end = this.endOf(buffer);
    if (buffer.cursor.offset >= end) return { messages: [], isBehind: false };
    if ((fetched.messages.at(-1)?.offset ?? -1n) < end - 1n) return fetched;
    const messages = fetched.messages.filter(({ offset }) => offset < end);
    // The last offset may be a marker's, or compacted away. A tombstone stands in for it.
    if (messages.at(-1)?.offset !== end - 1n) messages.push({ offset: end - 1n, timestamp: 0, key: null, value: null });
    return { messages, isBehind: false };
  }

  /** Whether all messages before the ends are delivered. */
  areReached(buffers: PartitionBuffer[], checkpoint: KafkaCheckpoint): boolean {
    if (buffers.some((buffer) => !buffer.isEmpty || this.needsFetch(buffer))) return false;
    const taken = new Map(checkpoint.cursors().map((cursor) => [nameOf(cursor), cursor.offset]));
    const listed = new Set(buffers.map(({ name }) => name));
    for (const [name, end] of this.offsets) {
      if (listed.has(name) || (taken.get(name) ?? 0n) >= end) continue;
      throw new StagemergeError("transient", `${name} went away before it was read to its end`, {
        fix: "Bring its brokers up. If its topic was deleted on purpose, run again.",
      });
    }
    return true;
  }

  /** Says once why a partition gives nothing although its end is still ahead. */
  announceWait(buffer: PartitionBuffer, listen: Listener): void {
    const { name, cursor, isEmpty, isBehind } = buffer;
    if (!isEmpty || isBehind || !this.needsFetch(buffer) || this.announced.has(name)) return;
    this.announced.add(name);
    const message = `Waiting for ${name} from offset ${cursor.offset} on, which a producer's open transaction may hold back`;
    listen({ type: "notice", message });
  }

  /** A partition that was added later had nothing. */
  private endOf({ name }: PartitionBuffer): bigint {
    return this.offsets.get(name) ?? 0n;
  }
}
