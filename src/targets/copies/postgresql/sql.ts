import { type SqlValues, sqlTemplate } from "../../../model/sql-template.js";

export function statement(name: string, values: SqlValues = {}): string {
  return sqlTemplate(`postgresql-copy/${name}`, values, { compact: true });
}
