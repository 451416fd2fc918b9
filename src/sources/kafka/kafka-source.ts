import { setTimeout as sleep } from "node:timers/promises";
import type { BaseOptions } from "@platformatic/kafka";
import { isKind } from "../../model/errors.js";
import { retryTransient } from "../../model/retry.js";
import type { Progress, Source } from "../../model/source.js";
import { createDecoder } from "../decode/decoder.js";
import type { SourceContext } from "../source-context.js";
import { Bookmarks } from "./checkpoint.js";
import { clientOptions } from "./client.js";
import { Cluster, MAX_FETCH_BYTES, nameOf } from "./cluster.js";
import { MessageDecoder } from "./message-decoder.js";
import { type KafkaRecord, mergePartitions, PartitionBuffer } from "./partition-buffer.js";
import { kafkaSettingsOf, Subscription } from "./subscription.js";

const GROUP_SIZE = 500;
const IDLE_WAIT_MILLIS = 500;
const LANE_BYTES = { least: 16 * 2 ** 10, most: 2 ** 20 };
const DISCOVERY_MILLIS = { least: 1000, most: 30_000 };
/** Enough to ride out a change of leader. A longer outage is thrown. */
const RETRIES = 3;

export async function openKafkaSource(context: SourceContext): Promise<Source<KafkaRecord>> {
  return new KafkaSource(context, await clientOptions(kafkaSettingsOf(context.settings), context.settings.folder));
}

/** Reads every partition of its topics. It fetches only for lanes that are empty, so a slow taker costs no memory. */
class KafkaSource implements Source<KafkaRecord> {
  readonly name = "kafka";
  private readonly decoder: MessageDecoder;
  private bookmarks = new Bookmarks(undefined);
  private lanes: PartitionBuffer[] = [];
  private nextDiscovery = 0;
  private commitFailed = false;

  constructor(
    private readonly context: SourceContext,
    private readonly options: BaseOptions,
  ) {
    this.decoder = new MessageDecoder(createDecoder(context.settings));
  }

  async *read(checkpoint: unknown, signal: AbortSignal): AsyncIterable<KafkaRecord[]> {
    const { settings, listen } = this.context;
    [this.bookmarks, this.lanes, this.nextDiscovery] = [new Bookmarks(checkpoint), [], 0];
    const cluster = new Cluster(this.options);
    const subscription = new Subscription(cluster, this.bookmarks, settings, listen);
    const withRetry = retryTransient(RETRIES, (event) => signal.aborted || listen(event), signal);
    // Closing the connections ends a request that waits.
    const interrupt = (): void => void cluster.close();
    signal.addEventListener("abort", interrupt);
    try {
      while (!signal.aborted) {
        await withRetry(() => this.refill(cluster, subscription));
        yield* mergePartitions(this.lanes, GROUP_SIZE);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      signal.removeEventListener("abort", interrupt);
      await cluster.close();
    }
  }

  take({ next }: KafkaRecord): void {
    this.bookmarks.move(next);
  }

  progress(): Progress | undefined {
    if (!this.bookmarks.hasMoved) return undefined;
    this.bookmarks.hasMoved = false;
    return { checkpoint: this.bookmarks.checkpoint() };
  }

  /** For lag tools only, so a failure stops nothing. It connects anew, as the last batch is committed after `read` ends. */
  async acknowledge(): Promise<void> {
    const cursors = this.bookmarks.cursors();
    if (cursors.length === 0) return;
    const cluster = new Cluster(this.options);
    try {
      await retryTransient(1, () => {})(() => cluster.commit(kafkaSettingsOf(this.context.settings).group, cursors));
      this.commitFailed = false;
    } catch (error) {
      if (!isKind(error, "transient", "config")) throw error;
      const message = `${error.message}. Staging goes on, but lag tools will be behind. ${error.fix}`;
      if (!this.commitFailed) this.context.listen({ type: "notice", message });
      this.commitFailed = true;
    } finally {
      await cluster.close();
    }
  }

  private async refill(cluster: Cluster, subscription: Subscription): Promise<void> {
    try {
      if (performance.now() >= this.nextDiscovery) await this.discover(subscription);
      if (this.lanes.length === 0) return await sleep(IDLE_WAIT_MILLIS);
      const empty = this.lanes.filter((lane) => lane.isEmpty);
      const busy = this.lanes.filter((lane) => lane.isBehind || !lane.isEmpty).length;
      const bytes = within(LANE_BYTES, Math.floor(MAX_FETCH_BYTES / busy));
      const cursors = empty.map(({ cursor }) => cursor);
      const fetched = await cluster.fetch(cursors, bytes, busy > 0 ? 0 : IDLE_WAIT_MILLIS);
      // A broker that throttles its reader answers with no partitions.
      for (const lane of empty) await lane.fill(fetched.get(lane.name) ?? { messages: [], isBehind: lane.isBehind });
    } catch (error) {
      this.nextDiscovery = 0;
      throw error;
    }
  }

  private async discover(subscription: Subscription): Promise<void> {
    const known = new Map(this.lanes.map((lane) => [lane.name, lane]));
    this.lanes = (await subscription.partitions()).map(
      (partition) => known.get(nameOf(partition)) ?? new PartitionBuffer(this.bookmarks.of(partition), this.decoder),
    );
    this.nextDiscovery = performance.now() + within(DISCOVERY_MILLIS, this.context.settings.stage.rollInterval);
  }
}

function within({ least, most }: { least: number; most: number }, wanted: number): number {
  return Math.min(Math.max(wanted, least), most);
}
