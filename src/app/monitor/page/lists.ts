import type { DdlReport } from "../../../pipeline/stage/ddl/ddl-reports.js";
import { COPY_STATES, type CopyStatus } from "../../copies/copy-status.js";
import type { TableStatus } from "../../operations/status.js";
import type { DiscardSummary } from "../discard-summary.js";
import { stateOf } from "../freshness/rows.js";
import type { Message } from "../timeline.js";
import { moment, number, shortened, span } from "./format.js";
import { type Content, type Html, html } from "./html.js";

type View<Item> = Record<string, [style: "plain" | "number" | "text", cell: (item: Item) => Content]>;

const MOST_SHOWN = 20;
const WORST_FIRST: TableStatus["state"][] = [
  "held",
  "drifted",
  "untrusted",
  "paused",
  "behind",
  "snapshot",
  "merged",
  "ended",
];

/** A copy's state has the colour of the table's state that is like it. */
const LIKE: Record<CopyStatus["state"], string> = {
  stopped: "held",
  unreachable: "held",
  filling: "behind",
  drifted: "drifted",
  waiting: "ended",
  behind: "behind",
  current: "quiet",
};

export function card(title: string, aside: Content, body: Content): Html {
  return html`<section aria-label="${title}">
    <div class="heading"><h2>${title}</h2><p class="soft">${aside}</p></div>${body}</section>`;
}

export function pill(kind: string, label = kind): Html {
  return html`<span class="pill ${kind}">${label}</span>`;
}

export function tablesCard(tables: TableStatus[]): Html {
  const view: View<TableStatus> = {
    Table: ["plain", nameOf],
    State: ["plain", (table) => pill(stateOf(table))],
    Inserts: ["number", ({ counts }) => number(counts.insert)],
    Updates: ["number", ({ counts }) => number(counts.update)],
    Deletes: ["number", ({ counts }) => number(counts.delete)],
    Pending: ["number", ({ pendingChanges }) => number(pendingChanges)],
    Lag: ["number", ({ lagSeconds }) => span(lagSeconds)],
    "Merged up to": ["number", ({ mergedUpTo }) => moment(mergedUpTo)],
    "Last merge": ["number", ({ lastMerge }) => moment(lastMerge)],
    "Found equal": ["number", lastEqual],
  };
  const why = ({ hold, doubt, drift, snapshot }: TableStatus): Content =>
    [hold ?? doubt, drift, snapshot].map((cause) => cause && whyRow(cause, view));
  const sorted = tables.toSorted((a, b) => WORST_FIRST.indexOf(a.state) - WORST_FIRST.indexOf(b.state));
  return card("Tables", "Times are UTC", list(sorted, view, "Nothing is staged yet.", why));
}

export function copiesCard(tables: TableStatus[]): Content {
  const copies = tables.flatMap(({ table, copies }) => copies.map((copy) => ({ table, ...copy })));
  const view: View<CopyStatus & { table: string }> = {
    Copy: ["plain", ({ target, database }) => html`<b>${target}</b><small>${database}</small>`],
    Of: ["plain", ({ table }) => table],
    State: ["plain", ({ state }) => pill(LIKE[state], state)],
    "Pending plans": ["number", ({ pendingPlans }) => number(pendingPlans)],
    Lag: ["number", ({ lagSeconds }) => span(lagSeconds)],
  };
  copies.sort((a, b) => COPY_STATES.indexOf(a.state) - COPY_STATES.indexOf(b.state));
  const why = ({ problem }: CopyStatus): Content => problem && whyRow(problem, view);
  return copies.length > 0 && card("Copies", "In other databases", list(copies, view, "", why));
}

export function ddlCard(reports: DdlReport[]): Html {
  const view: View<DdlReport> = {
    When: ["plain", ({ at }) => moment(at)],
    Action: ["plain", ({ action }) => pill(action)],
    Statement: ["text", ({ statement, table }) => html`<code>${shortened(statement)}</code><small>${table}</small>`],
  };
  return card("DDL reports", shownOf(reports, "ddl"), list(reports.slice(0, MOST_SHOWN), view, "No DDL has been met."));
}

export function discardsCard(groups: DiscardSummary[]): Html {
  const view: View<DiscardSummary> = {
    Id: ["plain", ({ id }) => html`<code>${id}</code>`],
    Records: ["number", ({ count }) => number(count)],
    "First cause": [
      "text",
      ({ causes: [first] }) => html`${shortened(first?.cause ?? "")}<small>${first?.place}</small>`,
    ],
  };
  return card("Discards", shownOf(groups, "discards"), list(groups.slice(0, MOST_SHOWN), view, "There are none."));
}

export function messagesCard(messages: Message[]): Html {
  const view: View<Message> = {
    When: ["plain", ({ at }) => moment(at)],
    Kind: ["plain", ({ kind }) => pill(kind)],
    Message: ["text", ({ text }) => shortened(text)],
  };
  return card("Recent messages", "Of this worker", list(messages, view, "There are none."));
}

function whyRow(cause: Parameters<typeof alertOf>[0], view: object): Html {
  return html`<tr class="why"><td colspan="${Object.keys(view).length}">${alertOf(cause)}</td></tr>`;
}

function alertOf({ message, fix, keys = [] }: { message: string; fix: string | null; keys?: string[] }): Html {
  const examples = keys.map((key) => html`<code>${shortened(key)}</code> `);
  return html`<div class="alert"><p class="text">${shortened(message)}</p>
    ${keys.length > 0 && html`<p class="text keys"><b>Example keys:</b> ${examples}</p>`}
    <p class="text"><b>Fix:</b> ${withCode(fix ?? "")}</p></div>`;
}

function lastEqual({ equalAt, repairedRows: rows }: TableStatus): Html {
  return html`${moment(equalAt)}${rows > 0 && html`<small>${number(rows)} ${rows === 1 ? "row" : "rows"} repaired</small>`}`;
}

function nameOf({ table, source, otherWriter: write, risks, ended }: TableStatus): Html {
  const warning = write && html`<small>Another writer: ${write.operation}, version ${write.version}</small>`;
  return html`<b>${table}</b><small>${shortened(source)}</small>${ended && html`<small class="text">${shortened(ended)}</small>`}${warning}${risks.length > 0 && html`<small>At risk: see <code>stagemerge status</code></small>`}`;
}

/** A fix has its settings and commands in backticks. */
function withCode(fix: string): Content {
  return fix.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part));
}

function shownOf({ length }: unknown[], command: string): Html {
  return html`${length > MOST_SHOWN && `${MOST_SHOWN} of ${number(length)}. `}More: <code>stagemerge ${command}</code>`;
}

function list<Item>(items: Item[], view: View<Item>, ifNone: string, below?: (item: Item) => Content): Html {
  if (items.length === 0) return html`<p class="soft">${ifNone}</p>`;
  const columns = Object.entries(view);
  const head = columns.map(([name, [style]]) => html`<th class="${style}">${name}</th>`);
  const rows = items.map(
    (item) =>
      html`<tr>${columns.map(([, [style, cell]]) => html`<td class="${style}">${cell(item)}</td>`)}</tr>${below?.(item)}`,
  );
  return html`<div class="scroll"><table><thead><tr>${head}</tr></thead><tbody>${rows}</tbody></table></div>`;
}
