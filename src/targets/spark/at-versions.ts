import type { Engine, QueryResult, VersionOf } from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import { SPARK_CAPABILITIES } from "./capabilities.js";
import { sql } from "./sql.js";

const COMMENT = String.raw`--.*(?!.)|/\*(?:(?!\*/)[\s\S])*\*/`;
const GAP = String.raw`(?:\s|${COMMENT})*`;
const PART = "(?:\\w+|`(?:[^`]|``)*`)";
const TEXT = String.raw`[rR]'[^']*'|[rR]"[^"]*"|'(?:[^'\\]|\\[\s\S])*'|"(?:[^"\\]|\\[\s\S])*"`;
const TOKENS = new RegExp(String.raw`${TEXT}|${COMMENT}|(${PART}(?:${GAP}\.${GAP}(?:${PART}|\*))*)`, "g");

/** A table or a view in a parsed plan, with the node that gives it a version. */
const RELATION = /^[\s:+|-]*('?RelationTimeTravel )?'UnresolvedRelation \[(.*?)\], \[/gm;
const WITH_NAMES = /^[\s:+|-]*'?CTE \[(.*?)\]/gm;
/** A table or a view in an analyzed plan, by the full name that Spark has found for it. */
const RESOLVED = /^[\s:+|-]*SubqueryAlias (\S+\.\S+\.(\S+))$/gim;
const UNNAMED = /^[\s:+|-]*'?(PlanWithUnresolvedIdentifier|UnresolvedTableValuedFunction \[?table_changes)/im;

/**
 * Runs a user's SELECT with a version after each of its tables. Spark's own parser then confirms that none was missed,
 * as a view or a shorter name would be, which would show the table as it is now.
 */
export async function queryAtVersions(engine: Engine, query: string, versionOf: VersionOf): Promise<QueryResult> {
  const versioned = withVersions(query, versionOf);
  let plans = "";
  for await (const [text] of (await engine.query(sql("explain", { statement: `EXTENDED ${versioned}` }))).rows)
    plans += text;
  const [, parsed, analyzed] = plans.split(/^== \w+ Logical Plan ==$/m);
  // EXPLAIN reports a faulty query as its result.
  if (!parsed || !analyzed) throw refusal(`Spark cannot plan the query: ${plans.trim().split("\n", 2).join(" ")}`);
  const unversioned = unversionedTable(parsed, analyzed, versionOf);
  if (unversioned) throw refusal(`${unversioned} cannot be read at a consistent point`);
  if (UNNAMED.test(parsed)) throw refusal("A table whose name is computed cannot be read at a consistent point");
  return engine.query(versioned);
}

/** The first table or view that the plans would read as it is now. */
function unversionedTable(parsed: string, analyzed: string, versionOf: VersionOf): string | undefined {
  const withNames = Array.from(parsed.matchAll(WITH_NAMES), ([, names = ""]) => names.toLowerCase().split(", ")).flat();
  const versioned: string[] = [];
  for (const [, hasVersion, name = ""] of parsed.matchAll(RELATION)) {
    const parts = name.split(", ");
    const table = parts.join(".").toLowerCase();
    if (parts.length === 3) versionOf(table as TableName);
    if (parts.length === 3 ? !hasVersion : !withNames.includes(table)) return parts.join(".");
    versioned.push(table);
  }
  // Where a name of WITH is not in scope, as in its own definition, it means the table of that name in the default schema.
  for (const [, table = "", name = ""] of analyzed.toLowerCase().replaceAll("`", "").matchAll(RESOLVED)) {
    if (!withNames.includes(name)) continue;
    if (!versioned.includes(table)) return table;
    versioned.splice(versioned.indexOf(table), 1);
  }
  return undefined;
}

/** A name of three parts that `versionOf` refuses may be a column's field. If it is a table, the plan shows it. */
export function withVersions(query: string, versionOf: VersionOf): string {
  return query.replace(TOKENS, (token, name: string | undefined) => {
    const table = name?.replace(new RegExp(`${GAP}\\.${GAP}`, "g"), ".").replaceAll("`", "") ?? "";
    if (!/^\w+\.\w+\.\w+$/.test(table)) return token;
    try {
      return `${token} ${SPARK_CAPABILITIES.atVersion(versionOf(table.toLowerCase() as TableName))}`;
    } catch (error) {
      if (error instanceof StagemergeError) return token;
      throw error;
    }
  });
}

function refusal(message: string): StagemergeError {
  return new StagemergeError("engine", message, {
    fix: "Write a SELECT that names each table as catalog.schema.table, with no view and no version of its own.",
  });
}
