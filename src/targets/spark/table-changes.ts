import type { Column } from "../../model/column.js";
import type { ExternalTable } from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import type { TableLayout } from "../../model/layout.js";
import type { TableName } from "../../model/table-name.js";
import type { Session } from "./session.js";
import { schemaIdentifier, sql, tableIdentifier, text } from "./sql.js";
import { addColumnsStatement, createStatement, definitions } from "./table-statements.js";
import { columnsOf, findColumn, findTable } from "./tables.js";

/** IF NOT EXISTS can still fail while another session creates the same table, so a failure is checked again. */
export async function createTable(
  session: Session,
  table: TableName,
  columns: Column[],
  deletionVectors: boolean,
  layout: TableLayout | undefined,
): Promise<void> {
  if (await findTable(session, table)) return;
  await createSchema(session, table);
  const create = (vectors: boolean | undefined): Promise<void> =>
    session.run(createStatement(table, columns, vectors, layout)).catch(async (error: unknown) => {
      if (!(await findTable(session, table))) throw error;
    });
  await session.ways.first("table with vectors", {
    "tables as the settings ask": () => create(deletionVectors),
    "tables without deletion vectors": () => create(undefined),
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
    return columns.filter(({ name }) => !findColumn(present, name));
  };
  const added = await missing();
  if (added.length === 0) return;
  await session.run(addColumnsStatement(table, added)).catch(async (error: unknown) => {
    if ((await missing()).length > 0) throw error;
  });
}

async function createSchema(session: Session, table: TableName): Promise<void> {
  const schema = schemaIdentifier(table);
  await session.run(sql("create-schema", { schema })).catch(async (error: unknown) => {
    await session.run(sql("describe-schema", { schema })).catch(() => Promise.reject(error));
  });
}
