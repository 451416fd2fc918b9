import { StagemergeError } from "./errors.js";

/** A target table's name: `catalog.schema.table`, each part of `[a-z0-9_]` only. */
export type TableName = `${string}.${string}.${string}`;

/** A table in the source database. `container` is an Oracle PDB or a PostgreSQL or SQL Server database. */
export interface SourceTable {
  container?: string;
  schema: string;
  name: string;
}

/** Stands for a table's name where a DDL concerns a whole schema. */
export const ALL_TABLES = "*";

export function parseTableName(text: string): TableName {
  const name = text.toLowerCase();
  if (/^\w+\.\w+\.\w+$/.test(name)) return name as TableName;
  throw new StagemergeError("config", `"${text}" is not a table name`, {
    fix: "Write catalog.schema.table, as `stagemerge status` lists it.",
  });
}

export function partsOf(name: TableName): [catalog: string, schema: string, table: string] {
  return name.split(".") as [string, string, string];
}

export function formatSourceTable({ container, schema, name }: SourceTable): string {
  return container === undefined ? `${schema}.${name}` : `${container}.${schema}.${name}`;
}
