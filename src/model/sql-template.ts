import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

/** What fills a template's `{{places}}`. Each value must be SQL already. A list is joined by commas. */
export type SqlValues = Record<string, string | number | string[]>;

const { resolve } = createRequire(import.meta.url);
const templates = new Map<string, string>();

/**
 * Loads sql/`name`.sql and fills its places, in one pass, so that `{{...}}` in a user's text stays text.
 * `compact` drops the template's comment lines, and the lines that an empty value leaves blank.
 */
export function sqlTemplate(name: string, values: SqlValues, { compact = false } = {}): string {
  const template = templates.get(name) ?? readFileSync(resolve(`#sql/${name}.sql`), "utf8");
  templates.set(name, template);
  const fill = (text: string): string =>
    text.replace(/\{\{(\w+)\}\}/g, (_, place: string) => {
      if (values[place] === undefined) throw new Error(`${name}.sql needs ${place}`);
      return [values[place]].flat().join(", ");
    });
  if (!compact) return fill(template);
  const lines = template.split(/\r?\n/).flatMap((line) => (line.startsWith("--") ? [] : fill(line)));
  return lines.filter((line) => line.trim() !== "").join("\n");
}

/** Loads a statement that reads a source database or a target table, without the white space around it. */
export function sqlFile(name: `${"source" | "verify"}/${string}`, values: SqlValues = {}): string {
  return sqlTemplate(name, values).trim();
}

/** A name as Oracle, PostgreSQL and DuckDB quote it. */
export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
