// The pieces that all pages are built of.
import type { Level, PartHealth } from "../../health/health.js";
import { moment, number, shortened, span, withCode } from "./format.js";
import { type Content, type Html, html } from "./html.js";
import { linkTo, type Query } from "./links.js";

export interface Column<Item> {
  name: string;
  /** `text` wraps, and takes a whole line on a phone. `title` wraps too, but leaves room there for a `badge`. */
  style?: "number" | "text" | "title" | "badge";
  cell(item: Item): Content;
  /** Shown in the place of `name`. */
  heading?: Html;
}

const PAGE_SIZE = 50;

export function card(title: string, aside: Content, body: Content): Html {
  return html`<section id="${title.toLowerCase().replaceAll(" ", "-")}" aria-label="${title}">
<div class="heading"><h2>${title}</h2><p class="soft">${aside}</p></div>${body}</section>`;
}

export function pill(level: Level | "plain", label: string): Html {
  return html`<span class="pill ${level}">${label}</span>`;
}

/** A box with what is the matter, since when, and the fix. */
export function note(
  title: Content,
  { level, since, cause, fix }: Pick<PartHealth, "level" | "since" | "cause" | "fix">,
  details?: Content,
  link?: Content,
): Html {
  // The age is hidden from screen readers, which would read an alert again whenever it grows.
  const age = since && span(Math.max(Date.now() - Date.parse(since), 0) / 1000);
  return html`<div class="note ${level}"><div class="heading"><h3>${title}${since && html` <span class="soft">since ${moment(since)} <span aria-hidden="true">(${age})</span></span>`}</h3>${link}</div>
${cause && html`<p class="text">${shortened(cause, 2000)}</p>`}${details}
${fix && html`<p class="text"><b>Fix:</b> ${withCode(fix)}</p>`}</div>`;
}

export function facts(style: "figures" | "facts", values: Record<string, Content>): Html {
  const shown = Object.entries(values).filter(([, value]) => value !== undefined && value !== null && value !== false);
  return html`<dl class="${style}">${shown.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

export function list<Item>(items: Item[], columns: Column<Item>[], ifNone: Content): Html {
  if (items.length === 0) return html`<p class="soft text">${ifNone}</p>`;
  const head = columns.map(
    ({ name, style, heading }) => html`<th scope="col" class="${style}">${heading ?? name}</th>`,
  );
  const cells = (item: Item): Content =>
    columns.map(({ name, style, cell }) => html`<td class="${style}" data-name="${name}">${cell(item)}</td>`);
  return html`<table><thead><tr>${head}</tr></thead><tbody>${items.map((item) => html`<tr>${cells(item)}</tr>`)}</tbody></table>`;
}

/** The items of the page that `query` asks for, or of the nearest that there is, and the links to its neighbours. */
export function paged<Item>(items: Item[], query: Query, anchor?: string): { shown: Item[]; pager: Content } {
  const last = Math.max(Math.ceil(items.length / PAGE_SIZE), 1);
  const page = Math.min(Math.max(Number.parseInt(query.page ?? "", 10) || 1, 1), last);
  const first = (page - 1) * PAGE_SIZE;
  const shown = items.slice(first, first + PAGE_SIZE);
  const link = (to: number, label: string): Content =>
    to >= 1 && to <= last && html`<a href="${linkTo({ ...query, page: String(to) }, anchor)}">${label}</a>`;
  const pager = html`<nav class="pager" aria-label="Pages"><span class="soft">${number(first + 1)} to ${number(first + shown.length)} of ${number(items.length)}</span>
${link(page - 1, "Previous")} ${link(page + 1, "Next")}</nav>`;
  return { shown, pager: last > 1 && pager };
}
