import { remergeJob } from "../../jobs/remerge.js";
import type { QueryResult } from "../model/engine.js";
import { ENGINE_NAMES, type EngineName, type Engines } from "../model/engines.js";
import { StagemergeError } from "../model/errors.js";
import { type Listener, type MergeCounts, NO_MERGE_COUNTS } from "../model/events.js";
import { retryTransient } from "../model/retry.js";
import { parseTableName, type TableName } from "../model/table-name.js";
import { type LogEntry, logAction, readLog } from "../pipeline/commit/audit-log.js";
import type { MergeContext } from "../pipeline/commit/merge-context.js";
import type { Remerge } from "../pipeline/commit/remerge-scope.js";
import { TableLog } from "../pipeline/commit/table-log.js";
import { unknownTable } from "../pipeline/commit/table-merger.js";
import {
  acknowledgeDdl,
  awaitingReview,
  type DdlReport,
  listDdlReports,
  recordSkip,
  reportWithId,
} from "../pipeline/stage/ddl/ddl-reports.js";
import { type DiscardGroup, deleteDiscards, listDiscards } from "../pipeline/stage/discards.js";
import { checkSettings, loadSettings } from "../settings/load-settings.js";
import type { Settings, SettingsInput } from "../settings/settings.js";
import type { DroppedSlot } from "./capture/drop-slot.js";
import { type SlotStatus, slotStatus } from "./capture/slot-status.js";
import { Catalog, type RegisterResult } from "./catalog/catalog.js";
import { updateCopies } from "./copies/update-copies.js";
import type { VerifyCopiesOptions, VerifyCopiesResult } from "./copies/verify-copies.js";
import type { EraseOptions, EraseResult } from "./erase/erase.js";
import type { FeedOptions, Transaction } from "./feed/transaction.js";
import { publishFreshness } from "./health/freshness/freshness.js";
import type { HealthReport } from "./health/read-health.js";
import type { SnapshotOptions, SnapshotResult } from "./initial-load/snapshot.js";
import type { Places } from "./move/move-pipeline.js";
import type { MoveResult } from "./move/move-table.js";
import { openStage, type StageContext, withEngines } from "./open-stage.js";
import { type ListedBatch, type ListedChange, listBatches, listChanges, traceKey } from "./operations/batches.js";
import { type DropPreview, drop, previewDrop } from "./operations/drop.js";
import { beginEpoch, type EpochOptions } from "./operations/epoch.js";
import { countMerges, type LoadOptions, type LoadResult, load } from "./operations/load.js";
import { type ReleaseResult, release } from "./operations/release.js";
import { previewRemerge, type RemergePreview } from "./operations/remerge.js";
import { status, type TableStatus } from "./operations/status.js";
import { type SweepOptions, sweep } from "./operations/sweep.js";
import { type Point, type PointStatus, pointStatus } from "./points/point-status.js";
import { tryToPublishPoints } from "./points/publish.js";
import type { VerifyAllResult, VerifyOptions, VerifyResult } from "./verify/verify.js";
import type { WorkerOptions, WorkerResult } from "./worker/run-worker.js";

/** Enough retries to ride out a short outage, and few enough to report a wrong address within seconds. */
const COMMAND_RETRIES = 4;

export interface OpenOptions {
  /** A settings file. By default `stagemerge.yaml` in the working folder, if there is one. */
  config?: string;
  /** Settings in place of a file. */
  settings?: SettingsInput;
  listen?: Listener;
}

export interface QueryOptions {
  consistent?: boolean;
}

export interface MoveOptions extends Places {
  /** By default, every table that the settings give to the engine `to`. */
  table?: string;
  to?: EngineName;
}

/** One stage and its tables. Each method is a command of the CLI; a table is named `catalog.schema.table`. */
export class Stagemerge {
  private engine: Engines | undefined;

  private constructor(
    /** @internal */
    readonly context: StageContext,
  ) {}

  static async open({ config, settings, listen = () => {} }: OpenOptions = {}): Promise<Stagemerge> {
    const checked = await (settings ? checkSettings(settings) : loadSettings(config));
    return new Stagemerge(await openStage(checked, listen, retryTransient(COMMAND_RETRIES, listen)));
  }

  get settings(): Settings {
    return this.context.settings;
  }

  /** Stages files and folders, and merges all that waits. Bad input and held tables are in the result's `errors`. */
  async load(paths: string[], options: LoadOptions = {}): Promise<LoadResult> {
    return load(await this.withEngine(), paths, options);
  }

  /** The worker: stages every source in the settings and merges, until a limit, `signal` or a record stops it. */
  async run(options: Omit<WorkerOptions, "listen"> = {}): Promise<WorkerResult> {
    const { runWorker } = await import("./worker/run-worker.js");
    return runWorker(this.settings, { ...options, listen: this.context.listen });
  }

  /** The initial load: loads the rows that the source has now, from `source.database` or from exports. */
  async snapshot(options: SnapshotOptions = {}): Promise<SnapshotResult> {
    const context = await this.withEngine();
    const result = await (await import("./initial-load/snapshot.js")).snapshot(context, options);
    if (options.signal?.aborted) return result;
    return { ...result, errors: [...result.errors, ...(await updateCopies(context, undefined, options.signal))] };
  }

  async verify(table: string, options: VerifyOptions = {}): Promise<VerifyResult> {
    const result = await (await import("./verify/verify.js")).verify(await this.withEngine(), table, options);
    await this.passOnRepairs([result]);
    return result;
  }

  /** Compares every table whose name matches `pattern` with `source.database`, a few at a time. */
  async verifyAll(pattern = "*.*", options: VerifyOptions = {}): Promise<VerifyAllResult> {
    const result = await (await import("./verify/verify.js")).verifyAll(await this.withEngine(), pattern, options);
    await this.passOnRepairs(result.tables);
    return result;
  }

  /** Compares the copies of every table whose name matches `pattern` with that table. */
  async verifyCopies(pattern = "*.*", options: VerifyCopiesOptions = {}): Promise<VerifyCopiesResult> {
    return (await import("./copies/verify-copies.js")).verifyCopies(await this.withEngine(), pattern, options);
  }

  /** Reads `source.kafka` or `source.dataStream` as whole transactions, and stages nothing. */
  async *transactions(options: FeedOptions = {}): AsyncIterable<Transaction> {
    yield* (await import("./feed/read-transactions.js")).readTransactions(this.context, options);
  }

  /** With `consistent`, it reads at the newest consistent point that has all its tables, and fails if there is none. */
  async query(sql: string, { consistent }: QueryOptions = {}): Promise<QueryResult & { point?: Point }> {
    const context = await this.withEngine();
    return consistent ? (await import("./points/query.js")).queryAtPoint(context, sql) : context.engine.query(sql);
  }

  /** The published consistent points, or why there are none. */
  points(): Promise<PointStatus> {
    return pointStatus(this.context);
  }

  status(): Promise<TableStatus[]> {
    return status(this.context);
  }

  /** The tables' status, with the health of the workers, the sources, the stage, the queue and the engines. */
  async health(): Promise<HealthReport> {
    return (await import("./health/read-health.js")).healthReport(this.context);
  }

  /** Asks the source how much WAL it keeps for capture. Null if the stage has no slot. */
  slotStatus(): Promise<SlotStatus | null> {
    return slotStatus(this.context);
  }

  /** Removes capture's slot and publications from the source, without asking. */
  async dropSlot(): Promise<DroppedSlot> {
    const dropped = await (await import("./capture/drop-slot.js")).dropSlot(this.context);
    await publishFreshness(this.context);
    return dropped;
  }

  async remerge(table: string, options: Remerge = {}): Promise<MergeCounts> {
    const name = await this.stagedTable(table);
    const { context, tables } = countMerges(await this.withEngine());
    await remergeJob(context, name, options);
    await publishFreshness(context);
    await this.updateCopiesOf(name);
    return tables[name] ?? NO_MERGE_COUNTS;
  }

  async previewRemerge(table: string, options: Remerge = {}): Promise<RemergePreview> {
    return previewRemerge(await this.withEngine(), parseTableName(table), options);
  }

  /** Drops a target table without asking. Its batches stay in the stage, and it is held until it is filled again. */
  async drop(table: string): Promise<DropPreview> {
    const result = await drop(await this.withEngine(), await this.stagedTable(table));
    await publishFreshness(await this.withEngine());
    return result;
  }

  async previewDrop(table: string): Promise<DropPreview> {
    return previewDrop(this.context, await this.stagedTable(table));
  }

  /** Removes rows or columns from a table and from the stage without asking, and keeps them out from then on. */
  async erase(table: string, options: EraseOptions): Promise<EraseResult> {
    const name = await this.stagedTable(table);
    return (await import("./erase/erase.js")).erase(await this.withEngine(), name, options);
  }

  async previewErase(table: string, options: EraseOptions): Promise<EraseResult> {
    const name = await this.stagedTable(table);
    return (await import("./erase/erase.js")).previewErase(await this.withEngine(), name, options);
  }

  /** Lets new changes to erased keys or columns in again. */
  async liftErasure(table: string, options: EraseOptions): Promise<void> {
    const name = await this.stagedTable(table);
    await (await import("./erase/erase.js")).liftErasure(await this.withEngine(), name, options);
  }

  async release(table: string): Promise<ReleaseResult> {
    const result = await release(await this.withEngine(), parseTableName(table));
    await publishFreshness(this.context);
    const [copyError] = await updateCopies(await this.withEngine(), [parseTableName(table)]);
    return { ...result, error: result.error ?? copyError };
  }

  batches(table?: string): Promise<ListedBatch[]> {
    return listBatches(this.context.stage, { table: table === undefined ? undefined : parseTableName(table) });
  }

  records(batch: number, table?: string): AsyncIterable<ListedChange> {
    return listChanges(this.context.stage, { batch, table: table === undefined ? undefined : parseTableName(table) });
  }

  trace(table: string, key: Record<string, string>): AsyncIterable<ListedChange> {
    return traceKey(this.context.stage, parseTableName(table), key);
  }

  discards(): AsyncIterable<DiscardGroup> {
    return listDiscards(this.context.stage.store);
  }

  async clearDiscards(id: string): Promise<void> {
    await deleteDiscards(this.context.stage.store, id);
    await tryToPublishPoints(this.context);
  }

  ddlReports(): Promise<DdlReport[]> {
    return listDdlReports(this.context.stage.store);
  }

  /** The statements that were not applied and still need a person, oldest first. */
  async ddlAwaitingReview(): Promise<DdlReport[]> {
    return awaitingReview(this.context.stage.store, await this.ddlReports());
  }

  /** Records that these statements have been dealt with, which ends their warning. It changes no table. */
  async acknowledgeDdl(ids: string[]): Promise<void> {
    const reports = await this.ddlReports();
    for (const { id } of ids.map((id) => reportWithId(reports, id))) await acknowledgeDdl(this.context.stage.store, id);
  }

  /** Skips one DDL from now on. The changes that it held are merged by the next run. */
  async skipDdl(id: string): Promise<DdlReport> {
    const report = reportWithId(await this.ddlReports(), id);
    await recordSkip(this.context.stage.store, report);
    const heads = Object.entries((await this.context.stage.newest()).heads);
    const [table] =
      heads.find(([, { source }]) => `.${report.table}`.endsWith(`.${source.schema}.${source.name}`)) ?? [];
    if (table) await logAction(this.context.stage.store, table as TableName, "skip-ddl", report.statement);
    return report;
  }

  async beginEpoch(options: EpochOptions = {}): Promise<string[]> {
    const tables = await beginEpoch(this.context.stage, options);
    for (const table of tables)
      await logAction(this.context.stage.store, table, "epoch", options.same ? "The log goes on" : undefined);
    return tables;
  }

  async sweep(table: string, options: SweepOptions = {}): Promise<void> {
    await sweep(await this.withEngine(), await this.stagedTable(table), options);
    await publishFreshness(this.context);
    await this.updateCopiesOf(parseTableName(table));
  }

  /** Stops merging into a table, in every worker. Its changes are still staged. */
  pause(table: string): Promise<void> {
    return this.setPaused(table, true);
  }

  resume(table: string): Promise<void> {
    return this.setPaused(table, false);
  }

  async log(table: string): Promise<LogEntry[]> {
    return readLog(this.context.stage.store, await this.stagedTable(table));
  }

  /**
   * Moves a table `to` an engine, or the `stage` and the `lake` to other places, with nothing loaded again.
   * Afterwards, change the settings as the result says, and open another `Stagemerge`.
   */
  async move({ table, to, stage, lake }: MoveOptions): Promise<MoveResult> {
    const hasPlaces = stage !== undefined || lake !== undefined;
    if (hasPlaces && table === undefined && to === undefined)
      return (await import("./move/move-pipeline.js")).movePipeline(this.context, { stage, lake });
    if (hasPlaces || !to || !ENGINE_NAMES.includes(to)) {
      throw new StagemergeError("config", "A move takes either an engine or new places", {
        fix: "Run `stagemerge move TABLE --to spark`, or `--to embedded`, or `stagemerge move --stage URL --lake URL`.",
      });
    }
    const name = table === undefined ? undefined : await this.stagedTable(table);
    return (await import("./move/move-table.js")).moveTables(this.context, to, name);
  }

  /** Checks every name that Spark's catalog should have for the embedded engine's tables, and adds those that it lacks. */
  async register(): Promise<RegisterResult> {
    const catalog = new Catalog(this.context);
    return this.context.withRetry(() => catalog.update({ again: true })).finally(() => catalog.close());
  }

  /** Ties the stage to the engine that the settings now name. */
  rebind(): Promise<void> {
    return this.context.binding.rebind();
  }

  async close(): Promise<void> {
    const { engine } = this;
    this.engine = undefined;
    await engine?.close();
  }

  private async updateCopiesOf(table: TableName): Promise<void> {
    const [error] = await updateCopies(await this.withEngine(), [table]);
    if (error) throw error;
  }

  private async passOnRepairs(results: VerifyResult[]): Promise<void> {
    const repaired = results.filter(({ repairedRows }) => repairedRows > 0).map(({ table }) => table);
    for (const { message } of await updateCopies(await this.withEngine(), repaired))
      this.context.listen({ type: "notice", message });
  }

  private async setPaused(table: string, paused: boolean): Promise<void> {
    const name = await this.stagedTable(table);
    await new TableLog(this.context.stage.store, name).setPaused(paused);
    await logAction(this.context.stage.store, name, paused ? "pause" : "resume");
    await publishFreshness(this.context);
  }

  private async stagedTable(table: string): Promise<TableName> {
    const name = parseTableName(table);
    if ((await this.context.stage.newest()).heads[name]) return name;
    throw unknownTable(name);
  }

  /** @internal */
  async withEngine(): Promise<MergeContext> {
    await this.context.binding.read();
    this.engine ??= withEngines(this.context).engine;
    return { ...this.context, engine: this.engine };
  }
}
