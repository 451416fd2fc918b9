import type { Column } from "../../model/column.js";
import { DELETION_VECTORS, type TableLayout } from "../../model/layout.js";
import type { SqlValues } from "../../model/sql-template.js";
import type { TableName } from "../../model/table-name.js";
import { identifier, list, sql, tableIdentifier, text } from "./sql.js";

/** With `deletionVectors` undefined, the statement does not name the feature. */
export function createStatement(
  table: TableName,
  columns: Column[],
  deletionVectors: boolean | undefined,
  layout: TableLayout = {},
): string {
  const vectors = deletionVectors !== undefined && { [DELETION_VECTORS]: String(deletionVectors) };
  return sql("create-table", {
    table: tableIdentifier(table),
    columns: definitions(columns),
    properties: clause("TBLPROPERTIES", propertyPairs(Object.entries({ ...vectors, ...layout.properties }))),
    ...layoutClauses(layout),
  });
}

export function layoutClauses({ partitionBy = [], clusterBy = [] }: TableLayout): SqlValues {
  return {
    partitioning: clause("PARTITIONED BY", partitionBy.map(identifier)),
    clustering: clause("CLUSTER BY", clusterBy.map(clusteringKey)),
  };
}

export function propertyPairs(properties: [string, string][]): string[] {
  return properties.map(([name, value]) => `${text(name)} = ${text(value)}`);
}

/** AIDP refuses a clustering key in backticks. */
export function clusteringKey(name: string): string {
  return /^\w+$/.test(name) ? name : identifier(name);
}

export function clause(keyword: string, items: string[]): string {
  return items.length > 0 ? `${keyword} (${items.join(", ")})` : "";
}

export function addColumnsStatement(table: TableName, columns: Column[]): string {
  return sql("add-columns", { table: tableIdentifier(table), columns: definitions(columns) });
}

export function definitions(columns: Column[]): string {
  return list(columns.map(({ name, type }) => `${identifier(name)} ${type}`));
}
