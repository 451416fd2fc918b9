import type { Cell, ColumnType } from "../../model/column.js";
import type { RewrittenColumn } from "../../model/engine.js";
import { withPartFills } from "../../model/part-fills.js";
import { type SqlValues, sqlTemplate } from "../../model/sql-template.js";
import { partsOf, type TableName } from "../../model/table-name.js";

/** A statement from sql/spark, with its places filled. */
export function sql(name: string, values: SqlValues = {}): string {
  return sqlTemplate(`spark/${name}`, values, { compact: true });
}

export function identifier(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

export function tableIdentifier(table: TableName): string {
  return partsOf(table).map(identifier).join(".");
}

export function pathIdentifier(location: string): string {
  return `spark_catalog.delta.${identifier(location)}`;
}

export function schemaIdentifier(table: TableName): string {
  return partsOf(table).slice(0, 2).map(identifier).join(".");
}

/** Spark reads a doubled quote as the end of one literal and the start of the next, so backslashes escape. */
export function text(value: string): string {
  return `'${value.replace(/['\\]/g, "\\$&")}'`;
}

export function literal(cell: Cell, type: ColumnType): string {
  if (cell === null) return `CAST(NULL AS ${type})`;
  if (type === "string") return text(cell);
  return type === "binary" ? `unbase64(${text(cell)})` : `CAST(${text(cell)} AS ${type})`;
}

/** One item a line. */
export function list(items: string[]): string {
  return items.join(",\n  ");
}

/** The SQL for a rewritten column, given that for its plain `value`. The old table is `t`. */
export function rewrittenValue(value: string, column: RewrittenColumn): string {
  return withPartFills(value, column, {
    fill: (cell) => literal(cell, column.type as ColumnType),
    equals: (name, is) => `t.${identifier(name)} = ${text(is)}`,
  });
}
