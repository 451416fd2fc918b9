import type { EngineName } from "../../model/engines.js";
import type { TableName } from "../../model/table-name.js";
import { recordEmptyPlan } from "../../pipeline/commit/empty-plan.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { type BindingRecord, engineAt, homeIn } from "../../pipeline/stage/binding.js";
import { TableEngines } from "../../targets/table-engines.js";
import type { StageContext } from "../open-stage.js";

/**
 * Ends the merges of tables that the binding already shows as moving. When it returns, no worker can commit a plan to
 * them. An open plan is finished on the engine that has the table, whichever the settings name by now.
 */
export async function stopMerges(context: StageContext, record: BindingRecord, tables: TableName[]): Promise<void> {
  const { settings, stage } = context;
  const engineOf = (table: TableName): EngineName => engineAt(homeIn(record, table));
  const engine = new TableEngines(settings, stage.store, {
    read: async () => {},
    engineOf,
    usual: engineAt(record.target),
  });
  try {
    for (const table of tables)
      await context.withRetry(() => recordEmptyPlan({ ...context, engine }, new TableLog(stage.store, table)));
  } finally {
    await engine.close();
  }
}
