import type { TableName } from "../model/table-name.js";

const TEXTS_AND_COMMENTS = /'(?:[^'\\]|\\.)*'|--.*|\/\*[\s\S]*?\*\//g;
/** Spark takes the table whose change data feed is read as a text. */
const FEED_OF_TABLE = /\btable_changes\s*\(\s*'([^']*)'/gi;
const THREE_PARTS = /\b(\w+)\s*\.\s*(\w+)\s*\.\s*(\w+)/g;

/** The three-part names in a statement of either engine. Some may be no tables, such as `alias.column.field`. */
export function tablesNamedIn(sql: string): TableName[] {
  const bare = sql.replace(FEED_OF_TABLE, "$1").replace(TEXTS_AND_COMMENTS, " ").replace(/["`]/g, "").toLowerCase();
  return Array.from(
    bare.matchAll(THREE_PARTS),
    ([, catalog, schema, table]) => `${catalog}.${schema}.${table}` as const,
  );
}
