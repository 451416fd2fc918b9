import type { DuckDBConnection, DuckDBResult } from "@duckdb/node-api";
import type { Cell } from "../../model/column.js";
import type { QueryResult } from "../../model/engine.js";
import { isKind, messageOf, StagemergeError } from "../../model/errors.js";
import { quoted } from "../../model/sql-template.js";
import { parseTableName, type TableName } from "../../model/table-name.js";
import { parseExact, stringifyExact } from "../../model/values/exact-json.js";
import { isValueObject, type Value, type ValueObject } from "../../model/values/value.js";
import { resultColumns, resultPages } from "../../storage/duckdb/cells.js";
import type { Database } from "../../storage/duckdb/database.js";

const NAME_TABLES = "Name tables as catalog.schema.table, as `stagemerge status` lists them.";

/**
 * Runs a user's SELECT. DuckDB parses it, and each three-part name in the tree is pointed at a view of this connection
 * alone, so a catalog may have any name, even `main` or `temp`. `selectAll` gives the query for such a view,
 * and `onEnd` is called when the views are no longer read.
 */
export async function runQuery(
  database: Database,
  sql: string,
  selectAll: (table: TableName, version: number | undefined) => Promise<string>,
  onEnd: () => Promise<unknown>,
): Promise<QueryResult> {
  const connection = await database.connect();
  const close = async (): Promise<void> => {
    connection.closeSync();
    await onEnd();
  };
  try {
    const tree = await parse(connection, sql);
    for (const [view, { table, version }] of redirectTables(tree)) {
      await connection.run(`CREATE TEMPORARY VIEW ${quoted(view)} AS ${await selectAll(table, version)}`);
    }
    const result = await connection.stream(await call(connection, "json_deserialize_sql", stringifyExact(tree)));
    return { columns: resultColumns(result), rows: flattened(pagesThenClose(result, close)) };
  } catch (error) {
    await close();
    throw queryError(error);
  }
}

async function parse(connection: DuckDBConnection, sql: string): Promise<ValueObject> {
  const tree = parseExact(await call(connection, "json_serialize_sql", sql)) as ValueObject;
  if (tree.error_type === "not implemented") throw notASelect();
  if (tree.error) throw new Error(String(tree.error_message));
  if ((tree.statements as Value[]).length !== 1) throw new Error("give exactly one statement");
  return tree;
}

async function call(connection: DuckDBConnection, sqlFunction: string, text: string): Promise<string> {
  const result = await connection.runAndReadAll(`SELECT ${sqlFunction}($1::VARCHAR)`, [text]);
  return String(result.value(0, 0));
}

/** Points each table name in the tree at its view, and returns what each view is to show. */
function redirectTables(tree: Value): Map<string, { table: TableName; version: number | undefined }> {
  const views: ReturnType<typeof redirectTables> = new Map();
  for (const node of nodesOf(tree)) {
    // A write may hide in a WITH clause.
    if (String(node.type).endsWith("_QUERY_NODE")) throw notASelect();
    if (node.type === "SHOW_REF" && !node.query) throw new Error("the embedded engine does not list tables");
    if (node.type !== "BASE_TABLE" || !node.schema_name) continue;
    const { path } = node.qualified_name as { path: string[] };
    if (!/^\w+\.\w+\.\w+$/.test(path.join("."))) throw new Error(`there is no table ${path.join(".")}`);
    const table = parseTableName(path.join("."));
    const version = versionIn(node.at_clause);
    const view = version === undefined ? table : `${table}@${version}`;
    views.set(view, { table, version });
    node.alias ||= node.table_name as string;
    Object.assign(node, { catalog_name: "", schema_name: "", table_name: view, qualified_name: { path: [view] } });
    node.at_clause = null;
  }
  return views;
}

/** Reads the clause `AT (VERSION => 3)`. */
function versionIn(clause: Value | undefined): number | undefined {
  if (!isValueObject(clause)) return undefined;
  const { unit, expr } = clause as { unit: string; expr: { literal?: { kind: string; text: string } } };
  if (unit.toUpperCase() === "VERSION" && expr.literal?.kind === "INTEGER") return Number(expr.literal.text);
  throw new Error("AT takes only a version's number, as in AT (VERSION => 3)");
}

function* nodesOf(value: Value): Iterable<ValueObject> {
  if (isValueObject(value)) yield value;
  if (isValueObject(value) || Array.isArray(value)) for (const child of Object.values(value)) yield* nodesOf(child);
}

/** Written out, since a generator would take several promises for each row. */
function flattened(pages: AsyncGenerator<Cell[][], undefined>): AsyncIterable<Cell[]> {
  let page: Iterator<Cell[], undefined> = [].values();
  const next = async (): Promise<IteratorResult<Cell[], undefined>> => {
    for (;;) {
      const row = page.next();
      if (!row.done) return row;
      const following = await pages.next();
      if (following.done) return following;
      page = following.value.values();
    }
  };
  const end = (): Promise<IteratorReturnResult<undefined>> =>
    pages.return(undefined).then(() => ({ done: true, value: undefined }));
  return { [Symbol.asyncIterator]: () => ({ next, return: end }) };
}

async function* pagesThenClose(result: DuckDBResult, close: () => Promise<void>): AsyncGenerator<Cell[][], undefined> {
  try {
    yield* resultPages(result);
  } catch (error) {
    throw queryError(error);
  } finally {
    result.closeSync();
    await close();
  }
}

function notASelect(): StagemergeError {
  return new StagemergeError("engine", "The embedded engine only reads: it runs SELECT, DESCRIBE and SUMMARIZE", {
    fix: "Change a table at its source, or with Spark or delta-rs. Give a PIVOT its values with IN.",
  });
}

function queryError(error: unknown): StagemergeError {
  if (isKind(error, "engine", "transient", "damaged", "config")) return error;
  return new StagemergeError("engine", `The query failed: ${messageOf(error)}`, {
    fix: `Write DuckDB's SQL. ${NAME_TABLES}`,
    cause: error,
  });
}
