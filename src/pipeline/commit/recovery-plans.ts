import { attemptId } from "../../model/digest.js";
import type { TableInfo } from "../../model/engine.js";
import { describeLostFile, lostFileError } from "../../model/lost-file.js";
import { markInherited } from "../schema/exclusions.js";
import type { TableSchema } from "../schema/schema.js";
import type { KeptBatches } from "./kept-batches.js";
import type { MergeContext } from "./merge-context.js";
import { stateAfter } from "./new-batches.js";
import { reportOtherWriter } from "./other-writer.js";
import { type Done, NOTHING_MERGED, nextPlanNumber, type Plan, type Reshape, type TableState } from "./plan.js";
import type { PlanRequest } from "./planner.js";
import { cannotRebuild, canRebuild } from "./remerge-scope.js";
import { SchemaDraft } from "./schema-draft.js";
import type { TableCheck } from "./table-check.js";
import { measureOverlap } from "./take-over/overlap-bounds.js";

/** Makes a plan that merges nothing. */
export function reshapePlan(
  last: Done | undefined,
  table: TableInfo | undefined,
  action: Reshape,
  state: TableState,
): Plan {
  const [number, found] = [nextPlanNumber(last), table && { tableId: table.id, version: table.version }];
  return { number, id: attemptId(), action, found, state, ...NOTHING_MERGED };
}

/** Plans what brings a table and its stage back into agreement, if anything must, before the next merge. */
export async function planRecovery(
  context: MergeContext,
  request: PlanRequest,
  table: TableInfo,
  check: TableCheck,
  kept: KeptBatches,
): Promise<Plan | undefined> {
  const { log, last, remerge } = request;
  const adopt = (state: TableState, notice?: string): Plan => ({
    ...reshapePlan(last, table, { kind: "adopt" }, state),
    notice: notice && `${log.table} ${notice}`,
  });
  if (!last || check.kind === "unknown") return adopt(await takeOver(context, request, table));
  if (check.kind === "ahead") {
    return adopt(
      await takeOver(context, request, table),
      "is newer than the stage, which must have been restored. It is taken over as it is, and the changes that it has had are skipped",
    );
  }
  if (check.kind === "behind" && !remerge?.accept) {
    const { state, number } = check.to;
    const otherWriter = reportOtherWriter(context, request, check.otherWrite);
    return adopt(
      { ...state, otherWriter, voided: [...(last.state.voided ?? []), [number + 1, last.number]] },
      `is older than the stage, so it must have been restored, or a commit overwritten. The batches after ${state.through} are merged again`,
    );
  }
  if (check.kind !== "agrees") return undefined;
  const { overlap } = last.state;
  if (remerge?.overlap === false && overlap && !overlap.isDenied)
    return adopt({ ...last.state, overlap: { ...overlap, isDenied: true } });
  return planDropOfLostFiles(context, request, last, table, kept);
}

/**
 * Makes the table, as it is, the start of its history. What the stage merged before cannot be folded again, since that
 * would undo the changes which only the table has.
 */
async function takeOver(context: MergeContext, request: PlanRequest, table: TableInfo): Promise<TableState> {
  const { log, source, last, remerge } = request;
  const schemaFrom = (known: TableSchema | undefined): TableSchema =>
    new SchemaDraft(context, source, known, table, { restoresColumns: false }).before;
  const remembered = schemaFrom(last?.table && last.state.schema);
  // Columns were renamed or dropped since, by DDL that will be skipped.
  const before =
    last?.state.through && remembered.columns.some(({ lost }) => lost) ? schemaFrom(undefined) : remembered;
  markInherited(before, last?.state.schema);
  const since = nextPlanNumber(last);
  const beganEmpty = await context.engine.isEmpty(log.table);
  const bounds = beganEmpty ? undefined : await measureOverlap(context, log.table, table, before.mode);
  const { through, totals, mergedAt } = stateAfter(last, before);
  return {
    through,
    totals,
    mergedAt,
    schema: before,
    peaks: undefined,
    since,
    beganEmpty,
    needsRebuild: false,
    writerId: attemptId(),
    overlap: bounds && { ...bounds, plan: since, isDenied: remerge?.overlap === false },
    voided: last && [[1, last.number]],
  };
}

/** A lost file may be back in a minute, as when a disk is mounted late, so only a re-merge gives it up. */
async function planDropOfLostFiles(
  { engine }: MergeContext,
  { log, remerge, entries }: PlanRequest,
  last: Done,
  table: TableInfo,
  kept: KeptBatches,
): Promise<Plan | undefined> {
  // Where the search is slow, it is left to the MERGE to meet a lost file.
  const searches =
    engine.capabilitiesOf(log.table).findsLostFilesQuickly ||
    remerge ||
    (entries.length === 0 && (await log.holdAfter(last)));
  const path = searches ? await engine.findLostFile(log.table) : undefined;
  if (path === undefined) return undefined;
  const needsRebuild = !remerge?.accept;
  if (needsRebuild && !remerge?.partial && !(await canRebuild(kept, last)))
    throw cannotRebuild(log.table, describeLostFile(path));
  if (!remerge) throw lostFileError(log.table, path);
  const state = { ...last.state, since: nextPlanNumber(last), needsRebuild };
  return reshapePlan(last, table, { kind: "drop-lost-files" }, state);
}
