// What a person should look at, at the top of a page. The model of health decides what that is.
import {
  copyHealth,
  describePart,
  type Health,
  LEVELS,
  type Level,
  type PartHealth,
  tableHealth,
} from "../../health/health.js";
import type { Records } from "../../health/stage-records.js";
import type { TableStatus } from "../../operations/status.js";
import { note } from "./elements.js";
import { moment, number, shortened } from "./format.js";
import { type Content, type Html, html } from "./html.js";
import { linkTo, tableLink } from "./links.js";
import type { PageState } from "./page-state.js";
import { causeList, statementOf } from "./record-lists.js";

const MOST_SHOWN = 3;

export function attention(notes: Content[]): Content {
  return notes.length > 0 && html`<section class="attention" aria-label="Needs attention">${notes}</section>`;
}

/** The overview's notes, worst first. At each level the services come before the tables, as they are often the cause. */
export function allNotes({ health, headline, summary }: PageState): Html[] {
  const notes = [
    ...headline.troubles.map((part) => ({ level: part.level, shown: serviceNote(part, summary) })),
    ...tableNotes(health),
    ...headline.recovered.map((part) => ({ level: part.level, shown: recoveryNote(part) })),
  ];
  return notes.sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level)).map(({ shown }) => shown);
}

/** The outages, which matter on every page. */
export function outageNotes({ headline }: PageState): Html[] {
  return headline.troubles.filter(({ level }) => level === "down").map((part) => serviceNote(part, undefined));
}

/** A table's own troubles and those of its copies. A stale table has none, since the outage has a note of its own. */
export function problemsOf(health: Health, status: TableStatus): PartHealth[] {
  const parts = [tableHealth(health, status), ...status.copies.map((copy) => copyHealth(status, copy))];
  return parts.filter(({ level, state }) => (level === "down" || level === "warning") && state !== "stale");
}

export function tableNote({ table, drift }: TableStatus, part: PartHealth, more?: Content): Html {
  const subject = part.kind === "copy" ? html`The copy of ${tableLink(table)} in ${part.name}` : tableLink(table);
  const keys = part.kind === "table" && part.state === "drifted" ? (drift?.keys ?? []) : [];
  const shown = html`<p class="text keys"><b>Example keys:</b> ${keys.map((key) => html`<code>${shortened(key)}</code> `)}</p>`;
  return note(html`${subject} is ${part.state}`, { ...part, cause: bareCause(part) }, keys.length > 0 && shown, more);
}

/** A cause without its opening "TABLE is held", for where the name and the state are beside it. */
export function bareCause({ name, state, cause }: PartHealth): string | null {
  const opening = `${name} is ${state}`;
  return cause?.startsWith(opening) ? cause.slice(opening.length).replace(/^: /, "") : cause;
}

function serviceNote(part: PartHealth, records: Records | undefined): Html {
  const all = html`<a href="${linkTo({ list: part.kind })}">Show all</a>`;
  const examples = records && examplesOf(part, records);
  return html`<div role="alert">${note(describePart(part), part, examples, examples && all)}</div>`;
}

function recoveryNote({ title, level, lastOutage }: PartHealth): Html {
  const text = `${title.replace(/^the /, "The ")} was down from ${moment(lastOutage?.from)} to ${moment(lastOutage?.to)}`;
  return html`<div class="recovered">${note(text, { level, since: null, cause: lastOutage?.cause ?? null, fix: null })}</div>`;
}

/** Where many tables or copies are in one state, the first stands for them, so that they push nothing else out of view. */
function tableNotes(health: Health): { level: Level; shown: Html }[] {
  const problems = health.tables.flatMap((status) => problemsOf(health, status).map((part) => ({ status, part })));
  const kindOf = ({ part }: (typeof problems)[number]): string => `${part.kind} ${part.state}`;
  return [...new Set(problems.map(kindOf))].flatMap((kind) => {
    const alike = problems.filter((problem) => kindOf(problem) === kind);
    const shown = problems.length > MOST_SHOWN ? alike.slice(0, 1) : alike;
    const rest = alike.length - shown.length;
    return shown.map(({ status, part }) => {
      const link = linkTo({ state: part.kind === "copy" ? "problems" : part.state }, "tables");
      const more = rest > 0 && html`<a href="${link}">${number(rest)} more ${part.state}</a>`;
      return { level: part.level, shown: tableNote(status, part, more) };
    });
  });
}

function examplesOf({ kind }: PartHealth, { openDdl, discards }: Records): Html | undefined {
  if (kind === "discards")
    return causeList(
      discards.flatMap(({ causes }) => causes),
      MOST_SHOWN,
    );
  if (kind !== "ddl") return undefined;
  const items = openDdl
    .slice(0, MOST_SHOWN)
    .map((report) => html`<li class="text">${statementOf(report, ` · ${moment(report.at)} · id ${report.id}`)}</li>`);
  return html`<ul>${items}</ul>`;
}
