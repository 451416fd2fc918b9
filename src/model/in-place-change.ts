import type { RewrittenColumn, TypedName } from "./engine.js";
import { findByName } from "./names.js";

/** A rewrite in which every column keeps its place and its type, so that the change data feed shows at most updates. */
export interface InPlaceChange {
  /** These change only the table's metadata. */
  renames: { from: string; to: string }[];
  /** The new columns, and those that get other values. */
  assigned: RewrittenColumn[];
}

/**
 * Undefined if the table must be replaced. Without column mapping, every column must also keep its name.
 * A rename that an interrupted attempt has made counts as done.
 */
export function inPlaceChange(
  old: TypedName[],
  wanted: RewrittenColumn[],
  mapsColumns: boolean,
): InPlaceChange | undefined {
  const has = (name: string): boolean => findByName(old, name, (column) => column.name) !== undefined;
  const change: InPlaceChange = { renames: [], assigned: [] };
  for (const [place, { name, type }] of old.entries()) {
    const column = wanted[place];
    if (column?.type !== type) return undefined;
    const from = "from" in column ? column.from : undefined;
    if (column.name !== name) {
      if (!mapsColumns || from !== name || has(column.name)) return undefined;
      change.renames.push({ from, to: column.name });
    }
    const isMoved = column.name === name && from !== name && (from === undefined || has(from) || !mapsColumns);
    if (isMoved || column.partFills) change.assigned.push(column);
  }
  change.assigned.push(...wanted.slice(old.length));
  const readsRenamed = (column: RewrittenColumn): boolean =>
    "from" in column && change.renames.some(({ from }) => from === column.from);
  return change.assigned.some(readsRenamed) ? undefined : change;
}
