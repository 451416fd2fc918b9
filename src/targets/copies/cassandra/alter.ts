// Decides how a table is created or changed before a write. Nothing here does I/O.

import { randomUUID } from "node:crypto";
import type { CopyColumn, CopyRefill, CopyTable, CopyWrite } from "../../../model/copy.js";
import { MODES } from "../../../model/modes.js";
import { commentFor, isKey, type StoredColumn, type StoredTable } from "./catalog.js";
import { cqlTypeFor, type ValueOptions } from "./codec.js";
import { hasKeyOf, isNeeded, storedAs } from "./layout.js";
import type { Written } from "./marks.js";
import { quote } from "./session.js";

/** What a merge or a refill says about columns. */
export type TableChange = Pick<CopyWrite, "table" | "to"> & ({ kind: "merge" } | Omit<CopyRefill, "rows">);

export interface Alteration {
  statements: string[];
  /** The columns that the table has after them. */
  columns: StoredColumn[];
}

/** The source's key is the partition key, so that no partition grows but by a row's own history. */
export function creation(cql: string, { columns, keys, mode }: CopyTable): Alteration {
  const partitionKeys = MODES[mode].keepsVersions && keys.length > 1 ? keys.slice(0, -1) : keys;
  const kindOf = (name: string): StoredColumn["kind"] =>
    partitionKeys.includes(name) ? "partition_key" : keys.includes(name) ? "clustering" : "regular";
  const stored = columns.map((column) => ({ ...newColumn(column), kind: kindOf(column.name) }));
  const names = keys.map((key) => quote(key.toLowerCase()));
  const primaryKey = [`(${names.slice(0, partitionKeys.length).join(", ")})`, ...names.slice(partitionKeys.length)];
  const id = randomUUID();
  const body = `${stored.map(definitionOf).join(", ")}, PRIMARY KEY (${primaryKey.join(", ")})`;
  return {
    statements: [`CREATE TABLE ${cql} (${body}) WITH ID = '${id}' AND comment = '${commentFor(id)}'`],
    columns: stored,
  };
}

/** Adds, renames and drops columns. A table that the user made loses none: a refill empties them instead. */
export function alteration(
  write: TableChange,
  stored: StoredTable,
  written: Written | undefined,
  options: ValueOptions,
): Alteration {
  const { table } = write;
  const statements: string[] = [];
  let columns = stored.columns.map((column) => ({ ...column }));
  const alter = (how: string): number => statements.push(`ALTER TABLE ${stored.cql} ${how}`);
  const add = (column: StoredColumn): void => {
    alter(`ADD ${definitionOf(column)}`);
    columns.push(column);
  };

  // What a user's table lacks at first may have been left out on purpose, so it only follows later changes.
  if (!stored.isOurs && written?.id !== stored.id) return { statements, columns };
  for (const { from, to } of write.kind === "refill" ? write.renamed : []) {
    const old = storedAs(columns, from);
    if (!old || storedAs(columns, to)) continue;
    const name = to.toLowerCase();
    if (isKey(old)) {
      alter(`RENAME ${quote(old.name)} TO ${quote(name)}`);
      old.name = name;
    } else add({ ...old, name });
  }
  for (const column of table.columns) {
    if (storedAs(columns, column.name) || table.keys.includes(column.name)) continue;
    if (stored.isOurs || (!written?.offered.includes(column.name) && isNeeded(table, column, options)))
      add(newColumn(column));
  }
  for (const left of stored.isOurs ? leftColumns(write, columns) : []) {
    // With the server's time, the drop would hide what later plans write to a new column of this name.
    alter(`DROP ${quote(left.name)} USING TIMESTAMP ${write.to.fence}`);
    columns = columns.filter((column) => column !== left);
  }
  return { statements, columns };
}

/** The columns besides its key that earlier writes have filled, and that a refill has no values for. */
export function leftColumns(write: TableChange, columns: StoredColumn[]): StoredColumn[] {
  const inUse = write.table.columns.map(({ name }) => storedAs(columns, name));
  const left = formerNames(write).map((name) => storedAs(columns, name));
  return columns.filter((column) => left.includes(column) && !inUse.includes(column) && column.kind === "regular");
}

/**
 * Whether the table is to be created anew, since Cassandra changes neither a key nor a type. Only a table of
 * stagemerge's is, and only if the user has added no column to it.
 */
export function isOutgrown(write: TableChange, { isOurs, columns, dropped }: StoredTable): boolean {
  const { table } = write;
  const renamed = write.kind === "refill" ? write.renamed : [];
  const storedName = (name: string): string =>
    storedAs(columns, name)
      ? name
      : (renamed.find(({ from, to }) => to === name && storedAs(columns, from))?.from ?? name);
  const isRetyped = (column: CopyColumn): boolean =>
    [storedAs(columns, storedName(column.name)), dropped.find(({ name }) => name === column.name.toLowerCase())].some(
      (old) => old && old.type !== cqlTypeFor(column),
    );
  const known = [...table.columns.map(({ name }) => name), ...formerNames(write)].map((name) =>
    storedAs(columns, name),
  );
  if (!isOurs || !columns.every((column) => known.includes(column))) return false;
  return !hasKeyOf({ ...table, keys: table.keys.map(storedName) }, columns) || table.columns.some(isRetyped);
}

function formerNames(write: TableChange): string[] {
  return write.kind === "refill" ? [...write.dropped, ...write.renamed.map(({ from }) => from)] : [];
}

/** In lower case, a name needs no quotes in the user's queries. */
function newColumn(column: CopyColumn): StoredColumn {
  return { name: column.name.toLowerCase(), type: cqlTypeFor(column), kind: "regular" };
}

function definitionOf({ name, type }: StoredColumn): string {
  return `${quote(name)} ${type}`;
}
