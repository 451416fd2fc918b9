import type { SourceTable } from "../../model/table-name.js";

const SUFFIX = /__replaced_\d{8}_[0-9a-f]{6}$/;

/** The name under which a replaced table's rows are kept. It has the day of `time`, which is in microseconds. */
export function keptTable(table: SourceTable, time: number | undefined, id: string): SourceTable {
  const day = new Date((time ?? 0) / 1000).toISOString().replace(/\D/g, "").slice(0, 8);
  return { ...table, name: `${table.name}__replaced_${day}_${id.slice(0, 6)}` };
}

/** The table whose rows are kept under this name, if it is such a name. A kept table shares that table's settings. */
export function keptFrom(table: SourceTable): { table: SourceTable; suffix: string } | undefined {
  const [suffix] = SUFFIX.exec(table.name) ?? [];
  return suffix ? { table: { ...table, name: table.name.slice(0, -suffix.length) }, suffix } : undefined;
}
