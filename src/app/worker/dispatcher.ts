import { maintainIfDue, PLANS_PER_MAINTENANCE } from "../../../jobs/maintain.js";
import { mergeOnceJob } from "../../../jobs/merge.js";
import { isKind } from "../../model/errors.js";
import { AFTER_HOLD, AFTER_OUTAGE, type BackOff, nextWait, pause, retryTransient } from "../../model/retry.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { maintenanceInterval } from "../../pipeline/commit/retention/retention.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { mergeConcurrency } from "../../settings/merge-concurrency.js";
import { LocalQueue } from "../queue/local-queue.js";
import type { Job, JobHandler, Queue } from "../queue/queue.js";
import { Witness } from "../witness/witness.js";

const POLL_MS = 1000;

/** How long a table that could not be merged is left alone, in milliseconds, and until when. */
interface Delay {
  wait: number;
  until: number;
}

/** Decides which tables get a job, and runs the jobs. It goes by the stage, so a job that is lost is made again. */
export class Dispatcher {
  private readonly delays = new Map<TableName, Delay>();
  /** Per table, a batch up to which it is known to be merged. */
  private readonly merged = new Map<TableName, number>();
  private readonly running = new Set<TableName>();
  private readonly mergeCounts = new Map<TableName, number>();

  private constructor(
    private readonly context: MergeContext,
    private readonly queue: Queue,
    private readonly witness: Witness,
  ) {}

  /** `fail` receives any error that is neither transient nor about one table alone. */
  static async start(outer: MergeContext, fail: (error: unknown) => void): Promise<Dispatcher> {
    // A job does not wait out the engine's outage in its slot: its table backs off instead.
    const witness = new Witness({ ...outer, withRetry: retryTransient(0, outer.listen) });
    const context = witness.hearing;
    const handle: JobHandler = (job) => dispatcher.handle(job).catch(fail);
    const { queue: redis } = context.settings;
    const queue = redis
      ? new (await import("../queue/redis-queue.js")).RedisQueue(context, redis, handle)
      : new LocalQueue(handle, mergeConcurrency(context.settings));
    const dispatcher: Dispatcher = new Dispatcher(context, queue, witness);
    return dispatcher;
  }

  async merge(tables: TableName[]): Promise<void> {
    for (const table of tables) if (!this.isDelayed(table)) await this.queue.add({ name: "merge", table });
  }

  /** Finds the work that no job stands for: what other processes staged, what a crash left, and maintenance. */
  async poll(signal: AbortSignal): Promise<void> {
    const { stage, settings } = this.context;
    // It runs outside the queue, so that it takes no merge's turn. A worker that stops does not wait for it.
    void this.witness.run(signal);
    for (let maintainAt = 0; !signal.aborted; await pause(POLL_MS, signal)) {
      const { heads } = await stage.newest();
      const tables = Object.keys(heads) as TableName[];
      this.witness.watch(tables);
      if (performance.now() >= maintainAt) {
        maintainAt = performance.now() + maintenanceInterval(settings) / 2;
        // Even a table with no waiting batch may have an unfinished plan, from a re-merge that crashed.
        await this.merge(tables);
        for (const table of tables) await this.queue.add({ name: "maintain", table });
      }
      for (const table of tables) if (await this.isDue(table, heads[table]?.batch ?? 0)) await this.merge([table]);
    }
  }

  close(): Promise<void> {
    return this.queue.close();
  }

  private async isDue(table: TableName, head: number): Promise<boolean> {
    const isBehind = (): boolean => (this.merged.get(table) ?? 0) < head;
    if (this.isDelayed(table) || this.running.has(table) || this.queue.isWaiting({ name: "merge", table }))
      return false;
    if (!isBehind()) return false;
    // A damaged done record is left for the merge to find, which holds that table alone.
    const done = await new TableLog(this.context.stage.store, table).done
      .newest()
      .catch((error: unknown) => (isKind(error, "damaged") ? undefined : Promise.reject(error)));
    this.merged.set(table, done && !done.state.needsRebuild ? done.state.through : 0);
    if (!isBehind()) this.delays.delete(table);
    return isBehind();
  }

  private async handle({ name, table }: Job): Promise<void> {
    if (name === "maintain") return void (await maintainIfDue(this.context, [table]));
    if (this.isDelayed(table)) return;
    this.running.add(table);
    try {
      const outcome = await mergeOnceJob(this.context, table);
      if (typeof outcome !== "boolean") return this.delay(table, AFTER_HOLD);
      this.delays.delete(table);
      if (outcome) await this.followUp(table);
    } catch (error) {
      if (!isKind(error, "transient")) throw error;
      this.context.listen({ type: "retrying", error, table });
      this.delay(table, AFTER_OUTAGE);
    } finally {
      this.running.delete(table);
    }
  }

  private async followUp(table: TableName): Promise<void> {
    await this.merge([table]);
    const count = (this.mergeCounts.get(table) ?? 0) + 1;
    this.mergeCounts.set(table, count);
    if (count % (PLANS_PER_MAINTENANCE / 10) === 0) await this.queue.add({ name: "maintain", table });
  }

  private delay(table: TableName, backOff: BackOff): void {
    const wait = nextWait(this.delays.get(table)?.wait ?? 0, backOff);
    this.delays.set(table, { wait, until: performance.now() + wait });
  }

  private isDelayed(table: TableName): boolean {
    return (this.delays.get(table)?.until ?? 0) > performance.now();
  }
}
