import { copyHealth, type Health, LEVELS, type PartHealth } from "../../health/health.js";
import { describeSnapshots } from "../../operations/only-snapshot.js";
import type { TableStatus } from "../../operations/status.js";
import { TURNED_OFF } from "../../points/obstacles.js";
import type { PointStatus } from "../../points/point-status.js";
import type { Minute, Timeline } from "../timeline.js";
import { allNotes, attention } from "./attention.js";
import { lagChart, throughputChart } from "./charts.js";
import { type Column, card, facts, list, pill } from "./elements.js";
import { moment, number, plural, shortened, span, withCode } from "./format.js";
import { type Content, type Html, html } from "./html.js";
import { linkTo, tableLink } from "./links.js";
import type { Message, PageState } from "./page-state.js";
import { ddlCard, discardsCard } from "./record-lists.js";
import { tablesCard } from "./table-list.js";

const COPIES_SHOWN = 10;
const SNAPSHOTS_SHOWN = 3;

/** The blocks of the first page. Until the stage has been read, it has no figures, which would only be zeros. */
export function overview(state: PageState): Content[] {
  const { health, summary, timeline, messages, query } = state;
  const minutes = timeline.minutes();
  const legend = html`<span class="staged">■</span> staged &nbsp;<span class="merged">■</span> merged`;
  return [
    attention(allNotes(state)),
    partsCard(health),
    summary &&
      facts("figures", {
        Tables: number(health.tables.length),
        "Merged in the last hour": mergedLately(timeline, minutes),
        "Pending changes": number(health.tables.reduce((sum, { pendingChanges }) => sum + pendingChanges, 0)),
        "Longest lag": span(health.tables.reduce((most, { lagSeconds }) => Math.max(most, lagSeconds), 0)),
        "Discarded records": number(summary.discards.reduce((sum, { count }) => sum + count, 0)),
      }),
    summary &&
      html`<div class="halves">${card("Changes per minute", legend, throughputChart(minutes))}${card("Lag", "The longest wait of a staged batch", lagChart(minutes))}</div>`,
    health.tables.length > 0 && pointLine(summary?.consistency),
    snapshotNotes(health.tables),
    summary && tablesCard(health, timeline, query),
    copiesCard(health.tables),
    summary && html`<div class="halves">${ddlCard(summary, query)}${discardsCard(summary, query)}</div>`,
    messagesCard(messages),
  ];
}

function partsCard(health: Health): Content {
  const services = health.services.filter(({ kind }) => kind !== "discards" && kind !== "ddl");
  const part = ({ title, level, state, since, cause, heardAt }: PartHealth): Html =>
    html`<li><b>${title.replace(/^the (.)/, (_, first: string) => first.toUpperCase())}</b> ${pill(level, state)}
${since && html`<small>since ${moment(since)}</small>`}${heardAt && html`<small>last heard ${moment(heardAt)}</small>`}${level === "busy" && cause && html`<small>${shortened(cause)}</small>`}</li>`;
  return (
    services.length > 0 &&
    html`<section id="parts" aria-label="Parts"><ul class="parts">${services.map(part)}</ul></section>`
  );
}

/** Points are information, so the line has no colour whatever it says. */
function pointLine(consistency: PointStatus | undefined): Content {
  if (!consistency || consistency.obstacle === TURNED_OFF) return undefined;
  const {
    points: [newest],
    obstacle,
  } = consistency;
  const leftOut = Object.keys(newest?.leftOut ?? {}).length;
  const point =
    newest &&
    html`${newest.number}${newest.time && `, as of ${moment(newest.time)}`}, with ${plural(Object.keys(newest.versions).length, "table")}${leftOut > 0 && ` and without ${number(leftOut)}`}.`;
  const why =
    obstacle && withCode(`${newest ? "No new one comes" : "None"}: ${obstacle.message}. ${obstacle.fix ?? ""}`);
  return html`<section aria-label="Consistent point"><p class="text"><b>Newest consistent point</b> ${point} <span class="soft">${why}</span></p></section>`;
}

function snapshotNotes(tables: TableStatus[]): Content {
  const snapshots = tables.filter(({ snapshot }) => snapshot);
  const rest = snapshots.length - SNAPSHOTS_SHOWN;
  return [
    describeSnapshots(snapshots.slice(0, SNAPSHOTS_SHOWN)).map(
      (text) => html`<p class="note busy text">${withCode(text)}</p>`,
    ),
    rest > 0 && html`<p><a href="${linkTo({ state: "snapshot" }, "tables")}">${number(rest)} more like that</a></p>`,
  ];
}

function mergedLately({ coverage }: Timeline, minutes: Minute[]): string {
  const merged = number(minutes.reduce((sum, minute) => sum + minute.merged, 0));
  return { none: "…", part: `≥ ${merged}`, all: merged }[coverage];
}

/** The worst copies of these tables. */
export function copiesCard(tables: TableStatus[], most = COPIES_SHOWN): Content {
  const copies = tables.flatMap((status) =>
    status.copies.map((copy) => ({ ...copy, table: status.table, health: copyHealth(status, copy) })),
  );
  copies.sort((a, b) => LEVELS.indexOf(a.health.level) - LEVELS.indexOf(b.health.level));
  const columns: Column<(typeof copies)[number]>[] = [
    { name: "Copy", style: "title", cell: ({ target, database }) => html`<b>${target}</b><small>${database}</small>` },
    { name: "State", style: "badge", cell: ({ health }) => pill(health.level, health.state) },
    { name: "Of", style: "text", cell: ({ table }) => tableLink(table) },
    { name: "Pending plans", style: "number", cell: ({ pendingPlans }) => number(pendingPlans) },
    { name: "Lag", style: "number", cell: ({ lagSeconds }) => span(lagSeconds) },
  ];
  const all = plural(copies.length, "copy", "copies");
  const aside = copies.length > most ? `The worst ${most} of ${all}. Each table's page has its own.` : all;
  return copies.length > 0 && card("Copies", aside, list(copies.slice(0, most), columns, ""));
}

function messagesCard(messages: Message[]): Html {
  const columns: Column<Message>[] = [
    { name: "When", style: "title", cell: ({ at }) => html`<time>${moment(at)}</time>` },
    { name: "Kind", style: "badge", cell: ({ kind }) => pill("plain", kind) },
    { name: "Message", style: "text", cell: ({ text }) => withCode(shortened(text)) },
  ];
  return card("Recent messages", "Of this worker, since it started", list(messages, columns, "There are none."));
}
