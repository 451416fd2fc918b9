import type { SourceType } from "../../model/change.js";
import type { Cell } from "../../model/column.js";
import { cursorOver } from "../../model/ddl/cursor.js";
import { readDataType } from "../../model/ddl/data-type.js";
import { mysqlTypeOf, zeroDateFor } from "./mysql-types.js";
import type { TableDescription } from "./source-rows.js";
import { TIME_OF_DAY } from "./spelling.js";

export type DatabaseKind = "oracle" | "postgresql" | "mysql";

/** MariaDB counts as MySQL. */
export function kindOf(url: string): DatabaseKind {
  return url.startsWith("oracle") ? "oracle" : url.startsWith("postgres") ? "postgresql" : "mysql";
}

/** The columns of the queries in sql/source/*-dictionary.sql. */
export const DICTIONARY_COLUMNS = [
  "container_name",
  "schema_name",
  "table_name",
  "column_name",
  "data_type",
  "key_position",
];

/** The columns that follow those in MySQL's query. */
export const MYSQL_DICTIONARY_COLUMNS = ["key_order", "date_default"];

/** PostgreSQL types that change records carry as text or JSON, and that a DDL leaves to inference. */
export const PLAIN_ARRAY = /^(smallint|integer|bigint|boolean|text|uuid|character varying(\(\d+\))?)\[\]$/;
const OTHER_TEXT = /^(citext|inet|cidr|macaddr8?|ltree)$/;

/** Groups the rows of a dictionary query, one for each column, into tables. */
export function describeTables(rows: Cell[][], kind: DatabaseKind): TableDescription[] {
  const tables = new Map<string, TableDescription>();
  for (const [container, schema, name, column, sqlType, keyPosition, keyOrder, dateDefault] of rows as string[][]) {
    const table = { container: container || undefined, schema: schema as string, name: name as string };
    const id = JSON.stringify(table);
    const described: TableDescription = tables.get(id) ?? { table, dialect: kind, columns: [], primaryKey: [] };
    tables.set(id, described);
    described.columns.push({
      name: column as string,
      type: typeOf(sqlType as string, kind),
      sqlType,
      ...(dateDefault && { zeroDate: zeroDateFor(dateDefault) }),
    });
    if (keyPosition) described.primaryKey[Number(keyPosition) - 1] = column as string;
    if (keyPosition && keyOrder === "") described.isKeyUnsorted = true;
  }
  // A key with a generated part has a hole, and identifies no change record.
  const isWhole = (key: string[]): boolean => Object.keys(key).length === key.length;
  return [...tables.values()].map((table) => (isWhole(table.primaryKey) ? table : { ...table, primaryKey: [] }));
}

/** The type that a CREATE TABLE in the stream would give the column. */
export function typeOf(sqlType: string, kind: DatabaseKind): SourceType | undefined {
  if (kind === "mysql") return mysqlTypeOf(sqlType);
  if ([TIME_OF_DAY, PLAIN_ARRAY, OTHER_TEXT].some((pattern) => pattern.test(sqlType))) return "string";
  return readDataType(cursorOver(sqlType, kind)).type;
}
