import { decimalOf, isColumnType } from "../../model/column.js";
import type { Fence, RewrittenColumn } from "../../model/engine.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import { inPlaceChange } from "../../model/in-place-change.js";
import { CHANGE_FEED, type TableLayout } from "../../model/layout.js";
import type { TableName } from "../../model/table-name.js";
import { pathOf } from "./by-path.js";
import { changeInPlace } from "./change-in-place.js";
import { runFenced } from "./fences.js";
import { changeLayout, partitionValue } from "./layout.js";
import type { Session } from "./session.js";
import { identifier, list, literal, rewrittenValue, sql, tableIdentifier, text } from "./sql.js";
import { isDenial } from "./statement-error.js";
import { clause, layoutClauses, propertyPairs } from "./table-statements.js";
import {
  BY_NAME,
  BY_PATH,
  type CommentedColumn,
  columnsOf,
  detailOf,
  findColumn,
  propertiesOf,
  type TableDetail,
} from "./tables.js";

const VIEW = "_rewritten_rows";

/** Delta keeps the protocol through a replacement, and manages these properties itself. */
const MANAGED_BY_DELTA =
  /^(delta\.(feature\..*|min(Reader|Writer)Version|columnMapping\.maxColumnId)|clusteringColumns)$/;

const WHOLE_TABLE_AND_NEW_COLUMNS = {
  "spark.sql.sources.partitionOverwriteMode": "static",
  "spark.databricks.delta.schema.autoMerge.enabled": "true",
};

/** Marks a table whose change data feed is off for one replacement, so that a crash does not leave it off. */
const FEED_PAUSED = "stagemerge.changeFeedPaused";

/** Gives the table these columns: in place where its feed or its column mapping gains by that, else by `rewriteTable`. */
export async function changeColumns(
  session: Session,
  name: TableName,
  columns: RewrittenColumn[],
  fence: Fence,
  partitionBy: string[] | undefined,
): Promise<undefined> {
  const { mapsColumns = false, hasChangeFeed } = (await detailOf(session, name)).layout;
  const keepsPlaces = !partitionBy && (mapsColumns || hasChangeFeed);
  const change = keepsPlaces && inPlaceChange(await columnsOf(session, name), columns, mapsColumns);
  return change
    ? changeInPlace(session, name, change, fence)
    : rewriteTable(session, name, columns, fence, partitionBy);
}

/** Switches the feed on again after `rewriteTable` has paused it. */
export async function resumeFeed(session: Session, name: TableName): Promise<void> {
  if (!(await propertiesOf(session, name)).has(FEED_PAUSED)) return;
  await changeLayout(session, name, { properties: { [CHANGE_FEED]: "true", [FEED_PAUSED]: null } });
}

/** Writes all rows anew with these columns, in one fenced commit, or changes nothing. */
export async function rewriteTable(
  session: Session,
  name: TableName,
  columns: RewrittenColumn[],
  fence: Fence,
  partitionBy?: string[],
): Promise<undefined> {
  const table = tableIdentifier(name);
  const old = await columnsOf(session, name);
  const detail = await detailOf(session, name);
  const follow = (names: string[] = []): string[] =>
    names.flatMap((from) => {
      const copy = columns.find((column) => "from" in column && column.from === from);
      return (copy ?? columns.find((column) => column.name === from))?.name ?? [];
    });
  const layout = {
    partitionBy: partitionBy ?? follow(detail.layout.partitionBy),
    clusterBy: follow(detail.layout.clusterBy),
  };
  const headings = columns.map((column) => {
    const comment = findColumn(old, "from" in column ? column.from : column.name)?.comment;
    return identifier(column.name) + (comment ? ` COMMENT ${text(comment)}` : "");
  });
  const values = columns.map((column) => {
    const value = rewrittenValue(selected(column, old), column);
    return layout.partitionBy.includes(column.name) ? partitionValue(value, column) : value;
  });
  const rows = (keepsComments: boolean): Promise<string> =>
    session.ways.first("rewritten rows", {
      "a temporary view": () =>
        session
          .run(sql("rewrite-view", { view: VIEW, columns: list(headings), values: list(values), table }))
          .then(() => VIEW),
      "a subquery": async (refusal) => {
        // Only a view carries the columns' comments into a replacement.
        if (!keepsComments && old.some(({ comment }) => comment)) throw refusal;
        const named = columns.map((column, at) => `${values[at]} AS ${identifier(column.name)}`);
        return sql("rewritten-rows", { values: list(named), table });
      },
    });
  const overwrite = async (): Promise<void> => {
    const statement = sql("overwrite", { table, rows: await rows(true) });
    await session.withSettings(WHOLE_TABLE_AND_NEW_COLUMNS, () => runFenced(session, fence, statement));
  };
  const replace = (): Promise<void> => replaceTable(session, name, detail, layout, fence, () => rows(false));

  // An overwrite is safe in any catalog, and keeps the table's id. It can only add columns.
  if (partitionBy || old.some(({ name, type }, at) => columns[at]?.name !== name || columns[at].type !== type))
    await replace();
  else await session.ways.first("overwrite", { "INSERT OVERWRITE": overwrite, "CREATE OR REPLACE TABLE": replace });
}

/**
 * Sends only a statement that Spark is proven to run as one commit. In a catalog that cannot stage a table, Spark would
 * first drop the table that the statement reads. There, and where the catalog refuses, the table is replaced by its path,
 * which goes through Delta's own catalog.
 */
async function replaceTable(
  session: Session,
  name: TableName,
  detail: TableDetail,
  layout: TableLayout,
  fence: Fence,
  rows: () => Promise<string>,
): Promise<void> {
  const properties = new Map([...(await propertiesOf(session, name))].filter(([key]) => !MANAGED_BY_DELTA.test(key)));
  // Delta refuses to replace a mapped column while the feed is on.
  if (detail.layout.mapsColumns && detail.layout.hasChangeFeed)
    properties.set(CHANGE_FEED, "false").set(FEED_PAUSED, "true");
  const replace = async (table: string): Promise<void> => {
    const statement = sql("rewrite", {
      table,
      ...layoutClauses(layout),
      comment: detail.comment ? `COMMENT ${text(detail.comment)}` : "",
      properties: clause("TBLPROPERTIES", propertyPairs([...properties])),
      rows: await rows(),
    });
    await proveAtomic(session, statement);
    await runFenced(session, fence, statement);
  };
  const byPath = async (refusal?: StagemergeError): Promise<void> => {
    if (isDenial(refusal)) throw refusal;
    try {
      await replace(await pathOf(session, name));
    } catch (cause) {
      throw isKind(cause, "engine") && refusal instanceof NotAtomic
        ? new NoAtomicWay(name, detail, refusal, cause)
        : cause;
    }
  };
  const ways = { [BY_NAME]: () => replace(tableIdentifier(name)), [BY_PATH]: byPath };
  await session.ways.first("replacement", ways, (error) => error instanceof NoAtomicWay);
}

class NotAtomic extends StagemergeError {}

class NoAtomicWay extends StagemergeError {
  constructor(name: TableName, { location }: TableDetail, byName: Error, byPath: Error) {
    super(
      "engine",
      `Spark cannot be shown to replace ${name} in one commit, so its columns were left as they are. By its name: ${byName.message}. By its path: ${byPath.message}`,
      {
        fix: `Let the cluster's user write to ${location} by its path. Or else drop the table and build it again with \`stagemerge remerge\`.`,
        cause: byPath,
      },
    );
  }
}

/** Only the plan's first word counts: the rest has the user's names and comments. */
async function proveAtomic(session: Session, statement: string): Promise<void> {
  const lines = await session.rows(sql("explain", { statement })).catch((cause: unknown) => {
    throw isKind(cause, "engine") && !isDenial(cause) ? new NotAtomic("engine", cause.message, { cause }) : cause;
  });
  const first =
    /^== Physical Plan ==\s+(.*)/.exec(lines.map(([line]) => line).join("\n"))?.[1] ?? "Spark shows no plan";
  if (/^AtomicReplaceTableAsSelect\b/.test(first)) return;
  const drops = /^ReplaceTableAsSelect\b/.test(first);
  throw new NotAtomic("engine", drops ? "the catalog would drop the table first" : first.slice(0, 300));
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
