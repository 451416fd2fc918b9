// The overview's list of tables, with its search, filters, order and pages.
import { type Health, type PartHealth, TABLE_STATES, type TableState, tableHealth } from "../../health/health.js";
import type { TableStatus } from "../../operations/status.js";
import type { Timeline } from "../timeline.js";
import { bareCause, problemsOf } from "./attention.js";
import { type Column, card, list, paged, pill } from "./elements.js";
import { moment, number, plural, shortened, span } from "./format.js";
import { type Content, type Html, html } from "./html.js";
import { linkTo, type Query, tableLink } from "./links.js";

interface Row extends Omit<TableStatus, "state"> {
  health: PartHealth & { state: TableState };
  problems: PartHealth[];
}

/** What each order sorts by, highest first. Equal rows stay in the order of their names. */
const ORDERS = new Map<string, (row: Row) => number>([
  ["name", () => 0],
  ["pending", ({ pendingChanges }) => pendingChanges],
  ["lag", ({ lagSeconds }) => lagSeconds],
  ["merge", ({ lastMerge }) => (lastMerge ? Date.parse(lastMerge) : 0)],
]);

export function tablesCard(health: Health, timeline: Timeline, query: Query): Html {
  const found = health.tables
    .filter(matcher(query.q ?? ""))
    .map((status): Row => ({ ...status, health: tableHealth(health, status), problems: problemsOf(health, status) }));
  const order = ORDERS.get(query.sort ?? "") ?? problemsFirst;
  const rows = inState(found, query.state).sort((a, b) => order(b) - order(a));
  const { shown, pager } = paged(rows, query, "tables");
  const ifNone = health.tables.length > 0 ? "No table matches." : "There is no table to show.";
  const count = html`<span role="status">${rows.length < health.tables.length && `${number(rows.length)} of `}${plural(health.tables.length, "table")}</span>`;
  return card("Tables", count, [searchForm(found, query), list(shown, columns(timeline, query), ifNone), pager]);
}

/** Each word must be in the name of the table, of its source or of a copy. A `*` parts words too. */
function matcher(text: string): (status: TableStatus) => boolean {
  const words = text.toLowerCase().split(/[\s*]+/);
  return ({ table, source, copies }) => {
    const names = [table, source, ...copies.map(({ target }) => target)].join(" ").toLowerCase();
    return words.every((word) => names.includes(word));
  };
}

function inState(rows: Row[], state: string | undefined): Row[] {
  return rows.filter(
    ({ health, problems }) => !state || (state === "problems" ? problems.length > 0 : health.state === state),
  );
}

/** Tables without a problem are equal here, so that they do not change places with every merge. */
function problemsFirst({ health, problems }: Row): number {
  return problems.length > 0 ? TABLE_STATES.length - TABLE_STATES.indexOf(health.state) : 0;
}

function searchForm(found: Row[], query: Query): Html {
  const filters = [undefined, "problems", ...TABLE_STATES].map((state) => {
    const { length } = inState(found, state);
    const isChosen = state === query.state;
    const link = linkTo({ ...query, state, page: undefined }, "tables");
    return (
      (length > 0 || isChosen || !state) &&
      html`<a href="${link}" aria-current="${String(isChosen)}">${state ?? "all"} <b>${number(length)}</b></a>`
    );
  });
  const kept = (["state", "sort"] as const).map(
    (name) => html`<input type="hidden" name="${name}" value="${query[name]}">`,
  );
  return html`<form role="search" action="#tables">
<input id="search" type="search" name="q" value="${query.q}" aria-label="Search the tables" placeholder="Search by table, source or copy" autocomplete="off" autocapitalize="off" spellcheck="false">${kept}
<nav class="filters" aria-label="Filter by state">${filters}</nav></form>`;
}

function columns(timeline: Timeline, query: Query): Column<Row>[] {
  const sortable = (name: string, sort: string | undefined): Pick<Column<Row>, "name" | "heading"> => {
    const link = linkTo({ ...query, sort, page: undefined }, "tables");
    return { name, heading: html`<a href="${link}" aria-current="${String(sort === query.sort)}">${name}</a>` };
  };
  const figure = (cell: (row: Row) => Content): Pick<Column<Row>, "style" | "cell"> => ({
    style: "number",
    cell: (row) => (row.isDamaged ? "–" : cell(row)),
  });
  return [
    { ...sortable("Table", "name"), style: "title", cell: (row) => nameOf(row, timeline) },
    { ...sortable("State", undefined), style: "badge", cell: stateOf },
    { ...sortable("Pending", "pending"), ...figure(({ pendingChanges }) => number(pendingChanges)) },
    { ...sortable("Lag", "lag"), ...figure(({ lagSeconds }) => span(lagSeconds)) },
    { name: "Inserts", ...figure(({ counts }) => number(counts.insert)) },
    { name: "Updates", ...figure(({ counts }) => number(counts.update)) },
    { name: "Deletes", ...figure(({ counts }) => number(counts.delete)) },
    { name: "Merged up to", ...figure(({ mergedUpTo }) => moment(mergedUpTo)) },
    { ...sortable("Last merge", "merge"), ...figure(({ lastMerge }) => moment(lastMerge)) },
  ];
}

function nameOf({ table, source, counts, otherWriter, risks, ended, problems }: Row, timeline: Timeline): Html {
  const truncatedAt = timeline.truncatedAt(table);
  const remarks = [
    counts.truncate > 0 && (truncatedAt ? `Truncated at ${moment(truncatedAt)}` : plural(counts.truncate, "truncate")),
    otherWriter && "Changed by another writer",
    risks.length > 0 && "May differ from its source",
  ];
  const causes = [...problems.map(bareCause), ended].map(
    (cause) => cause && html`<small class="cause">${shortened(cause, 240)}</small>`,
  );
  const shown = remarks.map((remark) => remark && html`<small class="remark">${remark}</small>`);
  return html`${tableLink(table)}<small>${shortened(source, 300)}</small>${causes}${shown}`;
}

function stateOf({ health, problems }: Row): Content {
  const copy = problems.find(({ kind }) => kind === "copy");
  return [pill(health.level, health.state), copy && html`<small>${pill(copy.level, `copy ${copy.state}`)}</small>`];
}
