import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { resolve } = createRequire(import.meta.url);

/** A statement from sql/, with its `{{places}}` filled by values that are SQL already. */
export function sqlFile(name: `${"source" | "verify"}/${string}`, values: Record<string, string> = {}): string {
  const template = readFileSync(resolve(`#sql/${name}.sql`), "utf8");
  return template.replace(/\{\{(\w+)\}\}/g, (_, place: string) => values[place] as string).trim();
}

/** A name as Oracle, PostgreSQL and DuckDB quote it. */
export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
