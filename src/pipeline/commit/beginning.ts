import { MODES } from "../../model/modes.js";
import type { DdlChange } from "../schema/ddl-hold.js";
import type { TableSchema } from "../schema/schema.js";
import type { Stage } from "../stage/stage.js";
import type { PlanRequest } from "./planner.js";

/**
 * Finds the waiting CREATE with which a target starts afresh. It is applied ahead of its batch: the changes before it no
 * longer matter, and the new table's rows may have overtaken it.
 */
export async function pendingBeginning(
  stage: Stage,
  { log, last }: PlanRequest,
  { beganAt, mode }: TableSchema,
): Promise<DdlChange | undefined> {
  const beginning = stage.knownHead(log.table)?.lineage?.beginning;
  if (!beginning?.startsAfresh || beginning.rank === beganAt || !MODES[mode].keyed) return undefined;
  const waiting = await stage.entriesAfter(log.table, last?.state.through ?? 0);
  const entry = waiting.find(({ batch }) => batch === beginning.batch);
  const changes = entry ? await stage.readChanges(entry) : [];
  return changes.find((change): change is DdlChange => change.ddl !== undefined && change.rank === beginning.rank);
}
