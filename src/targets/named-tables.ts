import type { TableName } from "../model/table-name.js";

const COMMENT = /--.*|\/\*[\s\S]*?\*\//;
/** In Spark a backslash escapes a quote, and in DuckDB it does not. Only DuckDB has texts between dollar signs. */
const QUOTED = [
  /'(?:[^'\\]|\\[\s\S])*'|"(?:[^"\\]|\\[\s\S])*"|`[^`]*`/,
  /'[^']*'|"[^"]*"|`[^`]*`|\$(\w*)\$[\s\S]*?\$\1\$/,
];
const NOT_CODE = QUOTED.map(({ source }) => new RegExp(`${source}|${COMMENT.source}`, "g"));
const QUOTED_PART = /^["`](\w+)["`]$/;
/** Spark takes the table whose change data feed is read as a text. */
const FEED_OF_TABLE = /\btable_changes\s*\(\s*'([^']*)'/gi;
const THREE_PARTS = /\b(\w+)\s*\.\s*(\w+)\s*\.\s*(\w+)/g;

/** The three-part names in a statement, as either engine reads it. Some may be no tables, such as `alias.column.field`. */
export function tablesNamedIn(sql: string): TableName[] {
  const text = sql.replace(FEED_OF_TABLE, "$1").toLowerCase();
  const names = NOT_CODE.flatMap((notCode) => {
    const code = text.replace(notCode, (token) => ` ${QUOTED_PART.exec(token)?.[1] ?? ""} `);
    return Array.from(
      code.matchAll(THREE_PARTS),
      ([, catalog, schema, table]) => `${catalog}.${schema}.${table}` as const,
    );
  });
  return [...new Set(names)];
}
