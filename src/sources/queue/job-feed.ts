import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type Job, type JobJsonRaw, QueueKeys, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { isKind } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import { utf8Text } from "../../model/values/text.js";
import { briefly, connectRedis, redisError, whenReady } from "../../storage/redis.js";

/** A job whose data is the JSON text that its producer sent. */
export type TextJob = Job<string>;

/** BullMQ sorts delayed jobs by their time in milliseconds, times this, plus a counter. */
const DELAY_SCALE = 4096;

/** A call waits for a job for a second. One that takes this long is on a connection that a firewall has forgotten. */
const SILENCE_MS = 30_000;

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

  /** Waits for the next job. It returns undefined if none comes for a second. */
  next(signal: AbortSignal): Promise<TextJob | undefined> {
    return this.ask(signal, () => {
      const fetching = this.fetch();
      this.fetching = fetching;
      return fetching;
    });
  }

  /** The ids of the jobs that are due or with a worker. One transaction reads them, as jobs move between the lists. */
  dueIds(signal: AbortSignal): Promise<string[] | undefined> {
    return this.ask(signal, async () => {
      const lists = this.redis.multi();
      for (const list of ["active", "wait", "paused"]) lists.lrange(this.keyOf(list), 0, -1);
      lists.zrange(this.keyOf("prioritized"), 0, -1);
      lists.zrangebyscore(this.keyOf("delayed"), 0, (Date.now() + 1) * DELAY_SCALE - 1);
      return (await lists.exec())?.flatMap(([error, ids]) => {
        if (error) throw error;
        return ids as string[];
      });
    });
  }

  /** Whether a job has been completed or removed. */
  isFinished(id: string, signal: AbortSignal): Promise<boolean | undefined> {
    return this.ask(signal, async () => {
      const [addedOn, finishedOn] = await this.redis.hmget(this.keyOf(id), "timestamp", "finishedOn");
      return addedOn === null || finishedOn !== null;
    });
  }

  isPaused(signal: AbortSignal): Promise<boolean | undefined> {
    return this.ask(signal, async () => (await this.redis.hexists(this.keyOf("meta"), "paused")) === 1);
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

  /** Makes a call, and waits for it through any outage. It returns undefined once `signal` aborts. */
  private async ask<Answer>(signal: AbortSignal, call: () => Promise<Answer>): Promise<Answer | undefined> {
    this.refused.signal.throwIfAborted();
    if (signal.aborted) return undefined;
    const asking = whenReady(this.redis)
      .then(call)
      .catch((error: unknown) => Promise.reject(redisError(this.options.url, error)));
    const answered = new AbortController();
    const interruptions = [signal, this.refused.signal].map(async (other) => {
      await once(other, "abort", { signal: answered.signal });
      this.refused.signal.throwIfAborted();
      return undefined;
    });
    const reconnecting = setInterval(() => {
      if (this.redis.status === "ready") this.redis.stream.destroy(new Error("the connection has gone silent"));
    }, SILENCE_MS);
    return Promise.race([asking, ...interruptions]).finally(() => {
      clearInterval(reconnecting);
      answered.abort();
    });
  }

  private async fetch(): Promise<TextJob | undefined> {
    this.worker ??= await this.startWorker();
    const job = await this.worker.getNextJob(this.token);
    if (job) this.held.add(job);
    // BullMQ replaces invalid UTF-8 by this character. Only the stored bytes show whether the producer sent it.
    if (job?.data.includes("\ufffd")) {
      const bytes = await this.redis.hgetBuffer(this.keyOf(job.id as string), "data");
      if (bytes && utf8Text(bytes) === undefined) this.notUtf8.add(job);
    }
    return job;
  }

  private keyOf(part: string): string {
    return new QueueKeys().toKey(this.options.name, part);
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
