import { MODES } from "../../model/modes.js";
import { whereIs } from "../../model/staged-change.js";
import type { TableName } from "../../model/table-name.js";
import { keyOf } from "../../pipeline/schema/keys.js";
import type { Cells } from "../../pipeline/schema/schema.js";
import { copiesOfTable } from "../../settings/copies/copied-tables.js";
import { planWithoutRows, type Standing, standing } from "./clean-table.js";
import type { Subject } from "./subject.js";
import type { Findings } from "./survey.js";
import { openTableLog } from "./table-folder.js";
import { rowSearch } from "./table-rows.js";

/** What an erasure takes from one table. It has no value of a row. */
export interface TableReport {
  table: TableName;
  columns: string[];
  /** How many keys were named, how many of them have no row and no change, and how many more their rows have had. */
  keys: { named: number; unfound: number; followed: number };
  rows: number;
  changes: number;
  /** The batches that are written anew. For a column, all that may have it. */
  batches: number;
  landedFiles: number;
  discards: number;
  /** Where a transaction has moved rows through these keys, and its images do not tell whether they are the same. */
  doubt?: string;
  /** Where the Delta table is, if there is one. */
  folder?: string;
  /** Set in place of `folder` if its old versions cannot be removed. */
  unreached?: string;
  /** The table's copies in other databases. */
  copies: string[];
  /** Those of them that the erasure has not reached. */
  unreachedCopies: string[];
  /** What the table can no longer do afterwards. */
  costs: string[];
}

/** What was found in a table, its batches and the rest of the stage. */
export interface Found {
  columns: string[];
  findings: Findings | undefined;
  rows: Cells[];
  landedFiles: number;
  discards: number;
}

export async function reportOf(subject: Subject, found: Found): Promise<TableReport> {
  const { columns, findings, rows, landedFiles, discards } = found;
  const [doubtful] = findings?.follower.doubtful ?? [];
  const report: TableReport = {
    table: subject.table,
    columns,
    keys: findings ? countKeys(subject, findings, rows) : { named: 0, unfound: 0, followed: 0 },
    rows: rows.length,
    changes: findings?.edits.length ?? 0,
    batches: findings ? new Set(findings.edits.map(([{ batch }]) => batch)).size : subject.entries.length,
    landedFiles,
    discards,
    doubt: doubtful && whereIs(doubtful.change),
    copies: copiesOfTable(subject.context.settings, subject.table).map(({ place }) => place),
    unreachedCopies: [],
    costs: [],
  };
  const now = await standing(subject);
  if (!now) return report;
  const deltaLog = await openTableLog(subject, now);
  const reach = typeof deltaLog === "string" ? { unreached: deltaLog } : { folder: deltaLog.store.locate("") };
  return { ...report, ...reach, costs: await costsOf(subject, now) };
}

/** The entry of the table's log. */
export function describeReport({
  columns,
  keys,
  rows,
  changes,
  landedFiles,
  discards,
  unreached,
}: TableReport): string {
  const counts = Object.entries({ Rows: rows, Changes: changes, "Landed files": landedFiles, Discards: discards });
  return [
    describeRequest(columns, keys.named),
    ...counts.flatMap(([what, count]) => (count > 0 ? `${what}: ${count}` : [])),
    ...(unreached ? ["Old versions were out of reach"] : []),
  ].join(". ");
}

export function describeRequest(columns: string[], keyCount: number): string {
  return columns.length > 0 ? `Columns: ${columns.join(", ")}` : `Keys: ${keyCount}`;
}

function countKeys(subject: Subject, findings: Findings, rows: Cells[]): TableReport["keys"] {
  const { named, spans, follower } = findings;
  const { ids, keys } = rowSearch(subject, findings, 0);
  const inTable = new Set(rows.map((row) => keyOf(ids.map((id) => row[id] ?? null))));
  const unfound = named.keys.filter((key) => !inTable.has(key) && follower.eventsOf(spans.digestOf(key)).length === 0);
  return { named: named.keys.length, unfound: unfound.length, followed: keys.length - named.keys.length };
}

async function costsOf(subject: Subject, { last, info }: Standing): Promise<string[]> {
  const { keyed, keepsEveryChange } = MODES[last.state.schema.mode];
  const change = keepsEveryChange ? "any change" : "a key change";
  const feed =
    "Its change data feed begins anew, and shows nothing of this. Its readers must read the whole table again";
  return [
    "Its old versions go, so nobody can read or restore them",
    ...(info.hasChangeFeed ? [feed] : []),
    !keyed || (await planWithoutRows(subject, last))
      ? "Re-merges stay possible, since the kept batches suffice. Those that needed an old version read more of them"
      : `A re-merge that meets ${change} can no longer begin at a batch that is merged by now. If ${change} comes late for these batches, it holds the table`,
  ];
}
