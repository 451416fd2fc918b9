import { decimalOf, isColumnType } from "../../model/column.js";
import type { Fence, RewrittenColumn } from "../../model/engine.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import { runFenced } from "./fences.js";
import type { Session } from "./session.js";
import { identifier, list, literal, sql, tableIdentifier, text } from "./sql.js";
import { type CommentedColumn, columnsOf, detailOf, findColumn, propertiesOf } from "./tables.js";

const VIEW = "_rewritten_rows";

/** Delta keeps the protocol through a replacement, and manages these properties itself. */
const MANAGED_BY_DELTA =
  /^(delta\.(feature\..*|min(Reader|Writer)Version|columnMapping\.maxColumnId)|clusteringColumns)$/;

const WHOLE_TABLE_AND_NEW_COLUMNS = {
  "spark.sql.sources.partitionOverwriteMode": "static",
  "spark.databricks.delta.schema.autoMerge.enabled": "true",
};

/** Writes all rows anew with these columns, in one fenced commit, or changes nothing. */
export async function rewriteTable(
  session: Session,
  name: TableName,
  columns: RewrittenColumn[],
  fence: Fence,
): Promise<undefined> {
  const table = tableIdentifier(name);
  const old = await columnsOf(session, name);
  const headings = columns.map((column) => {
    const comment = findColumn(old, "from" in column ? column.from : column.name)?.comment;
    return identifier(column.name) + (comment ? ` COMMENT ${text(comment)}` : "");
  });
  const values = columns.map((column) => selected(column, old));
  await session.run(sql("rewrite-view", { view: VIEW, columns: list(headings), values: list(values), table }));

  // An overwrite is safe in any catalog, and keeps the table's id and its change data feed. It can only add columns.
  if (old.every(({ name, type }, index) => columns[index]?.name === name && columns[index].type === type)) {
    const overwrite = sql("overwrite", { table, view: VIEW });
    await session.withSettings(WHOLE_TABLE_AND_NEW_COLUMNS, () => runFenced(session, fence, overwrite));
  } else await runFenced(session, fence, await atomicReplacement(session, name, columns));
}

/**
 * A statement that Spark is proven to run as one commit. In a catalog that cannot stage a table, Spark would first drop
 * the table that the statement reads. There the table is replaced by its path, which goes through Delta's own catalog.
 */
async function atomicReplacement(session: Session, name: TableName, columns: RewrittenColumn[]): Promise<string> {
  const detail = await detailOf(session, name);
  const properties = [...(await propertiesOf(session, name))].filter(([key]) => !MANAGED_BY_DELTA.test(key));
  const renamed = (names: string[]): string[] =>
    names.map((from) => columns.find((column) => "from" in column && column.from === from)?.name ?? from);
  const replacing = (table: string): string =>
    sql("rewrite", {
      table,
      partitioning: clause("PARTITIONED BY", renamed(detail.partitionColumns).map(identifier)),
      clustering: clause("CLUSTER BY", renamed(detail.clusteringColumns).map(clusteringKey)),
      comment: detail.comment ? `COMMENT ${text(detail.comment)}` : "",
      properties: clause(
        "TBLPROPERTIES",
        properties.map(([key, value]) => `${text(key)} = ${text(value)}`),
      ),
      view: VIEW,
    });

  const byName = replacing(tableIdentifier(name));
  const reasonByName = await whyNotAtomic(session, byName).catch(refusalOf);
  if (!reasonByName) return byName;

  const path = `spark_catalog.delta.${identifier(detail.location)}`;
  const reasonByPath = await session
    .records(sql("describe-detail", { table: path }))
    .then(([there]) => (there?.id === detail.id ? whyNotAtomic(session, replacing(path)) : "another table is there"))
    .catch(refusalOf);
  if (!reasonByPath) return replacing(path);

  throw new StagemergeError(
    "engine",
    `Spark cannot be shown to replace ${name} in one commit, so its columns were left as they are. By its name: ${reasonByName}. By its path: ${reasonByPath}`,
    {
      fix: `Let the cluster's user write to ${detail.location} by its path. Or else drop the table and build it again with \`stagemerge remerge\`.`,
    },
  );
}

/** Undefined if Spark's plan is atomic. Only the plan's first word counts: the rest has the user's names and comments. */
async function whyNotAtomic(session: Session, statement: string): Promise<string | undefined> {
  const plan = (await session.rows(sql("explain", { statement }))).map(([line]) => line).join("\n");
  const first = /^== Physical Plan ==\s+(.*)/.exec(plan)?.[1] ?? "Spark shows no plan";
  if (/^AtomicReplaceTableAsSelect\b/.test(first)) return undefined;
  return /^ReplaceTableAsSelect\b/.test(first) ? "the catalog would drop the table first" : first.slice(0, 300);
}

function refusalOf(error: unknown): string {
  if (!isKind(error, "engine")) throw error;
  return error.message;
}

function selected(column: RewrittenColumn, old: CommentedColumn[]): string {
  if ("fill" in column) return literal(column.fill, column.type);
  const value = `t.${identifier(column.from)}`;
  const oldType = findColumn(old, column.from)?.type ?? "";
  if (oldType === column.type || !isColumnType(column.type)) return value;
  const converted = `CAST(${value} AS ${column.type})`;
  // In ANSI mode a decimal's text has no exponent, but it has the scale's trailing zeros.
  const padded = column.type === "string" && (decimalOf(oldType)?.scale ?? 0) > 0;
  return padded ? `regexp_replace(${converted}, '[.]?0+$', '')` : converted;
}

/** AIDP refuses a clustering key in backticks. */
function clusteringKey(name: string): string {
  return /^\w+$/.test(name) ? name : identifier(name);
}

function clause(keyword: string, items: string[]): string {
  return items.length > 0 ? `${keyword} (${items.join(", ")})` : "";
}
