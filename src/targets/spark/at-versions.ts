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
  const parsed = /== Parsed Logical Plan ==\n([\s\S]*?)\n== Analyzed/.exec(plans)?.[1];
  // EXPLAIN reports a faulty query as its result.
  if (parsed === undefined) throw refusal(`Spark cannot plan the query: ${plans.trim().split("\n", 2).join(" ")}`);
  const ownNames = Array.from(parsed.matchAll(/^[\s:+|-]*'?CTE \[(.*?)\]/gm), ([, names = ""]) => names.split(", "));
  const isOwn = (name: string): boolean => ownNames.flat().some((own) => own.toLowerCase() === name.toLowerCase());
  for (const [, hasVersion, name = ""] of parsed.matchAll(RELATION)) {
    const parts = name.split(", ");
    if (parts.length === 3) versionOf(parts.join(".").toLowerCase() as TableName);
    if (parts.length === 3 ? !hasVersion : !isOwn(name))
      throw refusal(`${parts.join(".")} cannot be read at a consistent point`);
  }
  if (UNNAMED.test(parsed)) throw refusal("A table whose name is computed cannot be read at a consistent point");
  return engine.query(versioned);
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
