import type { PipelineEvent } from "../../../model/events.js";
import type { Stage } from "../../../pipeline/stage/stage.js";
import { headline } from "../../health/headline.js";
import type { StageSummary } from "../../health/stage-reader.js";
import type { Reply, Routes } from "../server.js";
import { TableDetailsReader } from "../table-details.js";
import { Timeline } from "../timeline.js";
import { attention, outageNotes } from "./attention.js";
import { frame } from "./frame.js";
import { type Content, html } from "./html.js";
import { linkTo, parseQuery, tableLink } from "./links.js";
import { overview } from "./overview.js";
import type { Message, PageState } from "./page-state.js";
import { ddlCard, discardsCard, recordsOfTable } from "./record-lists.js";
import { tablePage } from "./table-page.js";

const MESSAGES_KEPT = 10;

/** The status page: the overview, each table's page, and the whole lists of DDL and discards. */
export class StatusPages {
  private readonly timeline: Timeline;
  private readonly details: TableDetailsReader;
  private readonly closing = new AbortController();
  private messages: Message[] = [];
  private uncounted: StageSummary | undefined;
  private isCounting = false;

  constructor(
    private readonly stage: Stage,
    private readonly view: () => Pick<PageState, "health" | "summary">,
  ) {
    this.timeline = new Timeline(stage);
    this.details = new TableDetailsReader(stage.store);
  }

  listen(event: PipelineEvent): void {
    if (event.type !== "notice" && event.type !== "retrying") return;
    const text = event.type === "notice" ? event.message : event.error.message;
    const others = this.messages.filter((message) => message.text !== text);
    this.messages = [{ at: Date.now(), kind: event.type, text }, ...others].slice(0, MESSAGES_KEPT);
  }

  /** Brings the last hour's figures up to date in the background, since the first time may take long. */
  record(summary: StageSummary): void {
    this.uncounted = summary;
    if (!this.isCounting) void this.count();
  }

  routes(): Routes {
    return { "/": (query) => this.answer(query, false), "/still": (query) => this.answer(query, true) };
  }

  close(): void {
    this.closing.abort();
  }

  private async count(): Promise<void> {
    this.isCounting = true;
    while (this.uncounted) {
      const { tables } = this.uncounted;
      this.uncounted = undefined;
      await this.timeline.update(tables, this.closing.signal);
    }
    this.isCounting = false;
  }

  private async answer(parameters: URLSearchParams, isPaused: boolean): Promise<Reply> {
    const { timeline, messages } = this;
    const { health, summary: read } = this.view();
    // The zeros of a stage that is gone would look like those of a new one.
    const summary = read?.lostStage ? undefined : read;
    const query = parseQuery(parameters);
    const state = { health, headline: headline(health), summary, timeline, messages, query };
    const blocks = await this.blocksOf(state);
    const missing = [
      attention(outageNotes(state)),
      html`<section><p class="text">There is no table <b>${query.table}</b> in this stage.
<a href="${linkTo({ q: query.table }, "tables")}">Search for it</a></p></section>`,
    ];
    const body = frame({ ...state, readAt: summary?.at, isPaused }, blocks ?? missing);
    return { status: blocks ? 200 : 404, type: "text/html; charset=utf-8", body };
  }

  /** Undefined if the query names a table that the stage does not have. */
  private async blocksOf(state: PageState): Promise<Content[] | undefined> {
    const { health, summary, query } = state;
    if (!summary) return overview(state);
    const status = health.tables.find(({ table }) => table === query.table?.toLowerCase());
    if (query.table && !status) return undefined;
    const records = status ? recordsOfTable(summary, status.table, this.stage.knownHead(status.table)) : summary;
    if (query.list === "ddl" || query.list === "discards") {
      const back = status ? tableLink(status.table) : html`<a href="${linkTo({})}">Overview</a>`;
      return [back, (query.list === "ddl" ? ddlCard : discardsCard)(records, query)];
    }
    return status
      ? tablePage(state, status, records, await this.details.read(status.table, summary.at))
      : overview(state);
  }
}
