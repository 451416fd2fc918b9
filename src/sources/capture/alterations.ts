// The log has no DDL. So the statements are derived: they lead from a table as the stream knew it to the table as it is
// seen next. The catalog may be ahead of the stream, and where the way between is not sure, the table is put in doubt.

import { parse as parseArray } from "postgres-array";
import type { CapturedColumn, CapturedTable } from "../../model/capture.js";
import type { Ddl, SourceType } from "../../model/change.js";
import { quoted } from "../../model/sql-template.js";
import type { SourceTable } from "../../model/table-name.js";
import type { Value } from "../../model/values/value.js";
import { type CatalogTable, capturedColumn, keyNames, type TablePart } from "../database/captured-tables.js";
import { isNumeric } from "../database/spelling.js";
import { logSpeller } from "./images.js";

const SPELLED_LIKE: Partial<Record<SourceType, string>> = {
  binary: "bytea",
  boolean: "boolean",
  bigint: "bigint",
  number: "numeric",
};

export type Statement = Pick<Ddl, "statement" | "fill" | "doubt">;

/** What all targets of a table keep: just the source's `rows`, just its `changes`, or some of `both`. */
export type Kept = "rows" | "changes" | "both";

/** A statement, and the table after it. */
export interface Alteration extends Statement {
  after: CapturedTable;
}

export function qualified({ schema, name }: SourceTable): string {
  return `${quoted(schema)}.${quoted(name)}`;
}

export function createStatement(table: CapturedTable): string {
  const items = [
    ...table.columns.map((column) => definitionOf(column, table.key.includes(column.number))),
    ...primaryKeyOf(table),
  ];
  return `CREATE TABLE ${qualified(table.table)} (${items.join(", ")})`;
}

export function keyStatement(before: CapturedTable, after: CapturedTable): string {
  const drop = before.key.length > 0 ? ["DROP PRIMARY KEY"] : [];
  return `ALTER TABLE ${qualified(before.table)} ${[...drop, ...primaryKeyOf(after).map((key) => `ADD ${key}`)].join(", ")}`;
}

function primaryKeyOf(table: CapturedTable): string[] {
  return table.key.length > 0 ? [`PRIMARY KEY (${keyNames(table).map(quoted).join(", ")})`] : [];
}

export function withDoubt(table: CapturedTable, doubt: string | false | undefined): CapturedTable {
  return doubt ? { ...table, doubt: table.doubt ?? doubt } : table;
}

/** Records that these parts hold the table's rows too. */
export function withParts(table: CapturedTable, parts: TablePart[]): CapturedTable {
  const [files, attachments] = [{ ...table.files }, { ...table.attachments }];
  for (const { oid, file, attachment } of parts) {
    files[oid] = file;
    if (attachment) attachments[oid] = attachment;
  }
  return { ...table, files, attachments: Object.keys(attachments).length > 0 ? attachments : undefined };
}

/** The next statement that brings `known` nearer to having `columns`. `now` is the table in the catalog, if it is still there. */
export function nextAlteration(
  known: CapturedTable,
  columns: CapturedColumn[],
  now: CatalogTable | undefined,
  kept: Kept,
): Alteration | undefined {
  const alter = (clause: string, changed: CapturedColumn[], doubt?: string | false): Alteration => ({
    statement: `ALTER TABLE ${qualified(known.table)} ${clause}`,
    after: withDoubt({ ...known, columns: changed }, doubt),
  });
  const successorOf = (old: CapturedColumn) => columns.find(({ number }) => number === old.number);
  const replaced = (old: CapturedColumn, by: Partial<CapturedColumn>): CapturedColumn[] =>
    known.columns.map((column) => (column === old ? { ...old, ...by } : column));
  // Rows may have come under a name between the time when one column gave it up and the time when that was seen.
  const passesName = ({ name }: CapturedColumn): string | false =>
    columns.some((column) => column.name === name) && `another column has taken the name ${name}`;

  const dropped = known.columns.find((old) => !successorOf(old));
  if (dropped) {
    const others = known.columns.filter((column) => column !== dropped);
    return alter(`DROP COLUMN ${quoted(dropped.name)}`, others, passesName(dropped));
  }

  const renamed = known.columns.filter((old) => successorOf(old)?.name !== old.name);
  const free = renamed.find((old) => !known.columns.some(({ name }) => name === successorOf(old)?.name));
  const first = free ?? renamed[0];
  if (first) {
    // Columns that have swapped their names need a third.
    const name = free ? (successorOf(free)?.name as string) : `${first.name}_${first.number}_swapped`;
    return alter(
      `RENAME COLUMN ${quoted(first.name)} TO ${quoted(name)}`,
      replaced(first, { name }),
      passesName(first),
    );
  }

  const isRewritten = !now || now.parts.some(({ oid, file }) => (known.files[oid] ?? file) !== file);
  const retyped = known.columns.find((old) => successorOf(old)?.type !== old.type);
  if (retyped) {
    const { type, version } = successorOf(retyped) as CapturedColumn;
    const widens = canWiden(retyped, type);
    const doubt =
      isRewritten && !(widens && kept === "changes") && `the source has computed the values of ${retyped.name} anew`;
    // A column that cannot be widened to the new type is added anew, and the comparison fills it.
    if (doubt && kept === "rows" && !known.key.includes(retyped.number) && !widens) {
      const others = known.columns.filter((column) => column !== retyped);
      return alter(`DROP COLUMN ${quoted(retyped.name)}`, others, doubt);
    }
    const stated = typeInStatement({ ...retyped, type }, known.key.includes(retyped.number));
    return alter(`ALTER COLUMN ${quoted(retyped.name)} TYPE ${stated}`, replaced(retyped, { type, version }), doubt);
  }

  const added = columns.find(({ number }) => !known.columns.some((old) => old.number === number));
  if (!added) return undefined;
  // DROP EXPRESSION leaves a generated column its values.
  const fill = isRewritten || known.generated?.includes(added.name) ? undefined : fillOf(added, now as CatalogTable);
  // Earlier changes get no value in a new column.
  const doubt =
    fill === undefined && kept !== "changes" && `the source has given its rows values in the new column ${added.name}`;
  return { ...alter(`ADD COLUMN ${definitionOf(added)}`, [...known.columns, added], doubt), fill: fill ?? undefined };
}

/** How rows have changed without a record of each, as far as two states of a table with the same columns show. */
export function unloggedChange(
  known: CapturedTable,
  next: CapturedTable,
  now: CatalogTable,
  kept: Kept,
): string | undefined {
  if (known.publishedAs !== next.publishedAs) return "not all of its changes have been published";
  if (Object.keys(known.files).some((oid) => !next.files[oid])) return "a partition has been dropped or detached";
  if (now.parts.some((part) => !known.files[part.oid] && !part.wasCreatedAsPartition))
    return "a partition has been attached";
  if (Object.entries(known.attachments ?? {}).some(([oid, attachment]) => next.attachments?.[oid] !== attachment))
    return "a partition has been detached or unlogged for a while";
  // A rewrite is usually a VACUUM FULL or a TRUNCATE. It must not hold a table of changes, which no comparison can clear.
  const isRewritten = kept !== "changes" && Object.entries(known.files).some(([oid, file]) => next.files[oid] !== file);
  // A partition that is published through its parent can be set unlogged and back, which leaves no other trace.
  if (isRewritten && known.attachments && now.hasPrimaryKey) return "a partition has been rewritten";
  for (const { number, name, version, labels = [] } of known.columns) {
    const column = next.columns.find((other) => other.number === number);
    // ALTER COLUMN … USING may keep the type.
    if (isRewritten && column?.version !== version) return `the source may have computed the values of ${name} anew`;
    if (labels.some((label, at) => column?.labels?.[at] !== label)) return `a label of ${name} has been renamed`;
  }
  return undefined;
}

/** What the rows that were there have in a column that was added without a rewrite. Undefined if that is not sure. */
function fillOf(added: CapturedColumn, { columns, parts }: CatalogTable): Value | undefined {
  const column = columns.find(({ number }) => number === added.number);
  if (column?.type !== added.type) return undefined;
  const fills = new Set(parts.map(({ fills }) => new Map(Object.entries(fills ?? {})).get(column.name)));
  const [fill] = fills;
  if (fills.size > 1) return undefined;
  if (fill === undefined) return null;
  const items = parseArray(fill);
  return items.length === 1 ? logSpeller(capturedColumn(added, false))(items[0] as string) : undefined;
}

function canWiden(old: CapturedColumn, type: string): boolean {
  const [from, to] = [old, { ...old, type }].map((column) => capturedColumn(column, false).type);
  return from === to || (isExactNumber(from) && isExactNumber(to));
}

function isExactNumber(type: SourceType | undefined): boolean {
  return isNumeric(type) && type !== "float" && type !== "double";
}

function definitionOf(column: CapturedColumn, isKey = false): string {
  return `${quoted(column.name)} ${typeInStatement(column, isKey)}`;
}

/** A type that Delta lacks is stated as one whose values are spelled alike, so that a default is read in the same way. */
function typeInStatement(column: CapturedColumn, isKey: boolean): string {
  const { type = "string", spell } = capturedColumn(column, isKey);
  return spell ? (SPELLED_LIKE[type] ?? "text") : column.type;
}
