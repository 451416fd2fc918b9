import pLimit, { type LimitFunction } from "p-limit";
import type { TableName } from "../../model/table-name.js";
import { idOf, type Job, type JobHandler, type Queue } from "./queue.js";

/** The queue of one process: tables in parallel, each table's jobs one after another. */
export class LocalQueue implements Queue {
  private readonly limit: LimitFunction;
  private readonly waiting = new Set<string>();
  private readonly tails = new Map<TableName, Promise<void>>();
  private closed = false;

  /** `handle` must not reject. */
  constructor(
    private readonly handle: JobHandler,
    concurrency: number,
  ) {
    this.limit = pLimit(concurrency);
  }

  async add(job: Job): Promise<void> {
    void this.run(job);
  }

  /** Adds the job, and waits until it is done. */
  async run(job: Job): Promise<void> {
    const id = idOf(job);
    if (this.waiting.has(id)) return this.tails.get(job.table);
    this.waiting.add(id);
    const start = async (): Promise<void> => {
      this.waiting.delete(id);
      if (!this.closed) await this.handle(job);
    };
    const tail: Promise<void> = Promise.resolve(this.tails.get(job.table))
      .then(() => this.limit(start))
      .finally(() => this.tails.get(job.table) === tail && this.tails.delete(job.table));
    this.tails.set(job.table, tail);
    return tail;
  }

  isWaiting(job: Job): boolean {
    return this.waiting.has(idOf(job));
  }

  async drain(): Promise<void> {
    while (this.tails.size > 0) await Promise.all(this.tails.values());
  }

  close(): Promise<void> {
    this.closed = true;
    return this.drain();
  }
}
