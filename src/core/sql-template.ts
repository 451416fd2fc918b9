import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

/** What fills a template's `{{places}}`. Each value must be SQL already. A list is joined by commas. */
export type SqlValues = Record<string, string | number | string[]>;

const { resolve } = createRequire(import.meta.url);
const templates = new Map<string, string>();

/** Loads sql/`name`.sql and fills its places. */
export function sqlTemplate(name: string, values: SqlValues): string {
  return fill(load(name), name, values);
}

/** The same without the template's comment lines, and without the lines that an empty value leaves blank. */
export function compactSqlTemplate(name: string, values: SqlValues): string {
  return load(name)
    .split(/\r?\n/)
    .filter((line) => !line.startsWith("--"))
    .map((line) => fill(line, name, values))
    .filter((line) => line.trim() !== "")
    .join("\n");
}

function load(name: string): string {
  if (!templates.has(name)) templates.set(name, readFileSync(resolve(`#sql/${name}.sql`), "utf8"));
  return templates.get(name) as string;
}

/** Fills in one pass, so that `{{...}}` or `$&` in a user's text stays text. */
function fill(template: string, name: string, values: SqlValues): string {
  return template.replace(/\{\{(\w+)\}\}/g, (_, place: string) => {
    const value = values[place];
    if (value === undefined) throw new Error(`${name}.sql needs ${place}`);
    return Array.isArray(value) ? value.join(", ") : String(value);
  });
}
