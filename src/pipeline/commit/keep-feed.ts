// Readers of a change data feed follow a new column and an update, but no column that goes away. So where a column cannot
// be renamed in the metadata, its values move to a new column, and the old one is vacated: it stays, and holds NULL.
import { type Column, isColumnType } from "../../model/column.js";
import type { RewrittenColumn, TableInfo } from "../../model/engine.js";
import { inPlaceChange } from "../../model/in-place-change.js";
import { findByName } from "../../model/names.js";
import { storedColumns, type TableSchema } from "../schema/schema.js";
import type { Reshape } from "./plan.js";

/** The names of a table's columns that are vacated. */
export function vacatedIn(table: TableInfo, schema: TableSchema): string[] {
  const names = table.columns.map(({ name }) => name);
  return names.filter((name) => schema.vacated?.includes(name) && !named(storedColumns(schema), name));
}

/** The names that are vacated once `reshape` has given the table the schema `after`. */
export function vacatedAfter(reshape: Reshape | undefined, after: TableSchema): string[] | undefined {
  if (reshape?.kind === "create") return undefined;
  if (reshape?.kind !== "rewrite") return after.vacated;
  const vacated = reshape.columns.filter(({ name, type }) => isColumnType(type) && !named(storedColumns(after), name));
  return vacated.length > 0 ? vacated.map(({ name }) => name) : undefined;
}

/** Arranges the `wanted` columns as an `InPlaceChange`. Undefined if one is removed or converted, or a partition would move. */
export function keepingFeed(
  table: TableInfo,
  wanted: RewrittenColumn[],
  vacated: string[],
): RewrittenColumn[] | undefined {
  const unplaced = new Set(wanted);
  const columns: RewrittenColumn[] = [];
  for (const { name, type } of table.columns) {
    const copy = wanted.find((column) => "from" in column && column.from === name);
    if (copy && copy.type !== type) return undefined;
    const isRenamable = copy && table.mapsColumns && !named(table.columns, copy.name);
    const column = isRenamable ? copy : named(wanted, name);
    if (column) {
      unplaced.delete(column);
      columns.push(isRenamable ? column : { ...column, name });
    } else if (copy) columns.push({ ...({ name, type } as Column), fill: null });
    else if (vacated.includes(name)) columns.push({ name, type, from: name });
    else return undefined;
  }
  columns.push(...unplaced);
  const change = inPlaceChange(table.columns, columns, table.mapsColumns === true);
  const movesPartition = change?.assigned.some(
    ({ name }) => table.partitionBy?.includes(name) && named(table.columns, name),
  );
  return change && !movesPartition ? columns : undefined;
}

/** What the readers of the table's change data feed must be told of a reshape, if anything. */
export function feedNotice(table: TableInfo | undefined, reshape: Reshape): string | undefined {
  if (!table?.hasChangeFeed || reshape.kind !== "rewrite") return undefined;
  const change = inPlaceChange(table.columns, reshape.columns, table.mapsColumns === true);
  if (!change)
    return "was written anew with other columns. Readers of its change data feed must read the whole table again, and go on from its present version";
  const moved = change.assigned.flatMap((column) =>
    "from" in column && column.from !== column.name ? `${column.from} to ${column.name}` : [],
  );
  if (moved.length === 0) return undefined;
  return `has moved the values of ${moved.join(", ")}. No column was taken out, so that its change data feed stays readable`;
}

function named<Named extends { name: string }>(columns: Named[], name: string): Named | undefined {
  return findByName(columns, name, (column) => column.name);
}
