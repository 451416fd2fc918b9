import type { Done } from "../../../pipeline/commit/plan.js";
import { isDropped, type SchemaColumn, storedColumns, type TableSchema } from "../../../pipeline/schema/schema.js";
import { tableHealth } from "../../health/health.js";
import type { Records } from "../../health/stage-records.js";
import type { TableStatus } from "../../operations/status.js";
import type { TableDetails } from "../table-details.js";
import { attention, outageNotes, problemsOf, tableNote } from "./attention.js";
import { type Column, card, facts, list, note, pill } from "./elements.js";
import { moment, number, plural, shortened, span } from "./format.js";
import { type Content, type Html, html } from "./html.js";
import { linkTo } from "./links.js";
import { copiesCard } from "./overview.js";
import type { PageState } from "./page-state.js";
import { ddlCard, discardsCard } from "./record-lists.js";

const PLAN_NAMES: Record<Done["kind"], string> = {
  merge: "merge",
  create: "created",
  adopt: "taken over",
  "add-columns": "columns added",
  rewrite: "rewritten",
  land: "landed",
  "drop-lost-files": "lost files dropped",
  abandoned: "abandoned",
};

const TYPE_ORIGINS: Record<SchemaColumn["origin"], string> = {
  declared: "the settings",
  table: "the table",
  source: "the source",
  inferred: "its values",
  unknown: "only NULL so far",
};

/** The blocks of one table's page. `records` are the table's own, and `details` is a text if they cannot be read. */
export function tablePage(
  state: PageState,
  status: TableStatus,
  records: Records,
  details: TableDetails | string,
): Content[] {
  const { health, query } = state;
  const own = tableHealth(health, status);
  const fault =
    typeof details === "string"
      ? details
      : details.plans.length === 0 && status.lastMerge && "The stage no longer has it.";
  const read = typeof details === "string" ? undefined : details;
  const unread = fault && html`<p class="soft text">This cannot be read now. ${fault}</p>`;
  const schema = read?.plans[0]?.state.schema;
  return [
    html`<div class="subject"><a href="${linkTo({}, "tables")}">All tables</a>
<h2><span class="name">${status.table}</span> ${pill(own.level, own.state)}</h2><p class="soft text">From ${shortened(status.source, 2000)}</p></div>`,
    attention([...outageNotes(state), ...notesOn(state, status), ...recordNotes(records)]),
    !status.isDamaged && totals(status),
    html`<div class="halves">${freshnessCard(state, status, own.since)}${verificationCard(status, read)}</div>`,
    card("Merges", html`<code>stagemerge log ${status.table}</code>`, unread || mergeList(read?.plans ?? [])),
    card("Columns", schema && describeSchema(schema), unread || columnList(schema)),
    copiesCard([status], Number.POSITIVE_INFINITY),
    html`<div class="halves">${ddlCard(records, query)}${discardsCard(records, query)}</div>`,
  ];
}

/** The state's own note, and those on what a worse state hides or no state says. */
function notesOn({ health }: PageState, status: TableStatus): Html[] {
  const { hold, drift, doubt, snapshot, ended, otherWriter, risks } = status;
  const own = tableHealth(health, status);
  const hidden = [
    hold && { ...own, state: "held", cause: hold.message, fix: hold.fix },
    drift && { ...own, state: "drifted", cause: drift.message, fix: drift.fix },
    doubt && { ...own, state: "untrusted", cause: doubt.message, fix: doubt.fix },
  ].flatMap((part) => (part && part.state !== own.state ? { ...part, since: null } : []));
  const remark = (title: string, cause: string, fix: string | null = null): Html =>
    note(title, { level: "busy", since: null, cause, fix });
  return [
    ...[...problemsOf(health, status), ...hidden].map((part) => tableNote(status, part)),
    ...risks.map((risk) => remark("At risk", risk)),
    snapshot && remark("Only a snapshot", snapshot.message, snapshot.fix),
    ended && remark("No more changes will come", ended),
    otherWriter && remark("Changed by another writer", `${otherWriter.operation}, in version ${otherWriter.version}`),
  ].filter((one) => one !== null && one !== "");
}

function recordNotes({ openDdl, discards }: Records): Html[] {
  const discarded = discards.reduce((sum, { count }) => sum + count, 0);
  const pointer = (anchor: string, text: string): Html =>
    html`<p class="note warning"><a href="#${anchor}">${text}</a></p>`;
  return [
    openDdl.length > 0 && pointer("ddl", `${plural(openDdl.length, "DDL statement")} not applied`),
    discarded > 0 && pointer("discards", `${plural(discarded, "record")} discarded`),
  ].filter((one) => one !== false);
}

function totals({ counts }: TableStatus): Html {
  return facts("figures", {
    Inserts: number(counts.insert),
    Updates: number(counts.update),
    Deletes: number(counts.delete),
    Truncates: number(counts.truncate),
    Repeats: number(counts.repeats),
  });
}

function freshnessCard({ timeline, summary }: PageState, status: TableStatus, since: string | null): Html {
  const { table, mergedUpTo, mergedPosition, lastMerge, pendingChanges, pendingBatches, lagSeconds } = status;
  const point = summary?.consistency?.points.find(({ versions }) => table in versions);
  const truncatedAt = timeline.truncatedAt(table);
  const pending = `${plural(pendingChanges, "change")} in ${plural(pendingBatches, "batch", "batches")}`;
  const values = {
    "In this state since": since && moment(since),
    "Merged up to": moment(mergedUpTo),
    Position: mergedPosition,
    "Last merge": moment(lastMerge),
    "Consistent point":
      point &&
      `${point.number}, at version ${point.versions[table]}${point.time ? `, as of ${moment(point.time)}` : ""}`,
    "Last truncate": truncatedAt && moment(truncatedAt),
    Pending: status.isDamaged ? "–" : pendingBatches > 0 ? pending : "nothing",
    Lag: status.isDamaged ? "–" : span(lagSeconds),
  };
  return card("Freshness", "", facts("facts", values));
}

function verificationCard(
  { table, equalAt, repairedRows, drift }: TableStatus,
  details: TableDetails | undefined,
): Html {
  const finder = drift?.foundBy === "stream" ? "the stream" : "a comparison";
  const values = {
    "Last found equal": equalAt ? moment(equalAt) : "never",
    "Not compared": details?.checks.notCompared?.join(", ") || undefined,
    "Open difference": drift ? `found by ${finder} at ${moment(drift.at)}` : "none known",
    "Rows repaired": number(repairedRows),
  };
  return card("Verification", html`<code>stagemerge verify ${table}</code>`, facts("facts", values));
}

function mergeList(plans: Done[]): Html {
  const figure = (name: string, of: (plan: Done) => Content): Column<Done> => ({
    name,
    style: "number",
    cell: (plan) => (plan.kind === "merge" || plan.kind === "land" ? of(plan) : undefined),
  });
  const waited = ({ at, batches: [first] }: Done): Content =>
    first && span((Date.parse(at) - Date.parse(first.at)) / 1000);
  const what = ({ kind, isRemerge, counts }: Done): Content => [
    pill("plain", isRemerge ? "re-merge" : PLAN_NAMES[kind]),
    counts.truncate > 0 && html` ${pill("warning", "truncate")}`,
  ];
  const columns: Column<Done>[] = [
    {
      name: "When",
      style: "title",
      cell: ({ at, notice }) => html`<time>${moment(at)}</time>${notice && html`<small>${shortened(notice)}</small>`}`,
    },
    { name: "What", style: "badge", cell: what },
    { name: "Plan", style: "number", cell: ({ number }) => number },
    { name: "Version", style: "number", cell: ({ table }) => table?.version },
    figure("Inserts", ({ counts }) => number(counts.insert)),
    figure("Updates", ({ counts }) => number(counts.update)),
    figure("Deletes", ({ counts }) => number(counts.delete)),
    figure("Repeats", ({ counts }) => number(counts.repeats)),
    figure("Waited", waited),
  ];
  return list(plans, columns, "Nothing is merged yet.");
}

function describeSchema(schema: TableSchema): string {
  const mode = schema.mode === "keyless" ? "mirror, without a key" : schema.mode;
  return `${plural(storedColumns(schema).length, "column")} · mode ${mode}`;
}

/** It leaves out defaults, which are values. */
function columnList(schema: TableSchema | undefined): Html {
  const atSource = ({ name, source }: SchemaColumn): Content => {
    if (source === undefined) return undefined;
    if (isDropped(schema?.log ?? [], source)) return html`<small>dropped at the source</small>`;
    return source !== name && html`<small>${source} at the source</small>`;
  };
  const columns: Column<SchemaColumn>[] = [
    { name: "Name", style: "title", cell: (column) => html`<b>${column.name}</b>${atSource(column)}` },
    { name: "Key", style: "badge", cell: ({ id }) => schema?.keys.includes(id) && pill("plain", "key") },
    { name: "Type", cell: ({ type }) => html`<code>${type}</code>` },
    { name: "Type from", cell: ({ source, origin }) => (source === undefined ? "stagemerge" : TYPE_ORIGINS[origin]) },
  ];
  const isOwn = ({ source }: SchemaColumn): number => Number(source === undefined);
  const ownLast = schema ? storedColumns(schema).sort((a, b) => isOwn(a) - isOwn(b)) : [];
  return list(ownLast, columns, "The table has not been created yet.");
}
