import type { Cell } from "../../model/column.js";
import type { TypedName } from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import type { FoundLayout } from "../../model/layout.js";
import { partsOf, type TableName } from "../../model/table-name.js";
import { plainType } from "./results.js";
import type { Session } from "./session.js";
import { pathIdentifier, sql, tableIdentifier } from "./sql.js";
import { failedWith, isDenial } from "./statement-error.js";

export const BY_NAME = "the table's name";
export const BY_PATH = "the table's path";

export interface TableDetail {
  id: string;
  location: string;
  comment: string | null;
  layout: FoundLayout;
  fileCount: number;
  bytes: number;
  /** Files may have some, even if no more are written. */
  hasDeletionVectors: boolean;
  writesDeletionVectors: boolean;
}

export interface CommentedColumn extends TypedName {
  comment: string | null;
}

/** Undefined if there is no such table. */
export async function findTable(session: Session, table: TableName): Promise<TableDetail | undefined> {
  try {
    return await detailOf(session, table);
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

export function isMissing(error: unknown): boolean {
  return failedWith(error, "TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND");
}

export async function detailOf(session: Session, table: TableName): Promise<TableDetail> {
  const [detail = {}] = await describeDetail(session, tableIdentifier(table));
  if (detail.format !== "delta") {
    throw new StagemergeError("engine", `${table} is not a Delta table: its format is ${detail.format}`, {
      fix: `Run CONVERT TO DELTA ${table} or DROP TABLE ${table} on Spark, or give the source another \`target\`.`,
    });
  }
  const partitionBy = namesIn(detail.partitionColumns ?? "[]");
  const clusterBy = namesIn(detail.clusteringColumns ?? "[]");
  const features = namesIn(detail.tableFeatures ?? "[]");
  return {
    id: detail.id as string,
    location: detail.location as string,
    comment: detail.description ?? null,
    layout: {
      ...(partitionBy.length > 0 && { partitionBy }),
      ...((clusterBy.length > 0 || features.includes("clustering")) && { clusterBy }),
      ...(/"delta\.enableChangeDataFeed":"true"/i.test(detail.properties ?? "") && { hasChangeFeed: true }),
      ...(/"delta\.columnMapping\.mode":"(name|id)"/i.test(detail.properties ?? "") && { mapsColumns: true }),
    },
    fileCount: Number(detail.numFiles),
    bytes: Number(detail.sizeInBytes),
    hasDeletionVectors: features.includes("deletionVectors"),
    writesDeletionVectors: /"delta\.enableDeletionVectors":"true"/i.test(detail.properties ?? ""),
  };
}

/** Where the catalog does not pass the statement on to Delta, it still says where the table is. */
function describeDetail(session: Session, table: string): Promise<Record<string, Cell>[]> {
  const byPath = async (refusal: unknown): Promise<Record<string, Cell>[]> => {
    if (isDenial(refusal)) throw refusal;
    // The columns come first, and one of them may be called Location.
    const location = (await session.rows(sql("describe-extended", { table }))).findLast(([key]) => key === "Location");
    if (!location?.[1]) throw refusal;
    // That a path is closed must not read as "there is no such table".
    return session.records(sql("describe-detail", { table: pathIdentifier(location[1]) })).catch((error: unknown) => {
      throw isMissing(error) ? refusal : error;
    });
  };
  const byName = (): Promise<Record<string, Cell>[]> => session.records(sql("describe-detail", { table }));
  return session.ways.first("detail", { [BY_NAME]: byName, [BY_PATH]: byPath }, isMissing);
}

export async function columnsOf(session: Session, table: TableName): Promise<CommentedColumn[]> {
  const rows = await session.rows(sql("describe-table", { table: tableIdentifier(table) }));
  // The sections after the columns, such as the partitioning, begin with a heading that has no type.
  const end = rows.findIndex(([, type]) => !type);
  return rows
    .slice(0, end < 0 ? undefined : end)
    .map(([name, type, comment = null]) => ({ name: name as string, type: plainType(type as string), comment }));
}

export function findColumn(columns: CommentedColumn[], name: string): CommentedColumn | undefined {
  return columns.find((column) => column.name.toLowerCase() === name.toLowerCase());
}

export async function propertiesOf(session: Session, table: TableName): Promise<Map<string, string>> {
  return new Map((await session.rows(sql("show-properties", { table: tableIdentifier(table) }))) as [string, string][]);
}

/** Spark takes a catalog that it does not know for part of the schema's name. */
export function explainCatalog(error: unknown, table?: TableName): unknown {
  if (!failedWith(error, "REQUIRES_SINGLE_PART_NAMESPACE")) return error;
  const message = table
    ? `Cannot reach ${table}: the cluster has no catalog called ${partsOf(table)[0]}`
    : `The cluster has no such catalog: ${error.reason}`;
  return new StagemergeError("config", message, {
    fix: "On open-source Spark, Delta tables live in spark_catalog: use that name, in `catalog` and in the targets of `map`. On AIDP, create the catalog first.",
    cause: error,
  });
}

/** Spark prints an array like JSON, but escapes nothing. */
function namesIn(array: string): string[] {
  return array === "[]" ? [] : array.slice(2, -2).split('","');
}
