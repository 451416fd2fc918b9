import type { SourceTable } from "../../model/table-name.js";
import { sameInAnyCase } from "./table-pattern.js";

/** The names that gh-ost and pt-online-schema-change give the copy that they build, and the original that they keep. */
const SHADOW = /^(_+)(.+?)_(?:gho|new|old|(?:\d{14}_)?del)$/i;

/** The same names of LHM, the Large Hadron Migrator. Its original has a time in its name. */
const LHM = /^lhm(?:n|a(?:_\d+){3,7})_(.+)$/i;

/** The tables that this table may be a copy of. Where a name is taken, the tools put more underscores before it. */
export function originalsOf(table: SourceTable): SourceTable[] {
  const [, original] = LHM.exec(table.name) ?? [];
  if (original) return [{ ...table, name: original }];
  const [, underscores = "", name] = SHADOW.exec(table.name) ?? [];
  return [...underscores].map((_, kept) => ({ ...table, name: underscores.slice(0, kept) + name }));
}

/** Whether those tools make and drop this table: a shadow copy, the original that they keep, or gh-ost's log. */
export function isScaffolding({ name }: SourceTable): boolean {
  return SHADOW.test(name) || LHM.test(name) || /^_.+_gh[ck]$/i.test(name);
}

/** Whether this is the copy that those tools build, to swap it for `original`. */
export function isNewCopyOf(table: SourceTable, original: SourceTable): boolean {
  return /_(gho|new)$|^lhmn_/i.test(table.name) && originalsOf(table).some((other) => sameInAnyCase(other, original));
}
