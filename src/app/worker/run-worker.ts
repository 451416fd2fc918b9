import { once, setMaxListeners } from "node:events";
import pLimit from "p-limit";
import { maintainIfDue } from "../../../jobs/maintain.js";
import { mergeJob } from "../../../jobs/merge.js";
import { stageJob } from "../../../jobs/stage.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { Listener, PipelineEvent } from "../../model/events.js";
import type { Manifest } from "../../model/manifest.js";
import { pause, retryTransient } from "../../model/retry.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { mergeConcurrency } from "../../settings/merge-concurrency.js";
import type { Settings } from "../../settings/settings.js";
import { Copier } from "../copies/copier.js";
import { updateCopies } from "../copies/update-copies.js";
import { endingOf } from "../health/worker-records.js";
import type { Monitor } from "../monitor/monitor.js";
import { openWorkerStage, withEngines } from "../open-stage.js";
import { announceSnapshots } from "../operations/status.js";
import { PointKeeper } from "../points/point-keeper.js";
import { tryToPublishPoints } from "../points/publish.js";
import { leftInDoubt, leftUnmerged, refuseEndlessSources, stoppedEarly, watchOutages } from "./catch-up.js";
import { CatchUpReader } from "./catch-up-reader.js";
import { Dispatcher } from "./dispatcher.js";
import { configuredSources, type OpenSource } from "./sources.js";

/** How long a worker that was told to stop may go on rolling and merging. Docker kills after ten seconds. */
const GRACE_MS = 7000;

/** How often a call is still retried once the reading is over, when an outage is no longer waited out. */
const LAST_RETRIES = 4;

/** With these, a run that is to catch up waits about a minute for a copy's database. */
const CATCH_UP_RETRIES = 8;

export interface WorkerOptions {
  listen?: Listener;
  /** Stops the worker within seconds. What it has read is staged, and merged as far as that time allows. */
  signal?: AbortSignal;
  /** Stops reading after this many changes, and merges them. */
  maxEvents?: number;
  /** Stops reading after this many milliseconds, and merges what was read. */
  maxDuration?: number;
  /** Ends once all that each source had at the start is merged. A run that ends in any other way has `errors`. */
  untilCaughtUp?: boolean;
}

export interface WorkerResult {
  /** The errors that stopped the reading and, unless `signal` stopped it, those that left staged changes unmerged. */
  errors: StagemergeError[];
}

type OnCommit = (manifest: Manifest) => Promise<void>;

/** Stages every configured source and merges every table, until it has caught up or something stops it. */
export function runWorker(settings: Settings, options: WorkerOptions = {}): Promise<WorkerResult> {
  return new Worker(options).run(settings);
}

class Worker {
  /** Aborted when no more is to be read. */
  private readonly reading = new AbortController();
  /** Aborted when a run that is to catch up has only its last steps left, which look for their work themselves. */
  private readonly polling = new AbortController();
  /** Aborted when the run is over. Work that this interrupts is as safe as after a crash. */
  private readonly running = new AbortController();
  private readonly failures: unknown[] = [];
  private readonly allowance: { changes: number };
  private readonly outages: Listener | undefined;
  private monitor: Monitor | undefined;
  private copier: Copier | undefined;
  private points: PointKeeper | undefined;
  /** Every source has been read to the end that it had at the start. */
  private hasReadAll = false;
  private hasCaughtUp = false;
  /** A DDL with the action `stop` has ended the reading. */
  private hasMetStop = false;

  constructor(private readonly options: WorkerOptions) {
    setMaxListeners(0, this.reading.signal, this.running.signal);
    this.allowance = { changes: options.maxEvents ?? Number.POSITIVE_INFINITY };
    if (options.untilCaughtUp && options.maxDuration === undefined)
      this.outages = watchOutages((error) => this.reading.signal.aborted || this.fail(error));
  }

  async run(settings: Settings): Promise<WorkerResult> {
    if (this.options.untilCaughtUp) refuseEndlessSources(settings);
    const opened = await openWorkerStage(settings, this.listen, this.withRetry);
    const context = withEngines(opened.context);
    try {
      const work = this.work(context, opened.bareStore)
        .catch(this.fail)
        .then(() => this.closeMonitor());
      await Promise.race([work, this.graceAfterSignal()]);
      return this.result();
    } finally {
      this.reading.abort();
      this.running.abort();
      void this.points?.stop();
      const closing = Promise.allSettled([this.closeMonitor(), this.copier?.close(), context.engine.close()]);
      await Promise.race([closing, once(AbortSignal.timeout(1000), "abort")]);
    }
  }

  private async work(context: MergeContext, bareStore: Store): Promise<void> {
    const { maxDuration } = this.options;
    const { signal } = this.reading;
    if (maxDuration !== undefined) void pause(maxDuration, signal).then(() => this.reading.abort());
    for (const message of context.settings.notices) this.listen({ type: "notice", message });
    this.monitor = await (await import("../monitor/monitor.js")).startMonitor(context, bareStore);
    await context.binding.check();
    const dispatcher = await Dispatcher.start(context, this.fail);
    this.copier = new Copier(context, this.fail);
    this.points = new PointKeeper(context, this.fail, { reviewsFirst: true });
    const onCommit: OnCommit = ({ entries }) => dispatcher.merge(entries.map(({ table }) => table));
    const readStreams = (): Promise<void> => this.stageSources(context, onCommit);
    const catchUp = this.options.untilCaughtUp && new CatchUpReader({ context, signal, onCommit }, readStreams);
    const readers = catchUp ? [this.readToTheEnd(catchUp)] : [readStreams(), this.readDatabase(context, onCommit)];
    const polling = AbortSignal.any([signal, this.polling.signal]);
    setMaxListeners(0, polling);
    await Promise.all(
      [dispatcher.poll(polling), this.copier.run(polling), ...readers].map((task) => task.catch(this.fail)),
    );
    await dispatcher.close();
    let staged = await this.mergeTheRest(context);
    if (catchUp && (await catchUp.compareDoubted(Object.keys(staged.heads) as TableName[])))
      staged = await this.mergeTheRest(context);
    this.reading.abort();
    await this.points.stop();
    await tryToPublishPoints(context);
    await this.copyTheRest(context);
    if (!this.wasSignalled) await announceSnapshots(context);
    if (!this.hasReadAll || this.failures.length > 0) return;
    this.failures.push(...(await leftUnmerged(context.stage, staged)), ...(await leftInDoubt(context)));
    this.hasCaughtUp = this.failures.length === 0;
  }

  private async stageSources(context: MergeContext, onCommit: OnCommit): Promise<void> {
    const { allowance } = this;
    const options = { signal: this.reading.signal, allowance, onCommit, untilCaughtUp: this.options.untilCaughtUp };
    const stageSource = async ([name, open]: [string, OpenSource]): Promise<void> => {
      const own: MergeContext = { ...context, listen: (event) => this.listen(event, name) };
      const watch = this.monitor?.watchOf(name);
      const { stopped } = await stageJob(own, () => open(own, watch), { ...options, watch });
      this.hasMetStop ||= stopped;
      if (stopped || allowance.changes <= 0) this.reading.abort();
    };
    await Promise.all(configuredSources(context).map((source) => stageSource(source).catch(this.fail)));
  }

  private async readToTheEnd(reader: CatchUpReader): Promise<void> {
    this.failures.push(...(await reader.read()));
    this.hasReadAll = !this.reading.signal.aborted;
    this.polling.abort();
  }

  /** Loads the tables that have never been loaded, and from then on compares all tables with the database. */
  private async readDatabase(context: MergeContext, onCommit: OnCommit): Promise<void> {
    if (!context.settings.source.database) return;
    const { signal } = this.reading;
    const { loadNewTables } = await import("../initial-load/worker-load.js");
    const forEver = retryTransient(Number.POSITIVE_INFINITY, this.listen, signal);
    let checking: Promise<void> | undefined;
    const check = (): void => {
      checking ??= import("../verify/self-check.js")
        .then(({ checkInTurn }) => checkInTurn(context, signal))
        .catch(this.fail);
    };
    try {
      await forEver(() => loadNewTables({ context, signal, onCommit }, check));
      if (!signal.aborted) await announceSnapshots(context);
    } catch (error) {
      this.fail(error);
    }
    check();
    await checking;
  }

  /** Merges all that is staged now, and returns the manifest up to which that is. */
  private async mergeTheRest(outer: MergeContext): Promise<Manifest> {
    const staged = await outer.stage.newest();
    const retries = this.wasSignalled ? 0 : LAST_RETRIES;
    const context = { ...outer, withRetry: retryTransient(retries, this.listen, this.running.signal) };
    const tables = Object.keys(staged.heads) as TableName[];
    let isDown = false;
    await pLimit(mergeConcurrency(context.settings)).map(tables, async (table) => {
      if (isDown) return;
      const failure = await mergeJob(context, table, this.running.signal).catch((error: unknown) => {
        isDown = true;
        return error;
      });
      // A held table must not keep the others from being compared.
      if (isKind(failure, "held")) this.failures.push(failure);
      else if (failure) this.fail(failure);
      else if (!this.wasSignalled) await maintainIfDue(context, [table]);
    });
    return staged;
  }

  private async copyTheRest(context: MergeContext): Promise<void> {
    await this.copier?.stop();
    const { signal } = this.running;
    const retries = this.wasSignalled ? 0 : this.hasReadAll ? CATCH_UP_RETRIES : LAST_RETRIES;
    const withRetry = retryTransient(retries, this.listen, signal);
    this.failures.push(...(await updateCopies({ ...context, withRetry }, undefined, signal)));
  }

  private async graceAfterSignal(): Promise<void> {
    const { signal = new AbortController().signal } = this.options;
    if (!signal.aborted) await once(signal, "abort", { signal: this.running.signal });
    this.reading.abort();
    await pause(GRACE_MS, this.running.signal);
    this.listen({ type: "notice", message: "Stopping with work under way. Nothing is lost: the next run does it" });
  }

  private async closeMonitor(): Promise<void> {
    const { monitor } = this;
    this.monitor = undefined;
    await monitor?.close(endingOf(this.errors(), this.wasSignalled || this.hasMetStop));
  }

  private result(): WorkerResult {
    for (const failure of this.failures) if (!(failure instanceof StagemergeError)) throw failure;
    const errors = this.errors() as StagemergeError[];
    if (this.options.untilCaughtUp && !this.hasCaughtUp && errors.length === 0) errors.push(stoppedEarly());
    return { errors: [...new Map(errors.map((error) => [error.message, error])).values()] };
  }

  /** A worker that was told to stop has not failed if it leaves work for the next. */
  private errors(): unknown[] {
    return this.failures.filter((failure) => !this.wasSignalled || !isKind(failure, "transient", "held"));
  }

  private get wasSignalled(): boolean {
    return this.options.signal?.aborted === true;
  }

  /** `source` names the source whose reading has brought the event. */
  private readonly listen = (event: PipelineEvent, source?: string): void => {
    if (this.running.signal.aborted) return;
    this.options.listen?.(event);
    this.monitor?.listen(event, source);
    this.copier?.listen(event);
    this.points?.listen(event);
    this.outages?.(event);
  };

  private readonly withRetry = async <Result>(work: () => Promise<Result>): Promise<Result> => {
    const lastTries = retryTransient(LAST_RETRIES, this.listen, this.running.signal);
    const forEver = retryTransient(Number.POSITIVE_INFINITY, this.listen, this.reading.signal);
    return forEver(work).catch((error: unknown) =>
      isKind(error, "transient") ? lastTries(work) : Promise.reject(error),
    );
  };

  private readonly fail = (error: unknown): void => {
    this.failures.push(error);
    this.reading.abort();
  };
}
