// Finds the names in a table's settings that are none of its columns. They may be misspelled, or still to come.
import leven from "leven";
import { StagemergeError } from "../core/errors.js";
import { findByName } from "../core/names.js";
import type { Route } from "./table-map.js";

/** What a list of columns shows of its table. */
export interface ColumnEvidence {
  /** These are all its columns, and not only those that an update has changed. */
  isWhole: boolean;
  /** No whole row of the table is staged, so no exclusion has been seen to work. */
  isNew: boolean;
}

/** Throws if a name in `excludeColumns` seems misspelled, so that the column which it means is not staged. */
export function refuseMisspelledExclusion(route: Route, columns: string[], { isWhole, isNew }: ColumnEvidence): void {
  const { rule, target } = route;
  for (const name of rule.excludeColumns) {
    if (findByName(columns, name, String) !== undefined) continue;
    const meant = columns.find((column) => {
      const staged = route.columns.nameOf(column);
      return staged !== undefined && (isSimilar(name, column) || bare(name) === bare(staged));
    });
    if (meant === undefined && !(isWhole && isNew && isForOneTable(route))) continue;
    const instead = meant === undefined ? "" : `, but ${meant}, which would be loaded`;
    throw new StagemergeError(
      "config",
      `${target}: \`excludeColumns\` names ${name}, and the source has no such column${instead}`,
      {
        fix: `Correct the name. If it is right, and the table need not have that column, move it to \`excludeIfPresent\`.`,
      },
    );
  }
}

/** An entry for many tables is passed over, since only some of them need have a column. */
export function strayColumns(route: Route, columns: string[]): string[] {
  const { rule, target } = route;
  if (!isForOneTable(route)) return [];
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

function isForOneTable({ rule }: Route): boolean {
  return !/[*?]/.test(rule.source);
}

/** Apart by punctuation, by swapped letters, or by a letter in every five. Numbered columns, as PHONE1 and PHONE2, are not. */
function isSimilar(name: string, column: string): boolean {
  const [a, b] = [bare(name), bare(column)];
  if (a === b) return true;
  if (a.replace(/\d/g, "") === b.replace(/\d/g, "")) return false;
  const distance = leven(a, b);
  const isSwapped = distance === 2 && [...a].sort().join() === [...b].sort().join();
  return isSwapped || distance <= Math.min(Math.floor(Math.max(a.length, b.length) / 5), 2);
}

function bare(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
}
