// Follows which columns a source table has, since one record cannot show that an exclusion has stopped working.

import type { ParsedDdl } from "../../model/ddl/parse-ddl.js";
import type { SourceColumns } from "../../model/manifest.js";
import { findByName } from "../../model/names.js";
import type { Route } from "./table-map.js";

/** The columns that a record, a header or a description has. */
export interface ColumnList {
  columns: string[];
  /**
   * `all` of the table's; `sent`: all but the large values that did not change, as in Debezium's updates;
   * those of an `export`; those of Debezium's `deleted` row, which may be only its key; or `some`, as in GoldenGate's updates.
   */
  extent: "all" | "sent" | "export" | "deleted" | "some";
}

export function hasName(names: string[] | undefined, name: string): boolean {
  return findByName(names ?? [], name, String) !== undefined;
}

export function withNames(names: string[] | undefined, more: string[]): string[] {
  return [...new Set([...(names ?? []), ...more])];
}

/** Excluded columns that the list lacks, and new columns that would be staged and may be the same ones. */
export function possibleRename(
  route: Route,
  state: SourceColumns,
  { columns }: ColumnList,
): { missing: string[]; added: string[] } | undefined {
  const missing = excludedAmong(route, state.present).filter((name) => !hasName(columns, name));
  const successors = excludedAmong(route, columns).filter((name) => !hasName(state.present, name));
  // A column that the settings name is meant to be loaded.
  const meant = [...(state.known ?? []), ...Object.keys(route.rule.renameColumns)];
  const added = columns.filter((name) => route.columns.nameOf(name) !== undefined && !hasName(meant, name));
  return missing.length > successors.length && added.length > 0 ? { missing, added } : undefined;
}

/** Updates the known columns from a list. One that may hide a rename is ignored, so the next whole row is checked. */
export function afterList(route: Route, state: SourceColumns, list: ColumnList): SourceColumns {
  if (possibleRename(route, state, list)) return state;
  const known = withNames(state.known, list.columns);
  const excluded = excludedAmong(route, list.columns);
  if (list.extent === "all") return { ...state, known, present: excluded, isReplaced: undefined };
  // An excluded column that appears while another is missing has taken its place.
  const succeeds = list.extent === "sent" && excluded.some((name) => !hasName(state.present, name));
  const absent = list.extent === "export" ? route.rule.excludeColumns.filter((name) => !hasName(known, name)) : [];
  return {
    ...state,
    known,
    present: succeeds ? excluded : withNames(state.present, excluded),
    leftOut: absent.length > 0 ? withNames(state.leftOut, absent) : state.leftOut,
  };
}

export function afterStatement(route: Route, state: SourceColumns, { effects, renames }: ParsedDdl): SourceColumns {
  const added = effects.flatMap((effect) => (effect.kind === "add" ? effect.column.name : []));
  const dropped = effects.flatMap((effect) => (effect.kind === "drop" ? effect.name : []));
  const gained = [...added, ...renames.map(({ to }) => to)];
  const lost = [...dropped, ...renames.map(({ from }) => from)];
  const stayed = state.present?.filter((name) => !hasName(lost, name));
  return {
    ...state,
    known: withNames(state.known, [...lost, ...gained]),
    present: withNames(stayed, excludedAmong(route, gained)),
  };
}

export function excludedAmong({ columns }: Route, names: string[] = []): string[] {
  return names.filter((name) => columns.nameOf(name) === undefined);
}
