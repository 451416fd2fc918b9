import type { CopyName } from "../../model/copy.js";
import { MODES } from "../../model/modes.js";
import type { Done, Merge } from "../../pipeline/commit/plan.js";
import type { TableLog } from "../../pipeline/commit/table-log.js";
import { storedColumns } from "../../pipeline/schema/schema.js";
import { addedColumns, copyTableOf } from "./layout.js";

/** What one plan did to its table, where a copy can do the same. It may be nothing. */
export interface PlanChange {
  added: string[];
  merge: Merge | undefined;
}

/** Undefined if the plan's rows do not tell the whole change, so that the copy must be refilled. */
export async function changeOf(
  log: TableLog,
  name: CopyName,
  before: Done,
  after: Done,
): Promise<PlanChange | undefined> {
  const added = addedColumns(name, before.state.schema, after.state.schema);
  if (!added || !goesOn(before, after)) return undefined;
  if (["abandoned", "adopt", "add-columns"].includes(after.kind)) return { added, merge: undefined };
  const action = after.kind === "merge" ? (await log.plans.get(after.number))?.action : undefined;
  if (action?.kind !== "merge" || action.others) return undefined;
  const stored = storedColumns(after.state.schema);
  const { keys, mode } = copyTableOf(name, after.state.schema);
  const tellsRowsApart = (key: string): boolean =>
    action.keys.some(({ name, hasNull }) => name === key && (MODES[mode].keyed || !hasNull));
  const fits =
    action.columns.length === stored.length &&
    action.columns.every(({ name, type }, at) => stored[at]?.name === name && stored[at].type === type) &&
    keys.every(tellsRowsApart);
  return fits ? { added, merge: action.rowCount > 0 ? action : undefined } : undefined;
}

/** Whether nothing but the plan has changed the table: no restore, take-over or other writer, which a re-merge forgets. */
function goesOn(before: Done, after: Done): boolean {
  const historyOf = ({ table, state }: Done): string =>
    JSON.stringify([table?.tableId, state.since, state.voided, state.otherWriter]);
  return historyOf(before) === historyOf(after) && !after.isRemerge && !after.state.needsRebuild;
}
