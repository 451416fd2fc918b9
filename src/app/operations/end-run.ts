import { maintainIfDue } from "../../../jobs/maintain.js";
import { allEnded } from "../../model/all-ended.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { publishFreshness } from "../health/freshness/freshness.js";
import type { StageContext } from "../open-stage.js";
import type { Witness } from "../witness/witness.js";
import { status, type TableStatus } from "./status.js";

/** Does for a command what a worker does between merges: checks, maintenance and the freshness table. */
export async function endRun(context: MergeContext, witness: Witness, tables: TableName[]): Promise<TableStatus[]> {
  if (context.settings.source.database)
    await (await import("../verify/verify-database.js")).compareAfterDdl(context, tables);
  // The other two seldom change a status, so it does not wait for them, and is read again if they may have.
  const [statuses, hasSuspicions, hasMaintained] = await allEnded([
    publishStatus(context),
    witness.checkNow(tables),
    maintainIfDue(context, tables),
  ]);
  return hasSuspicions || hasMaintained || statuses.some(({ drift }) => drift) ? publishStatus(context) : statuses;
}

/** The catalog is updated too, unless `context` has no engine. */
export async function publishStatus(context: StageContext & Partial<MergeContext>): Promise<TableStatus[]> {
  const reading = status(context);
  const [statuses] = await allEnded([reading, publishFreshness(context, reading)]);
  return statuses;
}
