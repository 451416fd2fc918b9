import type { TableStatus } from "../../operations/status.js";
import type { StageSummary } from "../stage-reader.js";
import type { Minute, Timeline } from "../timeline.js";
import { lagChart, throughputChart } from "./charts.js";
import { moment, number, span } from "./format.js";
import { Html, html } from "./html.js";
import { card, copiesCard, ddlCard, discardsCard, messagesCard, pill, tablesCard } from "./lists.js";
import { STYLE } from "./style.js";

interface PageState {
  summary: StageSummary | undefined;
  timeline: Timeline;
  /** Why the summary is missing or old. */
  trouble: string | undefined;
  reloads: boolean;
}

const RELOAD_SECONDS = 10;

/** The whole page. It has no script, and its links are relative so that a proxy may serve it under any path. */
export function statusPage({ summary, timeline, trouble, reloads }: PageState): string {
  const [kind, verdict] = summary && !trouble ? verdictOn(summary.tables) : ["held", "Not ready"];
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
${reloads && html`<meta http-equiv="refresh" content="${RELOAD_SECONDS}">`}
<title>${verdict} · stagemerge</title>
<style>${new Html(STYLE)}</style>
<header>
  <h1>stagemerge</h1>${pill(kind, verdict)}
  <p class="soft">${summary && `As of ${moment(summary.at)} UTC · `}
    ${reloads ? html`<a href="still">Stop reloading</a>` : html`<a href="./">Keep reloading</a>`} ·
    <a href="metrics">Metrics</a></p>
</header>
<main>
  ${trouble && html`<p class="alert text" role="alert">${trouble}</p>`}
  ${summary && overview(summary, timeline.minutes())}
  ${messagesCard(timeline.messages)}
</main>
</html>`.markup;
}

function verdictOn(tables: TableStatus[]): [kind: string, verdict: string] {
  const drifted = tables.filter(({ state }) => state === "drifted").length;
  const failing = tables.flatMap(({ copies }) => copies.filter(({ problem }) => problem)).length;
  for (const state of ["held", "drifted", "untrusted", "paused", "behind", "snapshot"]) {
    if (state === "behind" && failing > 0) return ["held", `${failing} ${failing === 1 ? "copy" : "copies"} failing`];
    const { length } = tables.filter((table) => table.state === state);
    const others = state === "held" && drifted > 0 ? `, ${drifted} drifted` : "";
    const shown = state === "snapshot" ? "not live" : state;
    if (length > 0) return [state, `${length} ${length === 1 ? "table" : "tables"} ${shown}${others}`];
  }
  return tables.length > 0 ? ["quiet", "All merged"] : ["empty", "Waiting for changes"];
}

function overview({ tables, ddlReports, discards }: StageSummary, minutes: Minute[]): Html {
  const figures = {
    Tables: number(tables.length),
    "Merged in the last hour": number(minutes.reduce((sum, { merged }) => sum + merged, 0)),
    "Pending changes": number(tables.reduce((sum, { pendingChanges }) => sum + pendingChanges, 0)),
    "Longest lag": span(Math.max(0, ...tables.map(({ lagSeconds }) => lagSeconds))),
    "Discarded records": number(discards.reduce((sum, { count }) => sum + count, 0)),
  };
  const legend = html`<span class="staged">■</span> staged &nbsp;<span class="merged">■</span> merged, by this worker`;
  return html`
  <dl class="row figures">${Object.entries(figures).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>
  <div class="row halves">
    ${card("Changes per minute", legend, throughputChart(minutes))}
    ${card("Lag", "The longest wait of a staged batch", lagChart(minutes))}
  </div>
  ${tablesCard(tables)}${copiesCard(tables)}
  <div class="row halves">${ddlCard(ddlReports)}${discardsCard(discards)}</div>`;
}
