import pTimeout from "p-timeout";
import { withFix } from "../../model/errors.js";
import type { PipelineEvent } from "../../model/events.js";
import type { ReadingWatch } from "../../model/reading-watch.js";
import type { Store } from "../../model/store.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { CatalogKeeper } from "../catalog/catalog-keeper.js";
import { Freshness } from "../health/freshness/freshness.js";
import { describePart } from "../health/health.js";
import { StageReader, type StageSummary } from "../health/stage-reader.js";
import { WorkerHealth } from "../health/worker-health.js";
import type { Ending } from "../health/worker-records.js";
import { Metrics } from "./metrics.js";
import { StatusPages } from "./page/status-pages.js";
import { PeriodicTask } from "./periodic-task.js";
import { type Reply, type Routes, serve } from "./server.js";

export interface Monitor {
  /** The status page; undefined if `monitor.port` is off. */
  url: string | undefined;
  /** `source` names the source whose reading has brought the event. */
  listen(event: PipelineEvent, source?: string): void;
  watchOf(source: string): ReadingWatch | undefined;
  close(ending: Ending): Promise<void>;
}

/** The shortest pause between two reads of the stage, however busy the worker is. */
const HURRIED_MS = 5000;

/** A read costs several requests for each table, so a stage with many is read less often. */
const HURRIED_MS_PER_TABLE = 50;

/** A stage that is down must not keep the worker from stopping. */
const CLOSING_MS = 5000;

/** A run that has finished its work waits longer for a slow cluster, since what reads its tables comes next. */
const CATALOG_MS = 60_000;

/**
 * Keeps a worker's health, and the status page, metrics and freshness table that show it. The worker passes it every
 * event. `bareStore` is the stage's store without retries.
 */
export async function startMonitor(context: MergeContext, bareStore: Store): Promise<Monitor> {
  const settings = context.settings.monitor;
  const state = new MonitorState(context, bareStore);
  const server = settings.port === "off" ? undefined : await serve(state.routes(), settings, settings.port);
  if (server) context.listen({ type: "notice", message: `Status page: ${server.url}` });
  state.start();
  return {
    url: server?.url,
    listen: (event, source) => state.listen(event, source),
    watchOf: (source) => state.health.watchOf(source),
    async close(ending) {
      await Promise.all([server?.close(), pTimeout(state.end(ending), { milliseconds: CLOSING_MS, message: false })]);
      if (ending.how === "finished") await state.awaitCatalog();
      await state.close();
    },
  };
}

/** What the monitor knows. Requests are answered from the last summary of the stage. Only a table's page reads more. */
class MonitorState {
  readonly health: WorkerHealth;
  private readonly metrics = new Metrics(() => this.health.health());
  private readonly pages: StatusPages;
  private readonly reader: StageReader;
  private readonly freshness: Freshness | undefined;
  private readonly catalog: CatalogKeeper | undefined;
  private readonly reading: PeriodicTask;
  /** It is a task of its own, so that analysts hear of a stage that can no longer be read. */
  private readonly publishing: PeriodicTask;
  private summary: StageSummary | undefined;

  constructor(
    private readonly context: MergeContext,
    bareStore: Store,
  ) {
    const { refresh } = context.settings.monitor;
    this.health = new WorkerHealth(context, bareStore, () => this.publishing.hurry());
    this.pages = new StatusPages(context.stage, () => ({ health: this.health.health(), summary: this.summary }));
    this.reader = new StageReader(context);
    this.freshness = Freshness.of(context);
    this.catalog = CatalogKeeper.of(context);
    const hurriedMs = (): number => Math.max(HURRIED_MS, HURRIED_MS_PER_TABLE * (this.summary?.tables.length ?? 0));
    this.reading = new PeriodicTask(() => this.read(), { calmMs: refresh, hurriedMs });
    this.publishing = new PeriodicTask(() => this.publish(), { calmMs: 2 * refresh, hurriedMs: () => 0 });
  }

  start(): void {
    for (const task of [this.health, this.reading, this.publishing]) task.start();
  }

  listen(event: PipelineEvent, source?: string): void {
    this.health.listen(event, source);
    this.metrics.listen(event);
    this.pages.listen(event);
    if (event.type === "merged" || event.type === "point") this.catalog?.expectNews();
    if (event.type !== "notice" && event.type !== "retrying") this.reading.hurry();
  }

  async end(ending: Ending): Promise<void> {
    this.pages.close();
    const published = this.publishing.stop();
    await Promise.all([this.health.end(ending, this.reading.stop()), published]);
    await Promise.all([this.publish(), this.catalog?.update()]);
  }

  async awaitCatalog(): Promise<void> {
    const message = "The catalog is not up to date, as the cluster is slow. The next run goes on with it.";
    const fallback = (): void => this.context.listen({ type: "notice", message });
    if (this.catalog) await pTimeout(this.catalog.update(), { milliseconds: CATALOG_MS, fallback });
  }

  async close(): Promise<void> {
    await this.catalog?.close();
  }

  routes(): Routes {
    const { registry } = this.metrics;
    return {
      ...this.pages.routes(),
      "/metrics": async () => ({ status: 200, type: registry.contentType, body: await registry.metrics() }),
      "/healthz": () => ({ status: 200, body: "ok\n" }),
      "/readyz": () => this.readiness(),
    };
  }

  private async read(): Promise<void> {
    this.health.beginsReading();
    try {
      // A stage that the settings do not match gets no record of this worker.
      await this.context.binding.check();
      this.summary = await this.reader.read();
    } catch (error) {
      return this.health.couldNotRead(error);
    }
    const { summary } = this;
    this.health.hasRead(summary);
    this.metrics.record(summary);
    if (this.context.settings.monitor.port !== "off") this.pages.record(summary);
    this.publishing.hurry();
    // Not awaited: a slow cluster must not delay the next reading.
    void this.catalog?.update();
  }

  private async publish(): Promise<void> {
    const { summary } = this;
    if (summary) await this.freshness?.publish(() => this.health.health(), summary.at);
  }

  private readiness(): Reply {
    const lines = this.health
      .obstacles()
      .map((part) => withFix({ message: describePart(part) + (part.cause ? `: ${part.cause}` : ""), fix: part.fix }));
    return { status: lines.length > 0 ? 503 : 200, body: `${lines.join("\n") || "ok"}\n` };
  }
}
