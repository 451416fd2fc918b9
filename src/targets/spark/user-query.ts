import type { Cell } from "../../model/column.js";
import type { QueryResult, TypedName } from "../../model/engine.js";
import { isKind } from "../../model/errors.js";
import { plainType } from "./results.js";
import type { Cursor, Session } from "./session.js";
import { sql } from "./sql.js";

const NESTED = /^(array|map|struct)\b/;

/** Runs a user's SQL, and calls `finish` once the session is no longer needed. */
export async function runQuery(session: Session, userSql: string, finish: () => Promise<void>): Promise<QueryResult> {
  const query = userSql.replace(/(?<![\s;])[\s;]+$/, "");
  const described = await describeQuery(session, query);
  const cursor = await session.cursor(described ? withNestedAsJson(query, described) : query);
  const columns = described ?? (hasNoResult(cursor) ? [] : cursor.columns);

  // Reading ahead frees the session at once for a short result, which the caller may never look at.
  const first = await cursor.nextPage();
  const second = first.length > 0 ? await cursor.nextPage() : [];
  const isWhole = second.length === 0;
  if (isWhole) await finish();

  async function* rows(): AsyncIterable<Cell[]> {
    try {
      for (let page = first.concat(second); page.length > 0; page = isWhole ? [] : await cursor.nextPage()) {
        yield* described ? page : page.map((row) => commandRow(row, columns));
      }
    } finally {
      if (!isWhole) await finish();
    }
  }
  return { columns, rows: rows() };
}

/** Undefined for a command, and for a faulty query, whose own run gives the better message. */
async function describeQuery(session: Session, query: string): Promise<TypedName[] | undefined> {
  try {
    const rows = await session.rows(sql("describe-query", { query }));
    return rows.map(([name, type]) => ({ name: name as string, type: plainType(type as string) }));
  } catch (error) {
    if (isKind(error, "engine")) return undefined;
    throw error;
  }
}

/** Has Spark write nested values as JSON, since the server's own text for them escapes nothing. */
function withNestedAsJson(query: string, columns: TypedName[]): string {
  if (!columns.some(({ type }) => NESTED.test(type))) return query;
  const options = `map('ignoreNullFields', 'false', 'timestampFormat', "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX")`;
  return sql("nested-as-json", {
    columns: columns.map(({ type }, i) => (NESTED.test(type) ? `to_json(c${i}, ${options})` : `c${i}`)).join(", "),
    query,
    names: columns.map((_, i) => `c${i}`).join(", "),
  });
}

/** A command cannot be wrapped, so a nested value in its result that is not JSON becomes a JSON string. */
function commandRow(row: Cell[], columns: TypedName[]): Cell[] {
  return row.map((cell, index) => {
    if (cell === null || !NESTED.test(columns[index]?.type ?? "")) return cell;
    try {
      JSON.parse(cell);
      return cell;
    } catch {
      return JSON.stringify(cell);
    }
  });
}

/** For a statement without a result, the server makes up one column called Result. */
function hasNoResult({ columns }: Cursor): boolean {
  return columns.length === 1 && columns[0]?.name === "Result";
}
