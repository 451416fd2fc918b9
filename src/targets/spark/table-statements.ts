import type { Column } from "../../model/column.js";
import type { TableName } from "../../model/table-name.js";
import { identifier, list, sql, tableIdentifier } from "./sql.js";

export function createStatement(table: TableName, columns: Column[], deletionVectors: boolean): string {
  const values = { table: tableIdentifier(table), columns: definitions(columns) };
  return sql("create-table", { ...values, deletionVectors: String(deletionVectors) });
}

export function addColumnsStatement(table: TableName, columns: Column[]): string {
  return sql("add-columns", { table: tableIdentifier(table), columns: definitions(columns) });
}

export function definitions(columns: Column[]): string {
  return list(columns.map(({ name, type }) => `${identifier(name)} ${type}`));
}
