import * as bullmq from "bullmq";
import type { Redis } from "ioredis";
import { z } from "zod";
import { sha256 } from "../../model/digest.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { mergeConcurrency } from "../../settings/merge-concurrency.js";
import { briefly, connectRedis, whenReady } from "../../storage/redis.js";
import { LocalQueue } from "./local-queue.js";
import { idOf, type Job, type JobHandler, type Queue } from "./queue.js";

const jobSchema = z.object({ name: z.enum(["merge", "maintain"]), table: z.string().regex(/^\w+\.\w+\.\w+$/) });

/** Shares one stage's jobs among its workers. While Redis is down, each worker runs its jobs itself. */
export class RedisQueue implements Queue {
  private readonly local: LocalQueue;
  private readonly redis: Redis;
  private readonly concurrency: number;
  private shared: { queue: bullmq.Queue; worker: bullmq.Worker } | undefined;
  private unanswered = 0;
  private isDown = false;
  private closed = false;

  constructor(
    { settings, stage, listen }: MergeContext,
    { url, lockDuration }: { url: string; lockDuration: number },
    handle: JobHandler,
  ) {
    this.concurrency = mergeConcurrency(settings);
    this.local = new LocalQueue(handle, this.concurrency);
    this.redis = connectRedis(url, (error) => {
      if (!this.isDown) listen({ type: "retrying", error });
      this.isDown = true;
    });
    this.redis.on("ready", () => {
      if (this.isDown) listen({ type: "notice", message: "Redis is back" });
      this.isDown = false;
    });
    const name = `stagemerge-${sha256(stage.store.locate("manifests")).slice(0, 16)}`;
    void whenReady(this.redis).then(() => this.closed || this.join(name, lockDuration));
  }

  /** Never waits for Redis, so that staging does not. */
  async add(job: Job): Promise<void> {
    if (this.closed) return;
    if (this.shared && this.redis.status === "ready" && this.unanswered === 0) void this.send(this.shared.queue, job);
    else await this.local.add(job);
  }

  isWaiting(job: Job): boolean {
    return this.local.isWaiting(job);
  }

  async close(): Promise<void> {
    this.closed = true;
    const pausing = this.shared?.worker.pause();
    await this.local.close();
    if (pausing && this.redis.status === "ready") await briefly(pausing);
    else pausing?.catch(() => {});
    await briefly(Promise.all([this.shared?.worker.close(true), this.shared?.queue.close()]));
    this.redis.disconnect();
  }

  private join(name: string, lockDuration: number): void {
    const connection = this.redis;
    const queue = new bullmq.Queue(name, { connection, streams: { events: { maxLen: 100 } } });
    const worker = new bullmq.Worker(name, ({ data }) => this.local.run(jobSchema.parse(data) as Job), {
      connection,
      concurrency: this.concurrency,
      lockDuration,
      stalledInterval: lockDuration / 2,
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      runRetryDelay: 1000,
    });
    // Outages are reported by the connection. A lost lock or job harms nothing, since plans are fenced.
    queue.on("error", () => {});
    worker.on("error", () => {});
    this.shared = { queue, worker };
  }

  private async send(queue: bullmq.Queue, job: Job): Promise<void> {
    const deduplication = { id: idOf(job), keepLastIfActive: true };
    const sent = Promise.all([
      // The limit is set each time, as a flush of Redis removes it.
      queue.setGlobalConcurrency(this.concurrency),
      queue.add(job.name, job, { deduplication, removeOnComplete: true, removeOnFail: true }),
    ]);
    if ((await briefly(sent)) === "done") return;
    this.unanswered++;
    await this.local.add(job);
    await sent.catch(() => {});
    this.unanswered--;
  }
}
