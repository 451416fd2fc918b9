import type { SourceTable } from "../../model/table-name.js";

/** The names that gh-ost and pt-online-schema-change give the copy that they build, and the original that they keep. */
const SHADOW = /^(_+)(.+?)_(?:gho|new|old|(?:\d{14}_)?del)$/i;

/** The tables that this table may be a copy of. Where a name is taken, the tools put more underscores before it. */
export function originalsOf(table: SourceTable): SourceTable[] {
  const [, underscores = "", name] = SHADOW.exec(table.name) ?? [];
  return [...underscores].map((_, kept) => ({ ...table, name: underscores.slice(0, kept) + name }));
}
