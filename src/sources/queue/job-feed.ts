import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type Job, type JobJsonRaw, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { isKind } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import { utf8Text } from "../../model/values/text.js";
import { briefly, connectRedis, redisError, whenReady } from "../../storage/redis.js";

/** A job whose data is the JSON text that its producer sent. */
export type TextJob = Job<string>;

/** BullMQ would read the data with `JSON.parse`, which rounds large numbers. */
class TextWorker extends Worker<string> {
  protected override createJob(raw: JobJsonRaw, id: string): TextJob {
    return super.createJob({ ...raw, data: JSON.stringify(raw.data) }, id);
  }
}

/** Takes the jobs of a BullMQ queue one by one, and keeps each locked until it is completed or given back. */
export class JobFeed {
  private readonly redis: Redis;
  private readonly token = randomUUID();
  private readonly held = new Set<TextJob>();
  private readonly notUtf8 = new WeakSet<TextJob>();
  private readonly refused = new AbortController();
  private worker: TextWorker | undefined;
  private renewal: NodeJS.Timeout | undefined;
  private fetching: Promise<unknown> | undefined;

  constructor(
    private readonly options: { name: string; url: string; lockDuration: number },
    listen: Listener,
  ) {
    this.redis = connectRedis(options.url, (error) =>
      isKind(error, "transient") ? listen({ type: "retrying", error }) : this.refused.abort(error),
    );
  }

  /** Waits for the next job, through any outage. It returns undefined once `signal` aborts. */
  async next(signal: AbortSignal): Promise<TextJob | undefined> {
    while (!signal.aborted) {
      this.refused.signal.throwIfAborted();
      const fetching = this.fetch();
      this.fetching = fetching;
      const fetched = new AbortController();
      const interruptions = [signal, this.refused.signal].map(async (other) => {
        await once(other, "abort", { signal: fetched.signal });
        return undefined;
      });
      const job = await Promise.race([fetching, ...interruptions]).finally(() => fetched.abort());
      if (job) return job;
    }
    return undefined;
  }

  isNotUtf8(job: TextJob): boolean {
    return this.notUtf8.has(job);
  }

  /** A job that cannot be completed is gone or has been taken over. At worst it comes again, as a repeat. */
  async complete(jobs: TextJob[]): Promise<void> {
    const completions = jobs.map((job) =>
      job.moveToCompleted(undefined, this.token, false).finally(() => this.held.delete(job)),
    );
    await briefly(Promise.allSettled(completions));
  }

  /** Puts the jobs that were not completed back at the head of the queue, in their order. */
  async close(): Promise<void> {
    clearInterval(this.renewal);
    if (this.redis.status === "ready") {
      await briefly(Promise.resolve(this.fetching));
      await briefly(Promise.allSettled([...this.held].reverse().map((job) => job.moveToWait(this.token))));
    }
    await briefly(Promise.resolve(this.worker?.close(true)));
    this.redis.disconnect();
  }

  private async fetch(): Promise<TextJob | undefined> {
    try {
      await whenReady(this.redis);
      this.worker ??= await this.startWorker();
      const job = await this.worker.getNextJob(this.token);
      if (job) this.held.add(job);
      // BullMQ replaces invalid UTF-8 by this character. Only the stored bytes show whether the producer sent it.
      if (job?.data.includes("\ufffd")) {
        const bytes = await this.redis.hgetBuffer(this.worker.toKey(job.id as string), "data");
        if (bytes && utf8Text(bytes) === undefined) this.notUtf8.add(job);
      }
      return job;
    } catch (error) {
      throw redisError(this.options.url, error);
    }
  }

  private async startWorker(): Promise<TextWorker> {
    const { name, lockDuration } = this.options;
    const worker = new TextWorker(name, null, {
      connection: this.redis,
      lockDuration,
      stalledInterval: lockDuration / 2,
      // A job must not fail because workers died while they held it.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      drainDelay: 1,
    });
    // Outages are reported by the connection, and refusals by the call that meets them.
    worker.on("error", () => {});
    this.renewal = setInterval(() => this.renewLocks(worker), lockDuration / 3).unref();
    await worker.startStalledCheckTimer();
    return worker;
  }

  private renewLocks(worker: TextWorker): void {
    if (this.held.size === 0 || this.redis.status !== "ready") return;
    const ids = [...this.held].map(({ id }) => id as string);
    const tokens = ids.map(() => this.token);
    void briefly(worker.extendJobLocks(ids, tokens, this.options.lockDuration));
  }
}
