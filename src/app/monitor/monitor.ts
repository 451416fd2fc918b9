import pTimeout from "p-timeout";
import { messageOf } from "../../model/errors.js";
import type { Listener, PipelineEvent } from "../../model/events.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { CatalogKeeper } from "../catalog/catalog-keeper.js";
import { Freshness } from "./freshness/freshness.js";
import { Metrics } from "./metrics.js";
import { statusPage } from "./page/status-page.js";
import { PeriodicTask } from "./periodic-task.js";
import { type Reply, type Routes, serve } from "./server.js";
import { StageReader, type StageSummary } from "./stage-reader.js";
import { Timeline } from "./timeline.js";

export interface Monitor {
  /** The status page; undefined if `monitor.port` is off. */
  url: string | undefined;
  listen: Listener;
  close(): Promise<void>;
}

/** The shortest pause between two reads of the stage, however busy the worker is. */
const HURRIED_MS = 5000;

/** A summary is valid for three `monitor.refresh` pauses and this much longer, since folding can delay the next. */
const GRACE_MS = 30_000;

/** A stage that is down must not keep the worker from stopping. */
const CLOSING_MS = 5000;

/** Keeps a worker's status page, metrics and freshness table up to date. The worker passes it every event. */
export async function startMonitor(context: MergeContext): Promise<Monitor> {
  const settings = context.settings.monitor;
  const state = new MonitorState(context);
  const server = settings.port === "off" ? undefined : await serve(state.routes(), settings, settings.port);
  if (server) context.listen({ type: "notice", message: `Status page: ${server.url}` });
  const refreshing = new PeriodicTask(() => state.refresh(), { calmMs: settings.refresh, hurriedMs: HURRIED_MS });
  return {
    url: server?.url,
    listen(event) {
      state.listen(event);
      if (event.type !== "notice" && event.type !== "retrying") refreshing.hurry();
    },
    async close() {
      const finishing = refreshing.stop().then(() => state.catalog?.update());
      await Promise.all([server?.close(), pTimeout(finishing, { milliseconds: CLOSING_MS, message: false })]);
      await state.catalog?.close();
    },
  };
}

/** What the monitor knows. Requests are answered from the last summary of the stage, so they cost no call to the bucket. */
class MonitorState {
  readonly catalog: CatalogKeeper | undefined;
  private readonly metrics = new Metrics();
  private readonly timeline = new Timeline();
  private readonly reader: StageReader;
  private readonly freshness: Freshness | undefined;
  private summary: StageSummary | undefined;
  private readError: string | undefined;

  constructor(private readonly context: MergeContext) {
    this.reader = new StageReader(context);
    this.freshness = Freshness.of(context);
    this.catalog = CatalogKeeper.of(context);
  }

  listen(event: PipelineEvent): void {
    this.metrics.listen(event);
    this.timeline.listen(event);
    if (event.type === "merged") this.catalog?.expectNews();
  }

  async refresh(): Promise<void> {
    try {
      this.summary = await this.reader.read();
      this.readError = undefined;
    } catch (error) {
      this.readError = messageOf(error);
      return;
    }
    const { summary } = this;
    this.metrics.record(summary);
    this.timeline.record(summary);
    await this.freshness?.publish(() => summary.tables, summary.at, this.expiryOf(summary));
    // Not awaited: a slow cluster must not delay the next heartbeat.
    void this.catalog?.update();
  }

  routes(): Routes {
    const { registry } = this.metrics;
    return {
      "/": () => this.page({ reloads: true }),
      "/still": () => this.page({ reloads: false }),
      "/metrics": async () => ({ status: 200, type: registry.contentType, body: await registry.metrics() }),
      "/healthz": () => ({ status: 200, body: "ok\n" }),
      "/readyz": () => {
        const trouble = this.trouble();
        return { status: trouble ? 503 : 200, body: `${trouble ?? "ok"}\n` };
      },
    };
  }

  private page({ reloads }: { reloads: boolean }): Reply {
    const { summary, timeline } = this;
    const body = statusPage({ summary, timeline, reloads, trouble: this.trouble() });
    return { status: 200, type: "text/html; charset=utf-8", body };
  }

  private trouble(): string | undefined {
    if (this.readError) return `The stage cannot be read: ${this.readError}`;
    if (!this.summary) return "The stage has not been read yet.";
    return Date.now() > this.expiryOf(this.summary) ? "The stage has stopped answering." : undefined;
  }

  private expiryOf({ at }: StageSummary): number {
    return at + 3 * this.context.settings.monitor.refresh + GRACE_MS;
  }
}
