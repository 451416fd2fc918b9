import { maintainIfDue, PLANS_PER_MAINTENANCE } from "../../../jobs/maintain.js";
import { mergeOnceJob } from "../../../jobs/merge.js";
import { isKind } from "../../model/errors.js";
import { AFTER_HOLD, AFTER_OUTAGE, type BackOff, nextWait, pause, retryTransient } from "../../model/retry.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/context.js";
import { maintenanceInterval } from "../../pipeline/commit/retention.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { openQueue } from "../queue/open-queue.js";
import type { Job, Queue } from "../queue/queue.js";

const SWEEP_MS = 1000;

/** A table that could not be merged, and is left alone for `wait` milliseconds. */
interface Rest {
  wait: number;
  until: number;
}

/** Decides which tables get a job, and runs the jobs. It goes by the stage, so a job that is lost is made again. */
export class Dispatcher {
  private readonly rests = new Map<TableName, Rest>();
  /** Per table, a batch up to which it is known to be merged. */
  private readonly merged = new Map<TableName, number>();
  private readonly running = new Set<TableName>();
  private readonly mergeCounts = new Map<TableName, number>();

  private constructor(
    private readonly context: MergeContext,
    private readonly queue: Queue,
  ) {}

  /** `fail` is told of a fault that neither passes nor concerns one table alone. */
  static async start(outer: MergeContext, fail: (error: unknown) => void): Promise<Dispatcher> {
    // A job does not wait out the engine's outage in its slot: its table rests instead.
    const context = { ...outer, withRetry: retryTransient(0, outer.listen) };
    const queue = await openQueue(context, (job) => dispatcher.handle(job).catch(fail));
    const dispatcher: Dispatcher = new Dispatcher(context, queue);
    return dispatcher;
  }

  async merge(tables: TableName[]): Promise<void> {
    for (const table of tables) if (!this.isResting(table)) await this.queue.add({ name: "merge", table });
  }

  /** Finds the work that no job stands for: what other processes staged, what a crash left, and maintenance. */
  async sweep(signal: AbortSignal): Promise<void> {
    const { stage, settings } = this.context;
    for (let maintainAt = 0; !signal.aborted; await pause(SWEEP_MS, signal)) {
      const { heads } = await stage.newest();
      const tables = Object.keys(heads) as TableName[];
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
    if (this.isResting(table) || this.running.has(table) || this.queue.isWaiting({ name: "merge", table }))
      return false;
    if (!isBehind()) return false;
    // A damaged record is for the merge to meet, which holds that table alone.
    const done = await new TableLog(this.context.stage.store, table).done
      .newest()
      .catch((error: unknown) => (isKind(error, "damaged") ? undefined : Promise.reject(error)));
    this.merged.set(table, done && !done.state.needsRebuild ? done.state.through : 0);
    if (!isBehind()) this.rests.delete(table);
    return isBehind();
  }

  private async handle({ name, table }: Job): Promise<void> {
    if (name === "maintain") return maintainIfDue(this.context, [table]);
    if (this.isResting(table)) return;
    this.running.add(table);
    try {
      const outcome = await mergeOnceJob(this.context, table);
      if (typeof outcome !== "boolean") return this.rest(table, AFTER_HOLD);
      this.rests.delete(table);
      if (outcome) await this.followUp(table);
    } catch (error) {
      if (!isKind(error, "transient")) throw error;
      this.context.listen({ type: "retrying", error });
      this.rest(table, AFTER_OUTAGE);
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

  private rest(table: TableName, backOff: BackOff): void {
    const wait = nextWait(this.rests.get(table)?.wait ?? 0, backOff);
    this.rests.set(table, { wait, until: performance.now() + wait });
  }

  private isResting(table: TableName): boolean {
    return (this.rests.get(table)?.until ?? 0) > performance.now();
  }
}
