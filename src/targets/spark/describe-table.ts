import type { TableInfo } from "../../model/engine.js";
import { isKind } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import { fenceOf, historyOf } from "./history.js";
import type { Session } from "./session.js";
import { columnsOf, findTable, type TableDetail } from "./tables.js";

/** A table as it was last described. */
export interface DescribedTable extends TableDetail, TableInfo {
  /** The label of the MERGE that was begun since. */
  mergeLabel?: string;
}

/** Describes a table, or gives undefined if there is none. The `earlier` description can save two statements. */
export async function describeTable(
  session: Session,
  table: TableName,
  earlier: DescribedTable | undefined,
): Promise<DescribedTable | undefined> {
  const merged = earlier?.mergeLabel && (await afterOwnMerge(session, table, earlier));
  if (merged) return merged;
  const detail = await findTable(session, table);
  if (!detail) return undefined;
  const [newest] = await historyOf(session, table, 1);
  const columns = (await columnsOf(session, table)).map(({ name, type }) => ({ name, type }));
  return { ...detail, version: Number(newest?.version), columns, fence: newest && fenceOf(newest) };
}

/** If the only commit since is our MERGE, one statement is enough, as the table has the same id and the same columns. */
async function afterOwnMerge(
  session: Session,
  table: TableName,
  { mergeLabel, ...earlier }: DescribedTable,
): Promise<DescribedTable | undefined> {
  const [newest] = await historyOf(session, table, 1).catch((error: unknown) => {
    if (isKind(error, "engine")) return [];
    throw error;
  });
  const version = earlier.version + 1;
  if (Number(newest?.version) !== version || newest?.userMetadata !== mergeLabel) return undefined;
  const metrics: Record<string, string> = JSON.parse(newest?.operationMetrics ?? "{}");
  const growth = (unit: string): number =>
    Number(metrics[`numTarget${unit}Added`]) - Number(metrics[`numTarget${unit}Removed`]);
  const [fileCount, bytes] = [earlier.fileCount + growth("Files"), earlier.bytes + growth("Bytes")];
  const fence = newest && fenceOf(newest);
  return Number.isNaN(fileCount + bytes) ? undefined : { ...earlier, version, fence, fileCount, bytes };
}
