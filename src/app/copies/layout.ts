import type { CopyName, CopyRefill, CopyTable } from "../../model/copy.js";
import { MODES } from "../../model/modes.js";
import { storedColumns, type TableSchema } from "../../pipeline/schema/schema.js";

/** A column's id, which outlasts renames, and a name that it has had in a copy. */
export type KnownColumn = [id: number, name: string];

/** The table that a copy is to have. Its `keys` are empty while the Delta table's key is not known. */
export function copyTableOf(name: CopyName, schema: TableSchema): CopyTable {
  const stored = storedColumns(schema);
  const changeId = stored.find((column) => column.source === undefined && /^_cdc_change_id$/i.test(column.name));
  const keyIds = [...(MODES[schema.mode].keyed ? schema.keys : []), changeId?.id];
  return {
    name,
    mode: schema.mode,
    columns: stored.map((column) => ({ name: column.name, type: column.type, isOwn: column.source === undefined })),
    keys: keyIds.flatMap((id) => stored.find((column) => column.id === id)?.name ?? []),
  };
}

export function knownColumns(schema: TableSchema): KnownColumn[] {
  return storedColumns(schema).map(({ id, name }) => [id, name]);
}

/** The names of the columns that `after` adds. Undefined if the schemas differ in any other way that a copy sees. */
export function addedColumns(name: CopyName, before: TableSchema, after: TableSchema): string[] | undefined {
  const [old, next] = [copyTableOf(name, before), copyTableOf(name, after)];
  if (old.mode !== next.mode || JSON.stringify(old.keys) !== JSON.stringify(next.keys)) return undefined;
  const added = new Map(storedColumns(after).map((column) => [column.id, column]));
  for (const column of storedColumns(before)) {
    const kept = added.get(column.id);
    if (kept?.name !== column.name || kept.type !== column.type) return undefined;
    added.delete(column.id);
  }
  return Array.from(added.values(), (column) => column.name);
}

/** What a refill must do about the columns that earlier writes may have left. A name that is still in use stays. */
export function leftColumns(earlier: KnownColumn[], schema: TableSchema): Pick<CopyRefill, "renamed" | "dropped"> {
  const present = new Map(knownColumns(schema));
  const names = new Set(present.values());
  const left: Pick<CopyRefill, "renamed" | "dropped"> = { renamed: [], dropped: [] };
  for (const [id, from] of earlier) {
    if (names.has(from)) continue;
    names.add(from);
    const to = present.get(id);
    const isTaken = earlier.some(([otherId, name]) => otherId !== id && name === to);
    if (to === undefined || isTaken) left.dropped.push(from);
    else left.renamed.push({ from, to });
  }
  return left;
}
