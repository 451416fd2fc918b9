import { setTimeout as sleep } from "node:timers/promises";
import type { BaseOptions } from "@platformatic/kafka";
import { isKind } from "../../model/errors.js";
import { retryTransient } from "../../model/retry.js";
import type { Progress, Source } from "../../model/source.js";
import type { SourceContext } from "../source-context.js";
import type { WrapperSchemas } from "./avro/wrapper-schemas.js";
import { KafkaCheckpoint } from "./checkpoint.js";
import { clientOptions } from "./client.js";
import { Cluster, MAX_FETCH_BYTES, nameOf } from "./cluster.js";
import { MessageDecoder } from "./message-decoder.js";
import { type KafkaRecord, mergePartitions, PartitionBuffer } from "./partition-buffer.js";
import { PartitionEnds } from "./partition-ends.js";
import { kafkaSettingsOf, Subscription } from "./subscription.js";

const GROUP_SIZE = 500;
const IDLE_WAIT_MILLIS = 500;
const PARTITION_BYTES = { min: 16 * 2 ** 10, max: 2 ** 20 };
const DISCOVERY_MILLIS = { min: 1000, max: 30_000 };
/** These retries outlast a change of leader. A longer outage is thrown. */
const RETRIES = 3;

export async function openKafkaSource(context: SourceContext): Promise<Source<KafkaRecord>> {
  return new KafkaSource(context, await clientOptions(kafkaSettingsOf(context.settings), context.settings.folder));
}

/** Reads every partition of its topics. It fetches only for empty buffers, so slow staging costs no memory. */
class KafkaSource implements Source<KafkaRecord, PartitionEnds> {
  readonly name = "kafka";
  private wrapperSchemas: WrapperSchemas | undefined;
  private checkpoint = new KafkaCheckpoint(undefined);
  private buffers: PartitionBuffer[] = [];
  private nextDiscovery = 0;
  private commitFailed = false;

  constructor(
    private readonly context: SourceContext,
    private readonly options: BaseOptions,
  ) {}

  findEnd(signal: AbortSignal): Promise<PartitionEnds> {
    return PartitionEnds.find(this.options, kafkaSettingsOf(this.context.settings).topics, signal);
  }

  async *read(saved: unknown, signal: AbortSignal, ends?: PartitionEnds): AsyncIterable<KafkaRecord[]> {
    const { settings, listen } = this.context;
    [this.checkpoint, this.buffers, this.nextDiscovery] = [new KafkaCheckpoint(saved), [], 0];
    const cluster = new Cluster(this.options);
    const subscription = new Subscription(cluster, this.checkpoint, settings, listen);
    const withRetry = retryTransient(RETRIES, (event) => signal.aborted || listen(event), signal);
    // Closing the connections ends a request that waits.
    const interrupt = (): void => void cluster.close();
    signal.addEventListener("abort", interrupt);
    try {
      const decoder = await MessageDecoder.open({ settings, cluster, listen, withRetry, signal });
      this.wrapperSchemas = decoder.avro?.wrapperSchemas;
      await this.wrapperSchemas?.restore(this.context.stage.store, this.checkpoint.schemaOffsets);
      while (!signal.aborted) {
        await withRetry(() => this.refill(cluster, subscription, decoder, ends));
        yield* mergePartitions(this.buffers, GROUP_SIZE);
        if (ends?.areReached(this.buffers, this.checkpoint)) return;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      signal.removeEventListener("abort", interrupt);
      await cluster.close();
    }
  }

  take({ next }: KafkaRecord): void {
    this.checkpoint.move(next);
  }

  isInterleaved(): boolean {
    return this.buffers.length > 1;
  }

  progress(): Progress | undefined {
    if (!this.checkpoint.hasMoved) return undefined;
    this.checkpoint.hasMoved = false;
    const { offsets, notes } = this.wrapperSchemas?.progress() ?? {};
    this.checkpoint.schemaOffsets = offsets;
    return { checkpoint: this.checkpoint.toStored(), notes };
  }

  /** Commits offsets for lag tools only, so a failure stops nothing. It reconnects, since `read` may have ended. */
  async acknowledge(): Promise<void> {
    this.wrapperSchemas?.acknowledge();
    const cursors = this.checkpoint.cursors();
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

  private async refill(
    cluster: Cluster,
    subscription: Subscription,
    decoder: MessageDecoder,
    ends?: PartitionEnds,
  ): Promise<void> {
    try {
      if (performance.now() >= this.nextDiscovery) await this.discover(subscription, decoder);
      if (this.buffers.length === 0) return await sleep(IDLE_WAIT_MILLIS);
      const empty = this.buffers.filter((buffer) => buffer.isEmpty && (ends?.needsFetch(buffer) ?? true));
      const busy = this.buffers.filter((buffer) => buffer.isBehind || !buffer.isEmpty).length;
      const bytes = clamp(PARTITION_BYTES, Math.floor(MAX_FETCH_BYTES / busy));
      const cursors = empty.map(({ cursor }) => cursor);
      const fetched = await cluster.fetch(cursors, bytes, busy > 0 ? 0 : IDLE_WAIT_MILLIS);
      if ([...fetched.values()].some(({ messages }) => messages.length > 0)) await this.wrapperSchemas?.refresh();
      for (const buffer of empty) {
        const answer = fetched.get(buffer.name);
        // A broker that throttles its reader answers with no partitions.
        if (!answer) continue;
        await buffer.fill(ends ? ends.cut(buffer, answer) : answer);
        ends?.announceWait(buffer, this.context.listen);
      }
    } catch (error) {
      this.nextDiscovery = 0;
      throw error;
    }
  }

  private async discover(subscription: Subscription, decoder: MessageDecoder): Promise<void> {
    const known = new Map(this.buffers.map((buffer) => [buffer.name, buffer]));
    const partitions = await subscription.partitions();
    const split = new Set(partitions.filter(({ index }) => index > 0).map(({ topic }) => topic));
    this.buffers = partitions.map((partition) => {
      const buffer = known.get(nameOf(partition)) ?? new PartitionBuffer(this.checkpoint.of(partition), decoder);
      buffer.isWholeTopic = !split.has(partition.topic);
      return buffer;
    });
    this.nextDiscovery = performance.now() + clamp(DISCOVERY_MILLIS, this.context.settings.stage.rollInterval);
  }
}

function clamp({ min, max }: { min: number; max: number }, wanted: number): number {
  return Math.min(Math.max(wanted, min), max);
}
