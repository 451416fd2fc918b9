// What a person should look at, at the top of a page. The model of health decides what that is.
import type { Headline } from "../../health/headline.js";
import { copyHealth, describePart, type Health, LEVELS, type PartHealth, tableHealth } from "../../health/health.js";
import type { TableStatus } from "../../operations/status.js";
import type { Records } from "../stage-records.js";
import { note } from "./elements.js";
import { moment, number, shortened } from "./format.js";
import { type Content, type Html, html } from "./html.js";
import { linkTo, tableLink } from "./links.js";
import { causeList, statementOf } from "./record-lists.js";

/** Of each kind, so that 200 held tables do not push the other kinds out of view. */
const MOST_SHOWN = 3;

export function attention(notes: Content[]): Content {
  return notes.length > 0 && html`<section class="attention" aria-label="Needs attention">${notes}</section>`;
}

/** The services that are not well, and those whose outage has just ended. */
export function serviceNotes({ troubles, recovered }: Headline, records: Records | undefined): Html[] {
  return [
    ...troubles.map(
      (part) => html`<div role="alert">${note(describePart(part), part, records && examples(part, records))}</div>`,
    ),
    ...recovered.map(({ title, lastOutage }) => {
      const text = `${title.replace(/^the /, "The ")} was down from ${moment(lastOutage?.from)} to ${moment(lastOutage?.to)}`;
      return html`<div class="recovered">${note(text, { level: "ok", since: null, cause: lastOutage?.cause ?? null, fix: null })}</div>`;
    }),
  ];
}

/** A table's own troubles and those of its copies. A stale table has none, since the outage has a note of its own. */
export function problemsOf(health: Health, status: TableStatus): PartHealth[] {
  const parts = [tableHealth(health, status), ...status.copies.map((copy) => copyHealth(status, copy))];
  return parts.filter(({ level, state }) => (level === "down" || level === "warning") && state !== "stale");
}

/** The worst few among the tables and their copies, and a link to the rest. */
export function tableNotes(health: Health): Html[] {
  const problems = health.tables.flatMap((status) => problemsOf(health, status).map((part) => ({ status, part })));
  problems.sort((a, b) => LEVELS.indexOf(a.part.level) - LEVELS.indexOf(b.part.level));
  const notes = problems.slice(0, MOST_SHOWN).map(({ status, part }) => tableNote(status, part));
  const rest = problems.length - MOST_SHOWN;
  const more = html`<p><a href="${linkTo({ state: "problems" }, "tables")}">${number(rest)} more among the tables and copies</a></p>`;
  return rest > 0 ? [...notes, more] : notes;
}

export function tableNote({ table, drift }: TableStatus, part: PartHealth): Html {
  const subject = part.kind === "copy" ? html`The copy of ${tableLink(table)} in ${part.name}` : tableLink(table);
  const keys = part.kind === "table" && part.state === "drifted" ? (drift?.keys ?? []) : [];
  const shown = html`<p class="text keys"><b>Example keys:</b> ${keys.map((key) => html`<code>${shortened(key)}</code> `)}</p>`;
  return note(html`${subject} is ${part.state}`, part, keys.length > 0 && shown);
}

function examples({ kind }: PartHealth, { openDdl, discards }: Records): Content {
  const all = html`<p><a href="${linkTo({ list: kind })}">Show all</a></p>`;
  if (kind === "discards")
    return [
      causeList(
        discards.flatMap(({ causes }) => causes),
        MOST_SHOWN,
      ),
      all,
    ];
  if (kind !== "ddl") return undefined;
  const items = openDdl
    .slice(0, MOST_SHOWN)
    .map((report) => html`<li class="text">${statementOf(report, ` · ${moment(report.at)} · id ${report.id}`)}</li>`);
  return html`<ul>${items}</ul>${openDdl.length > MOST_SHOWN && all}`;
}
