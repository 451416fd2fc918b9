import { attemptId } from "../../model/digest.js";
import { lostFileError } from "../../model/lost-file.js";
import type { BatchEntry } from "../../model/manifest.js";
import { compareRanks } from "../../model/rank.js";
import type { SourceTable } from "../../model/table-name.js";
import { shapingToday } from "../../settings/map/shaping-state.js";
import type { Route } from "../../settings/map/table-map.js";
import { Fold } from "../fold/fold.js";
import { NoReplayBase, Replay } from "../fold/replay.js";
import { beyondRetention, type MergedBatch } from "../fold/table-history.js";
import type { TypedChange } from "../schema/change-converter.js";
import { excludedColumns, exclusionsOf } from "../schema/exclusions.js";
import { Hold, LostTable } from "../schema/hold.js";
import { HasNoKey } from "../schema/keyless.js";
import { shapingId } from "../schema/reshaping.js";
import { reshapeFor } from "./column-changes.js";
import { foldIntoFiles } from "./fold-into-files.js";
import { withFoldTurn } from "./fold-turn.js";
import { feedNotice, vacatedAfter } from "./keep-feed.js";
import { KeptBatches } from "./kept-batches.js";
import { openKeyShift } from "./key-shift.js";
import { layoutOfNewTable, planLayout, wantedLayout } from "./layout-plans.js";
import { NeedsFold } from "./loaded-rows.js";
import type { MergeContext } from "./merge-context.js";
import { type Attempt, type Lessons, MergeInputReader } from "./merge-input.js";
import { stateAfter } from "./new-batches.js";
import { reportOtherWriter } from "./other-writer.js";
import { type Done, nextPlanNumber, type Plan, type Reshape, type TableState } from "./plan.js";
import { planRecovery, reshapePlan } from "./recovery-plans.js";
import { cannotRebuild, canRebuild, type Remerge } from "./remerge-scope.js";
import { SchemaDraft } from "./schema-draft.js";
import { checkTable, RESTORED } from "./table-check.js";
import type { TableLog } from "./table-log.js";

export interface PlanRequest {
  log: TableLog;
  source: SourceTable;
  last: Done | undefined;
  /** The new batches. */
  entries: BatchEntry[];
  remerge?: Remerge;
}

export interface Planned {
  /** The merge, after a plan that changes the table's columns if one is needed. None is in the stage yet. */
  plans: Plan[];
  /** The earlier batches that were folded again, oldest first. */
  replayed: MergedBatch[];
}

/**
 * Works out a table's next plans and writes their folded files. It changes no table, so a hold leaves nothing to undo.
 *
 * 1. The table and the stage disagree, as after a restore: a recovery plan comes first, alone.
 * 2. The table is lost: it is held until a re-merge.
 * 3. The settings of its layout have changed: a plan applies them, alone.
 * 4. Nothing waits: there is no plan.
 * 5. Otherwise `Planner` takes the new batches, chooses the replay, and folds both into one merge. Rows of an initial
 *    load skip the fold if they can. If that turns out wrong, or the table has no key, the planning starts over.
 */
export async function planMerge(context: MergeContext, request: PlanRequest): Promise<Planned> {
  const { log, last, entries, remerge } = request;
  const [table, kept] = await Promise.all([
    context.engine.describe(log.table),
    KeptBatches.open(context.stage, log, last),
  ]);
  const check = await checkTable(context, log, last, table);
  const recovery = table && (await planRecovery(context, request, table, check, kept));
  if (recovery) return { plans: [recovery], replayed: [] };

  const loss = check.kind === "lost" ? check.cause : check.kind === "behind" ? RESTORED : undefined;
  if (loss && last && !remerge) {
    if (check.kind === "lost" && check.hasEnded) return { plans: [], replayed: [] };
    if (!(await canRebuild(kept, last))) throw cannotRebuild(log.table, loss);
    throw new LostTable(loss, `Run \`stagemerge remerge ${log.table}\` to build it again from the kept batches.`);
  }
  const layoutPlan = !loss && last && table && planLayout(context.map.route(request.source), last, table);
  if (layoutPlan) return { plans: [layoutPlan], replayed: [] };
  const isIdle = entries.length === 0 && !last?.state.needsRebuild && !hasNewSettings(context, request);
  // `remerge --no-overlap` only lets the waiting batches through, and replays nothing.
  if (!loss && isIdle && (!remerge || remerge.overlap === false || !last?.state.through))
    return { plans: [], replayed: [] };
  const otherWriter = reportOtherWriter(context, request, check.kind === "agrees" ? check.otherWrite : undefined);
  const plan = (lessons: Lessons): Promise<Planned> =>
    new Planner({ context, request, table, kept, loss, lessons }).plan(otherWriter).catch((error: unknown) => {
      if (error instanceof NeedsFold && !lessons.foldsAll) return plan({ ...lessons, foldsAll: true });
      if (error instanceof HasNoKey && !lessons.isKeyless) return plan({ ...lessons, isKeyless: true });
      throw error;
    });
  return withFoldTurn(context.foldTurn, async (beforeReading) => {
    kept.beforeReading = beforeReading;
    // Loaded rows are read by their files, and not through `kept`.
    for (const { loaded, weight } of entries) if (loaded) await beforeReading(weight);
    return plan({});
  });
}

function hasNewSettings({ map, stage, settings }: MergeContext, { log, source, last }: PlanRequest): boolean {
  const schema = last?.state.schema;
  if (!schema) return false;
  const [route, head] = [map.route(source), stage.knownHead(log.table)];
  if (route && schema.shaping !== shapingId(shapingToday(head, route, settings))) return true;
  return excludedColumns(schema, exclusionsOf(schema, route?.rule, head?.batch ?? 0)).length > 0;
}

class Planner {
  private readonly draft: SchemaDraft;

  constructor(private readonly attempt: Attempt) {
    const { context, request, table, lessons } = attempt;
    const { source, last, remerge } = request;
    const restoresColumns = remerge !== undefined || last?.state.needsRebuild === true;
    const options = { restoresColumns, isKeyless: lessons.isKeyless };
    this.draft = new SchemaDraft(context, source, last?.table && last.state.schema, table, options);
  }

  async plan(otherWriter: TableState["otherWriter"]): Promise<Planned> {
    const { draft } = this;
    const { context, request, table, kept, loss, lessons } = this.attempt;
    const { log, last, remerge } = request;
    const { batches, counts, fresh, loaded, rebuilds, options } = await new MergeInputReader(
      this.attempt,
      draft,
    ).read();
    const explain = async (error: unknown): Promise<never> => {
      throw error instanceof NoReplayBase ? await this.noReplayBaseError(fresh) : error;
    };
    const replay = await Replay.choose(fresh, draft.typedHistory(kept), options).catch(explain);

    // Only now has every change been read, and the schema is final.
    const route = context.map.route(request.source);
    const reshape = this.reshape(route);
    draft.after.vacated = vacatedAfter(reshape, draft.after);
    const number = nextPlanNumber(last);
    const plan = { number: reshape ? number + 1 : number, id: attemptId() };
    const stageId = last?.state.writerId ?? (await context.binding.stageId());
    const fold = new Fold(draft.after, stageId);
    const fromNothing = options.fromNothing === true;
    const isPartial = remerge?.partial === true;
    const { peaks } = stateAfter(last, draft.after, batches);
    const job = { context, log, last, table, draft, fold, replay, fresh, fromNothing, isPartial, plan, peaks };
    const { merge, missing, displaced } = await foldIntoFiles(job).catch(explain);

    const before = stateAfter(last, draft.after);
    const shared = {
      otherWriter,
      beganEmpty: before.beganEmpty || (!table && before.through === 0),
      ...(draft.after.beganAt !== draft.before.beganAt && { overlap: undefined }),
      ...((loss || !table) && { since: number, committed: undefined, overlap: undefined }),
      ...((loss || !table) && { layout: table ? undefined : wantedLayout(route, draft.after) }),
    };
    const after = { ...stateAfter(last, draft.after, batches), ...shared, mergedAt: fold.mergedAt };
    const merging: Plan = {
      ...plan,
      action: loaded ? await loaded.writeInto(merge, fold, stageId) : merge,
      found: table && { tableId: table.id, version: table.version },
      state: { ...after, displaced, openKeyShift: openKeyShift(last, after, fresh, replay) },
      batches,
      rewind: replay.rewind(),
      counts: { ...counts, missing, replayed: replay.replayed.count },
      isRemerge: remerge !== undefined,
    };
    const replayed = replay.batches.map(({ batch }) => batch).reverse();
    if (lessons.isKeyless)
      merging.notice = `${log.table} has no key at its source, so its rows are matched by all their columns.`;
    if (!reshape) return { plans: [merging], replayed };
    const reshaping = reshapePlan(last, table, reshape, { ...before, ...shared, needsRebuild: rebuilds });
    const notice = feedNotice(table, reshape);
    return { plans: [{ ...reshaping, notice: notice && `${log.table} ${notice}` }, merging], replayed };
  }

  private reshape(route: Route | undefined): Reshape | undefined {
    const { before, after } = this.draft;
    const reshape = reshapeFor(this.attempt.table, before, after);
    if (reshape?.kind === "create") return { ...reshape, layout: layoutOfNewTable(route, after) };
    return reshape ?? (this.attempt.loss ? { kind: "adopt" } : undefined);
  }

  private async noReplayBaseError(fresh: TypedChange[]): Promise<Error> {
    const { table } = this.attempt.request.log;
    const lostFile = this.attempt.table && (await this.attempt.context.engine.findLostFile(table));
    if (lostFile) return lostFileError(table, lostFile);
    if (this.attempt.request.remerge) {
      return new Hold(
        "a re-merge from there needs rows as they were before the oldest kept batch or table version. Nothing was changed",
        "Start from a later batch with --from.",
      );
    }
    const highest = this.attempt.request.last?.state.peaks?.rank;
    const late = fresh.filter(({ rank }) => highest !== undefined && compareRanks(rank, highest) <= 0);
    return beyondRetention(late[0]?.position ? `the record at position ${late[0].position}` : "a new record", late);
  }
}
