import pTimeout from "p-timeout";
import { messageOf } from "../../model/errors.js";
import type { Listener, PipelineEvent } from "../../model/events.js";
import type { MergeContext } from "../../pipeline/commit/context.js";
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

/** The least pause between two readings of the stage, however busy the worker is. */
const HURRIED_MS = 5000;

/** A reading counts for three `monitor.refresh` pauses, and for this long more, since folding can delay the next. */
const GRACE_MS = 30_000;

/** A stage that is down must not keep the worker from stopping. */
const CLOSING_MS = 5000;

/** Called by `run`, which passes it every event. */
export async function startMonitor(context: MergeContext): Promise<Monitor> {
  const settings = context.settings.monitor;
  const watch = new Watch(context);
  const server = settings.port === "off" ? undefined : await serve(watch.routes(), settings, settings.port);
  if (server) context.listen({ type: "notice", message: `Status page: ${server.url}` });
  const pacer = new PeriodicTask(() => watch.refresh(), { calmMs: settings.refresh, hurriedMs: HURRIED_MS });
  return {
    url: server?.url,
    listen(event) {
      watch.listen(event);
      if (event.type !== "notice" && event.type !== "retrying") pacer.hurry();
    },
    async close() {
      const finishing = pacer.stop().then(() => watch.registering);
      await Promise.all([server?.close(), pTimeout(finishing, { milliseconds: CLOSING_MS, message: false })]);
    },
  };
}

/** Requests are answered from the last reading, so no number of them costs a call to the bucket. */
class Watch {
  registering: Promise<void> | undefined;
  private readonly metrics = new Metrics();
  private readonly timeline = new Timeline();
  private readonly reader: StageReader;
  private readonly freshness: Freshness | undefined;
  private reading: StageSummary | undefined;
  private fault: string | undefined;
  /** The cluster is asked at the start and after a merge, but not while it may be idle or down. */
  private mayAskCluster = true;

  constructor(private readonly context: MergeContext) {
    this.reader = new StageReader(context.stage);
    this.freshness = Freshness.of(context);
  }

  listen(event: PipelineEvent): void {
    this.metrics.listen(event);
    this.timeline.listen(event);
    if (event.type === "merged") this.mayAskCluster = true;
  }

  async refresh(): Promise<void> {
    try {
      this.reading = await this.reader.read();
      this.fault = undefined;
    } catch (error) {
      this.fault = messageOf(error);
      return;
    }
    const { reading } = this;
    this.metrics.note(reading);
    this.timeline.note(reading);
    await this.freshness?.publish(() => reading.tables, reading.at, this.expiryOf(reading));
    if (!this.mayAskCluster) return;
    this.mayAskCluster = false;
    // Not awaited: a slow cluster must not delay the next heartbeat.
    this.registering = Promise.resolve(this.registering).then(() => this.freshness?.register(this.context.engine));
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
    const { reading, timeline } = this;
    const body = statusPage({ reading, timeline, reloads, trouble: this.trouble() });
    return { status: 200, type: "text/html; charset=utf-8", body };
  }

  private trouble(): string | undefined {
    if (this.fault) return `The stage cannot be read: ${this.fault}`;
    if (!this.reading) return "The stage has not been read yet.";
    return Date.now() > this.expiryOf(this.reading) ? "The stage has stopped answering." : undefined;
  }

  private expiryOf({ at }: StageSummary): number {
    return at + 3 * this.context.settings.monitor.refresh + GRACE_MS;
  }
}
