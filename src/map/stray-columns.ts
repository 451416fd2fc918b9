import { findByName } from "../core/names.js";
import type { Route } from "./table-map.js";

/**
 * Says which names in a table's settings are none of its `columns`. They may be misspelled, or still to come.
 * An entry for many tables is passed over, since only some of them need have a column.
 */
export function strayColumns({ rule, target }: Route, columns: string[]): string[] {
  if (/[*?]/.test(rule.source)) return [];
  const known = [...columns, ...Object.values(rule.renameColumns)];
  const settings = {
    excludeColumns: rule.excludeColumns,
    renameColumns: Object.keys(rule.renameColumns),
    types: Object.keys(rule.types),
  };
  return Object.entries(settings).flatMap(([setting, names]) =>
    names
      .filter((name) => findByName(known, name, String) === undefined)
      .map((name) => `${target}: \`${setting}\` names ${name}, and the source has no such column so far`),
  );
}
