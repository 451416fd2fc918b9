import { type SqlValues, sqlTemplate } from "../core/sql-template.js";

/** A statement from sql/, with its `{{places}}` filled by values that are SQL already. */
export function sqlFile(name: `${"source" | "verify"}/${string}`, values: SqlValues = {}): string {
  return sqlTemplate(name, values).trim();
}

/** A name as Oracle, PostgreSQL and DuckDB quote it. */
export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
