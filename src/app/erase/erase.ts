// `stagemerge erase`, for a table and the copies that migrations have made of it.

import { isKind } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { publishFreshness } from "../health/freshness/freshness.js";
import { readKeyFile } from "./key-file.js";
import { lift } from "./lift.js";
import { beyondReach, copiesOf, leftInStage } from "./reach.js";
import type { TableReport } from "./report.js";
import { type GivenKey, type Request, refusal, resolveColumns, resolveKeys } from "./request.js";
import { openSubject } from "./subject.js";
import { eraseTable, previewTable } from "./table-erasure.js";

export interface EraseOptions {
  /** Each has a value, as text, for every column of the table's key. */
  keys?: GivenKey[];
  /** A CSV file of further keys, whose first line names their columns. */
  keyFile?: string;
  columns?: string[];
}

export interface EraseResult {
  /** The table, and then its copies. */
  tables: TableReport[];
  /** What may still have the values. */
  outOfReach: string[];
}

export async function erase(context: MergeContext, table: TableName, options: EraseOptions): Promise<EraseResult> {
  const result = await inEachTable(context, table, options, eraseTable);
  // Erasing merges what waits, and may end a hold.
  await publishFreshness(context);
  return result;
}

export function previewErase(context: MergeContext, table: TableName, options: EraseOptions): Promise<EraseResult> {
  return inEachTable(context, table, options, previewTable);
}

export async function liftErasure(context: MergeContext, table: TableName, options: EraseOptions): Promise<void> {
  for (const request of (await requestsFor(context, table, options)).requests) await lift(request);
}

async function inEachTable(
  context: MergeContext,
  table: TableName,
  options: EraseOptions,
  work: (request: Request) => Promise<TableReport>,
): Promise<EraseResult> {
  const { requests, unlike } = await requestsFor(context, table, options);
  const tables: TableReport[] = [];
  for (const request of requests) tables.push(await work(request));
  const covered = tables.map((report) => report.table);
  const folders = tables.flatMap(({ folder }) => folder ?? []);
  const outOfReach = [
    ...tables.flatMap(({ unreached }) => unreached ?? []),
    ...tables.flatMap(({ unreachedCopies }) =>
      unreachedCopies.map((place) => `The copy ${place}, until it catches up`),
    ),
    ...unlike.map((copy) => `${copy}, which has had rows of ${table} under other columns. Erase there too`),
    ...leftInStage(requests[0], covered),
    ...beyondReach(context.settings, folders),
  ];
  return { tables, outOfReach };
}

/** `unlike` are the copies to which the keys or columns do not apply. */
async function requestsFor(
  context: MergeContext,
  table: TableName,
  { keys: given = [], keyFile, columns = [] }: EraseOptions,
): Promise<{ requests: [Request, ...Request[]]; unlike: TableName[] }> {
  const keys = keyFile === undefined ? given : given.concat(await readKeyFile(keyFile));
  const [hasKeys, hasColumns] = [keys.length > 0, columns.length > 0];
  if (hasKeys === hasColumns)
    throw refusal("An erasure takes either keys or columns", "Give --key COLUMN=VALUE, --keys FILE or --column NAME.");
  await context.binding.check();
  const requestFor = async (name: TableName): Promise<Request> => {
    const subject = await openSubject(context, name);
    const named = hasKeys ? await resolveKeys(subject, keys) : undefined;
    return { subject, named, columns: await resolveColumns(subject, columns) };
  };
  const requests: [Request, ...Request[]] = [await requestFor(table)];
  const unlike: TableName[] = [];
  for (const copy of copiesOf(await context.stage.newest(), table)) {
    try {
      requests.push(await requestFor(copy));
    } catch (error) {
      if (!isKind(error, "config")) throw error;
      unlike.push(copy);
    }
  }
  return { requests, unlike };
}
