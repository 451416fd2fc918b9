import { allEnded } from "../../model/all-ended.js";
import type { Engines } from "../../model/engines.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { BatchEntry } from "../../model/manifest.js";
import type { SourceTable, TableName } from "../../model/table-name.js";
import { Hold, LostTable } from "../schema/hold.js";
import { landingTemplate, planLanding } from "./landing.js";
import { contextOf, type MergeContext } from "./merge-context.js";
import { inGroupsOf, maxMergeBytes } from "./merge-size.js";
import { refuseOverwritten } from "./overwritten.js";
import type { Done, Plan } from "./plan.js";
import { type Planned, planMerge } from "./planner.js";
import type { Remerge } from "./remerge-scope.js";
import { runPlan } from "./run-plan.js";
import { TableLog } from "./table-log.js";
import { doubtSnapshotAfterTakeOver } from "./take-over/second-snapshot.js";

/** Per engine, the tables that this process has compared with the stage. */
const checkedTables = new WeakMap<Engines, Set<TableName>>();

/**
 * Brings one table up to date: finishes any plan that a crash left open, then makes, writes and runs the next. Several
 * mergers may work on one table without a lock, since only one can write a plan of a given number.
 */
export class TableMerger {
  readonly log: TableLog;
  private readonly context: MergeContext;
  private last: Done | undefined;

  constructor(
    context: MergeContext,
    private readonly table: TableName,
  ) {
    this.context = contextOf(context, table);
    this.log = new TableLog(context.stage.store, table);
  }

  /**
   * Merges the next of the waiting batches, as many as one plan takes. False if none waits, or the table is paused.
   * Every merge compares the table with the stage. With nothing to merge that is done once, and while it is held.
   */
  async mergeNext(): Promise<boolean> {
    const { engine, stage } = this.context;
    const [, isPaused] = await allEnded([this.finishOpenPlan(), this.log.isPaused(), stage.newest()]);
    const checked = checkedTables.get(engine) ?? new Set();
    checkedTables.set(engine, checked);
    const entries = await this.nextEntries();
    await this.followTakeOver();
    const isIdle = entries.length === 0 && !this.last?.state.needsRebuild;
    const hold = isIdle && (await this.log.holdAfter(this.last));
    if (isIdle && (!this.last || this.last.state.schema.landing || (checked.has(this.table) && !hold))) return false;
    if (isPaused) return false;
    const outcome = await this.carryOut(() => this.planNext(entries));
    if (outcome !== "unfinished") checked.add(this.table);
    if (outcome === "merged") await this.followTakeOver();
    if (outcome === "idle" && hold) await this.log.holds.delete(await this.log.holds.newestNumber());
    return outcome !== "idle";
  }

  /** Has the next merge compare the table with the stage, even if nothing waits. */
  checkAgain(): void {
    checkedTables.get(this.context.engine)?.delete(this.table);
  }

  /** Whether the last call has merged up to a batch. */
  hasMerged(batch: number | undefined): boolean {
    const state = this.last?.kind === "merge" ? this.last.state : undefined;
    return !!state && !state.needsRebuild && batch !== undefined && state.through >= batch;
  }

  async remerge(remerge: Remerge): Promise<void> {
    do await this.finishOpenPlan();
    while (this.last && (await this.carryOut(() => this.plan([], remerge))) === "unfinished");
  }

  /** The plans that would be made next, without making them. */
  async preview(remerge?: Remerge): Promise<Planned> {
    [this.last] = await allEnded([this.log.done.newest(), this.context.stage.newest()]);
    const planned = await this.plan(remerge ? [] : await this.nextEntries(), remerge);
    const files = planned.plans.flatMap(({ action, state }) =>
      action.kind === "merge" ? [...action.files, ...(state.displaced?.rows?.files ?? [])] : [],
    );
    for (const { path } of files) await this.context.stage.store.delete(path);
    return planned;
  }

  /** Records why the table is held, for `status` to show. */
  async recordHold({ message, fix, cause }: StagemergeError): Promise<void> {
    const after = this.last?.number ?? 0;
    const known = await this.log.holds.newest();
    const isLost = cause instanceof LostTable || undefined;
    if (known?.after !== after || known.message !== message || known.fix !== fix)
      await this.log.holds.replace({ after, at: new Date().toISOString(), message, fix, isLost });
  }

  private async finishOpenPlan(): Promise<void> {
    await this.context.binding.check();
    await this.context.stage.claimFormat();
    const { last, open } = await this.log.progress();
    this.last = last;
    if (!open) return;
    await this.context.binding.claim(this.table);
    await this.run(open, performance.now(), true).catch((error: unknown) => {
      // A refused plan is abandoned, and the next plan meets the cause, if that still stands.
      if (!isKind(error, "engine", "damaged", "conflict")) throw error;
    });
  }

  private async followTakeOver(): Promise<void> {
    const overlap = this.last?.state.overlap;
    if (overlap) await doubtSnapshotAfterTakeOver(this.context.stage, this.table, overlap);
  }

  /** The next batches to merge, of those in the manifest that has just been read. */
  private async nextEntries(): Promise<BatchEntry[]> {
    const { stage } = this.context;
    const waiting = await stage.entriesAfter(this.table, this.last?.state.through ?? 0, stage.known);
    const [entries = []] = inGroupsOf(maxMergeBytes(this.context, this.table), waiting);
    // A DDL is applied to a table that has all before it.
    const next = entries.findIndex(({ counts }, index) => index > 0 && counts.ddl > 0);
    return next < 0 ? entries : entries.slice(0, next);
  }

  /** Plans up to the next milestone. If that holds the table, a late record behind the milestone may be what it lacks. */
  private async planNext(entries: BatchEntry[]): Promise<Planned> {
    const first = this.upToNextMilestone(entries);
    try {
      return await this.planAsFarAsPossible(first);
    } catch (error) {
      if (!(error instanceof Hold) || first.length === entries.length) throw error;
      return this.planAsFarAsPossible(entries);
    }
  }

  /** A point needs a version of each table at its milestone. No point has a table at a milestone before its last read. */
  private upToNextMilestone(waiting: BatchEntry[]): BatchEntry[] {
    const { stream, heads } = this.context.stage.known;
    const from = Math.max(waiting[0]?.batch ?? 0, heads[this.table]?.read?.batch ?? 0);
    const milestone = stream?.milestones.find(({ batch }) => batch >= from);
    return milestone ? waiting.filter(({ batch }) => batch <= milestone.batch) : waiting;
  }

  /** Plans the batches or, where one of them holds the table, only those before it. */
  private async planAsFarAsPossible(entries: BatchEntry[]): Promise<Planned> {
    try {
      return await this.plan(entries);
    } catch (error) {
      const blocking = error instanceof Hold ? error.blocking : [];
      const before = entries.filter(
        (entry) => blocking.length > 0 && blocking.every(({ batch }) => entry.batch < batch),
      );
      if (before.length === 0) throw error;
      return this.planAsFarAsPossible(before);
    }
  }

  private async plan(entries: BatchEntry[], remerge?: Remerge): Promise<Planned> {
    const { context } = this;
    // The new batches have just been looked up, and the table's head with them.
    if (entries.length === 0) await context.stage.newest();
    await refuseOverwritten(context, this.log, this.last);
    const request = { log: this.log, source: this.source(), last: this.last, entries, remerge };
    const template = landingTemplate(context, request);
    return template === undefined
      ? planMerge(context, request)
      : context.foldTurn(() => planLanding(context, request, template));
  }

  /**
   * Makes plans and runs them. `unfinished` if another worker was quicker, or more must be planned before the merge.
   */
  private async carryOut(prepare: () => Promise<Planned>): Promise<"merged" | "idle" | "unfinished"> {
    const started = performance.now();
    let plans: Plan[];
    try {
      // A move takes a plan's number after it has changed the binding, so either this fails or the proposal does.
      [, { plans }] = await allEnded([this.context.binding.claim(this.table), prepare()]);
    } catch (error) {
      // What looked wrong may have been another worker's plan, half seen.
      if ((await this.log.plans.newestNumber()) > (this.last?.number ?? 0)) return "unfinished";
      throw error;
    }
    if (plans.length === 0) return "idle";
    this.context.onFolded?.(this.table, plans.at(-1)?.state.through ?? 0);
    for (const [step, draft] of plans.entries()) {
      // A merge finds the table as the plan before it has left it.
      const plan = step === 0 ? draft : { ...draft, found: this.last?.table };
      if (!(await this.log.propose(plan))) return "unfinished";
      // A move takes no number from a table that is not made yet. It finishes this plan, or else is noticed here.
      if (!this.last?.table) await this.context.binding.claim(this.table);
      await this.run(plan, started, false);
      if (this.last?.kind === "abandoned") return "unfinished";
    }
    return this.last?.kind === "merge" ? "merged" : "unfinished";
  }

  private async run(plan: Plan, started: number, resumed: boolean): Promise<void> {
    try {
      this.last = await runPlan(this.context, this.log, plan, this.last, resumed);
    } catch (error) {
      if (!isKind(error, "transient")) this.last = await this.log.done.newest();
      throw error;
    }
    const { kind, number, counts } = this.last;
    if (plan.notice && kind !== "abandoned") this.context.listen({ type: "notice", message: plan.notice });
    if (kind !== "merge" && kind !== "land") return;
    const millis = Math.round(performance.now() - started);
    this.context.listen({ type: "merged", table: this.table, plan: number, counts, millis });
  }

  private source(): SourceTable {
    const { stage } = this.context;
    const head = stage.knownHead(this.table);
    if (head) return head.source;
    throw unknownTable(this.table);
  }
}

export function unknownTable(table: TableName): StagemergeError {
  return new StagemergeError("config", `Nothing has been staged for ${table}`, {
    fix: "`stagemerge status` lists the tables.",
  });
}
