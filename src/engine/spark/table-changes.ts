import { type Column, decimalOf, isColumnType } from "../../core/column.js";
import { StagemergeError } from "../../core/errors.js";
import type { TableName } from "../../core/table-name.js";
import type { ExternalTable, Fence, RewrittenColumn } from "../engine.js";
import { runFenced } from "./fences.js";
import type { Session } from "./session.js";
import { identifier, list, literal, schemaIdentifier, sql, tableIdentifier, text } from "./sql.js";
import { type CommentedColumn, columnsOf, detailOf, findTable, propertiesOf } from "./tables.js";

const VIEW = "_rewritten_rows";

/** Delta keeps the protocol through a replacement, and manages these itself. */
const DELTAS_OWN = /^(delta\.(feature\..*|min(Reader|Writer)Version|columnMapping\.maxColumnId)|clusteringColumns)$/;

/** IF NOT EXISTS does not hold against another session that creates the same thing at the same moment. */
export async function createTable(
  session: Session,
  table: TableName,
  columns: Column[],
  deletionVectors: boolean,
): Promise<void> {
  if (await findTable(session, table)) return;
  await createSchema(session, table);
  const statement = sql("create-table", {
    table: tableIdentifier(table),
    columns: definitions(columns),
    deletionVectors: String(deletionVectors),
  });
  await session.run(statement).catch(async (error: unknown) => {
    if (!(await findTable(session, table))) throw error;
  });
}

export async function defineExternal(
  session: Session,
  name: TableName,
  { columns, format, folder }: ExternalTable,
  location: string,
): Promise<void> {
  const table = tableIdentifier(name);
  await createSchema(session, name);
  const create = sql("create-external-table", {
    table,
    columns: definitions(columns),
    format,
    location: text(location),
  });
  await session.run(create);
  const facts = new Map((await session.rows(sql("describe-extended", { table }))) as [string, string][]);
  if (facts.get("Type") !== "EXTERNAL" || !facts.get("Location")?.endsWith(`/${folder}`)) {
    throw new StagemergeError("engine", `${name} exists, and is not the table of ${location}`, {
      fix: "Give the landing table another `target`.",
    });
  }
  if (format === "parquet") return addColumns(session, name, columns);
  // Spark cannot add columns to an Avro table.
  if ((await columnsOf(session, name)).length >= columns.length) return;
  await session.run(sql("drop-external-table", { name: table }));
  await session.run(create);
}

export async function addColumns(session: Session, table: TableName, columns: Column[]): Promise<void> {
  const missing = async (): Promise<Column[]> => {
    const present = await columnsOf(session, table);
    return columns.filter(({ name }) => !named(present, name));
  };
  const added = await missing();
  if (added.length === 0) return;
  const statement = sql("add-columns", { table: tableIdentifier(table), columns: definitions(added) });
  await session.run(statement).catch(async (error: unknown) => {
    if ((await missing()).length > 0) throw error;
  });
}

export async function rewriteTable(
  session: Session,
  name: TableName,
  columns: RewrittenColumn[],
  fence: Fence,
): Promise<undefined> {
  const table = tableIdentifier(name);
  const detail = await detailOf(session, name);
  const old = await columnsOf(session, name);
  const properties = [...(await propertiesOf(session, name))].filter(([key]) => !DELTAS_OWN.test(key));
  const renamed = (names: string[]): string[] =>
    names.map((from) => columns.find((column) => "from" in column && column.from === from)?.name ?? from);

  const headings = columns.map((column) => {
    const comment = named(old, "from" in column ? column.from : column.name)?.comment;
    return identifier(column.name) + (comment ? ` COMMENT ${text(comment)}` : "");
  });
  const values = columns.map((column) => selected(column, old));
  await session.run(sql("rewrite-view", { view: VIEW, columns: list(headings), values: list(values), table }));
  const statement = sql("rewrite", {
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
  await runFenced(session, fence, statement);
}

async function createSchema(session: Session, table: TableName): Promise<void> {
  const schema = schemaIdentifier(table);
  await session.run(sql("create-schema", { schema })).catch(async (error: unknown) => {
    await session.run(sql("describe-schema", { schema })).catch(() => Promise.reject(error));
  });
}

function selected(column: RewrittenColumn, old: CommentedColumn[]): string {
  if ("fill" in column) return literal(column.fill, column.type);
  const value = `t.${identifier(column.from)}`;
  const oldType = named(old, column.from)?.type ?? "";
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

function definitions(columns: Column[]): string {
  return list(columns.map(({ name, type }) => `${identifier(name)} ${type}`));
}

function named(columns: CommentedColumn[], name: string): CommentedColumn | undefined {
  return columns.find((column) => column.name.toLowerCase() === name.toLowerCase());
}
