import type { Headline } from "../../health/headline.js";
import { moment } from "./format.js";
import { type Content, Html, html } from "./html.js";
import { linkTo, type Query } from "./links.js";
import { SCRIPT } from "./script.js";
import { STYLE } from "./style.js";

export interface Frame {
  headline: Headline;
  query: Query;
  /** When the stage was last read. */
  readAt: number | undefined;
  isPaused: boolean;
}

/**
 * A whole page. The script matches old and new elements by their place, so each block has a slot that stays when
 * the block is empty. Otherwise a new warning would replace the search box while someone types in it.
 */
export function frame({ headline, query, readAt, isPaused }: Frame, blocks: Content[]): string {
  const title = [query.table, headline.text, "stagemerge"].filter(Boolean).join(" · ");
  const search = query.table || query.list ? linkTo({}, "search") : "#search";
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${new Html(STYLE)}</style>
<script type="module">${new Html(SCRIPT)}</script>
<body data-at="${moment(Date.now())}" ${isPaused && html`data-paused`}>
<header><div>
<a class="brand" href="${linkTo({})}">stagemerge</a>
<h1 class="${headline.level}"><span id="headline" role="status">${headline.text}</span></h1>
<p class="soft"><span id="read-at">${readAt !== undefined && `Stage read at ${moment(readAt)} UTC`}</span>
<a href="${search}">Find a table</a><button id="pause" type="button">Pause</button></p>
</div></header>
<p id="stale" class="note" role="alert"></p>
<noscript><p class="note warning">Without JavaScript this page does not renew itself. It was made at ${moment(Date.now())} UTC.</p></noscript>
<main>${blocks.map((block) => html`<div>${block}</div>`)}</main>
<footer class="soft">Times are UTC · <a href="metrics">Metrics</a></footer>
</html>`.markup;
}
