import { readFileSync } from "node:fs";

/** The build puts this module one folder deeper, under dist/. */
const TEMPLATES = new URL(`${import.meta.url.endsWith(".ts") ? "" : "../"}../../../sql/embedded/`, import.meta.url);

const templates = new Map<string, string>();

/** Fills the `{{name}}` places of a template in sql/embedded with SQL. Lists are joined by commas. */
export function render(name: string, parts: Record<string, string | string[]>): string {
  const template = templates.get(name) ?? readFileSync(new URL(`${name}.sql`, TEMPLATES), "utf8");
  templates.set(name, template);
  return template.replace(/\{\{(\w+)\}\}/g, (_, place: string) => {
    const part = parts[place];
    if (part === undefined) throw new Error(`Nothing given for ${place} in ${name}.sql`);
    return typeof part === "string" ? part : part.join(", ");
  });
}

export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** A path for DuckDB's readers, which take every path for a pattern. */
export function pathLiteral(path: string): string {
  return literal(path.replace(/[*?[]/g, "[$&]"));
}

export interface ScannedColumn {
  name: string;
  alias: string;
  sqlType: string;
}

/** A query for these columns of Parquet files, and for the place of each row's file in `paths` as `file`. */
export function scan(paths: string[], columns: ScannedColumn[]): string {
  if (paths.length === 0) {
    const nulls = columns.map(({ alias, sqlType }) => `NULL::${sqlType} AS ${identifier(alias)}`);
    return `SELECT ${nulls.join(", ")}, 0 AS file WHERE false`;
  }
  const schema = Object.fromEntries(columns.map(({ name, alias, sqlType }) => [name, { name: alias, type: sqlType }]));
  return render("scan", { paths: paths.map(pathLiteral), schema: literal(JSON.stringify(schema)) });
}
