import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Cell, ColumnType } from "../../core/column.js";
import { partsOf, type TableName } from "../../core/table-name.js";

const { resolve } = createRequire(import.meta.url);
const templates = new Map<string, string>();

/** Fills the `{{places}}` of a template in sql/spark. Values must be SQL already; a line left empty is dropped. */
export function sql(template: string, values: Record<string, string | number> = {}): string {
  if (!templates.has(template)) templates.set(template, readFileSync(resolve(`#sql/spark/${template}.sql`), "utf8"));
  return (templates.get(template) as string)
    .split(/\r?\n/)
    .filter((line) => !line.startsWith("--"))
    .map((line) =>
      line.replace(/\{\{(\w+)\}\}/g, (_, place: string) => {
        if (values[place] === undefined) throw new Error(`${template}.sql needs ${place}`);
        return String(values[place]);
      }),
    )
    .filter((line) => line.trim() !== "")
    .join("\n");
}

export function identifier(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

export function tableIdentifier(table: TableName): string {
  return partsOf(table).map(identifier).join(".");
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
