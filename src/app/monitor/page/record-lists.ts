// The lists of DDL and of discards, for all tables or for one.
import type { TableHead } from "../../../model/manifest.js";
import { sourcesOf } from "../../../model/shards.js";
import { formatSourceTable } from "../../../model/table-name.js";
import type { DdlReport } from "../../../pipeline/stage/ddl/ddl-reports.js";
import type { DiscardCause, DiscardSummary } from "../../health/discard-summary.js";
import type { Records } from "../../health/stage-records.js";
import { type Column, card, list, paged, pill } from "./elements.js";
import { moment, number, plural, shortened } from "./format.js";
import { type Content, type Html, html } from "./html.js";
import { linkTo, type Query } from "./links.js";

/** Beside other cards, a list has only its first items. */
const FIRST_ITEMS = 5;
const CAUSES_SHOWN = 10;

export function ddlCard({ ddlReports, openDdl }: Records, query: Query): Html {
  const open = new Set(openDdl);
  const columns: Column<DdlReport>[] = [
    {
      name: "When",
      style: "title",
      cell: ({ at, id }) => html`<time>${moment(at)}</time><small><code>${id}</code></small>`,
    },
    {
      name: "Action",
      style: "badge",
      cell: (report) =>
        open.has(report)
          ? html`${pill("warning", report.action)}<small>needs a person</small>`
          : pill("plain", report.action),
    },
    { name: "Statement", style: "text", cell: statementOf },
  ];
  const reports = [...openDdl, ...ddlReports.filter((report) => !open.has(report))];
  return recordsCard("DDL", reports, columns, query, "No DDL has been met.");
}

export function discardsCard({ discards }: Records, query: Query): Html {
  const columns: Column<DiscardSummary>[] = [
    {
      name: "When",
      style: "title",
      cell: ({ at, id }) => html`<time>${moment(at)}</time><small><code>${id}</code></small>`,
    },
    { name: "Causes", style: "text", cell: ({ causes }) => causeList(causes, CAUSES_SHOWN) },
  ];
  return recordsCard("Discards", discards, columns, query, "There are none.");
}

export function statementOf({ statement, table }: DdlReport, more = ""): Html {
  return html`<code>${shortened(statement)}</code><small>${table}${more}</small>`;
}

/** Each cause once with its count, the most frequent first. */
export function causeList(causes: DiscardCause[], most: number): Html {
  const totals = new Map<string, DiscardCause>();
  for (const one of causes) {
    const known = totals.get(one.cause);
    totals.set(one.cause, known ? { ...known, count: known.count + one.count } : one);
  }
  const sorted = [...totals.values()].sort((a, b) => b.count - a.count);
  const items = sorted
    .slice(0, most)
    .map(
      ({ count, cause, place }) =>
        html`<li><b>${number(count)} ×</b> ${shortened(cause)}<small>${count > 1 && "as "}at ${place}</small></li>`,
    );
  return html`<ul>${items}${sorted.length > most && html`<li class="soft">and ${plural(sorted.length - most, "other cause")}</li>`}</ul>`;
}

/** The records that name the table or one of its sources. Either side may lack the source's database. */
export function recordsOfTable(all: Records, table: string, head: TableHead | undefined): Records {
  const sources = head ? sourcesOf(head).map(({ source }) => formatSourceTable(source)) : [];
  const isAmong = (names: string[], name: string | undefined): boolean =>
    name !== undefined && names.some((own) => `.${own}`.endsWith(`.${name}`) || name.endsWith(`.${own}`));
  const isOwn = (report: DdlReport): boolean => isAmong(sources, report.table);
  const folded = sources.map((name) => name.toLowerCase());
  const discards = all.discards.flatMap((group) => {
    const causes = group.causes.filter((cause) => cause.table === table || isAmong(folded, cause.table));
    return causes.length > 0 ? { ...group, causes, count: causes.reduce((sum, { count }) => sum + count, 0) } : [];
  });
  return { ddlReports: all.ddlReports.filter(isOwn), openDdl: all.openDdl.filter(isOwn), discards };
}

function recordsCard<Item>(title: string, items: Item[], columns: Column<Item>[], query: Query, ifNone: string): Html {
  const name = title.toLowerCase();
  const command = html`<code>stagemerge ${name}</code>`;
  if (query.list === name) {
    const { shown, pager } = paged(items, query);
    return card(title, command, [list(shown, columns, ifNone), pager]);
  }
  const all: Content = html`<a href="${linkTo({ table: query.table, list: name })}">Show all ${number(items.length)}</a>`;
  return card(title, items.length > FIRST_ITEMS ? all : command, list(items.slice(0, FIRST_ITEMS), columns, ifNone));
}
