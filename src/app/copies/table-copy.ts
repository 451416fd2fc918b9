// Brings one copy of one table up to date. docs/design/copies.md says why that is safe without a lock.
//
// The copy's mark names the plan whose result it has. Each later plan is one write, which also moves the mark. Where a
// plan's rows do not tell its whole change, or are gone, the copy is refilled from the table's newest version.

import { type CopyMark, type CopyRow, type CopyTarget, type CopyWrite, FENCE_STEP } from "../../model/copy.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import type { Done } from "../../pipeline/commit/plan.js";
import { recordVersion } from "../../pipeline/commit/record-version.js";
import { removeUpTo } from "../../pipeline/commit/retention/retention.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import type { CopiedTable } from "../../settings/copies/copied-tables.js";
import type { Settings } from "../../settings/settings.js";
import { withCopyAdvice } from "../../settings/settings-advice.js";
import { deltaRows } from "./delta-rows.js";
import { copyTableOf, leftColumns } from "./layout.js";
import { changeOf, type PlanChange } from "./plan-change.js";
import { planRows, wholeRow } from "./plan-rows.js";
import { type CopyPosition, markOf, microsOf, ownPosition, positionAt, positionOf } from "./position.js";
import { type CopyProgress, copiedThrough, readProgress, writeDrift, writeProgress } from "./progress.js";
import { checkFirstFill } from "./refusals.js";

/** `busy`: another worker is writing the copy. `waiting`: the Delta table cannot fill it yet. */
export type CopyOutcome = "current" | "busy" | "waiting";

/** One try to catch up. */
export class TableCopy {
  private readonly log: TableLog;
  private mark: CopyMark | undefined;
  /** Undefined until this Delta table has written the copy. */
  private position: CopyPosition | undefined;
  private progress: CopyProgress = { plan: 0 };
  private stageId = "";
  /** Whether this try has begun a refill of its own. */
  hasBegunRefill = false;

  constructor(
    private readonly context: MergeContext,
    private readonly copy: CopiedTable,
    private readonly target: CopyTarget,
  ) {
    this.log = new TableLog(context.stage.store, copy.table);
  }

  /** Writes the plans that are done by now. An error is `transient` for an outage, and `held` for a stop. */
  async catchUp({ refill = false, signal }: { refill?: boolean; signal?: AbortSignal } = {}): Promise<CopyOutcome> {
    this.progress = await readProgress(this.context.stage.store, this.copy);
    try {
      return await this.follow(refill, signal);
    } catch (cause) {
      if (!(cause instanceof StagemergeError) || signal?.aborted) throw cause;
      const error = copyError(this.copy, cause, this.context.settings);
      const since = this.progress.problem?.since ?? new Date().toISOString();
      const problem = { isOutage: error.kind === "transient", message: error.message, fix: error.fix, since };
      await this.record({ ...this.progress, problem });
      throw error;
    }
  }

  private async follow(refill: boolean, signal: AbortSignal | undefined): Promise<CopyOutcome> {
    let goal = await this.log.done.newest();
    if (goal?.state.schema.landing) return "current";
    if (!goal?.table) return "waiting";
    this.stageId = await this.context.binding.stageId();
    const state = await this.target.inspect(this.copy.name);
    this.mark = state.mark;
    this.position = ownPosition(state.mark, this.positionAt(goal));
    try {
      if (!this.position) await checkFirstFill(this.context, this.copy, state);
    } catch (error) {
      // The rows that were found may be those of another worker's first fill.
      if (await this.hasMarkMoved()) return "busy";
      throw error;
    }

    // A refill that was stopped begins anew, since the table may have lost the row that stopped it.
    const isSpoilt = this.position?.isFilling ? this.progress.problem?.isOutage === false : state.isLost;
    let done = refill || isSpoilt ? undefined : await this.doneAtPosition();
    while (!done || this.position?.isFilling || done.number < goal.number) {
      if (signal?.aborted) return "busy";
      const next: Done | "busy" | "waiting" | undefined = done
        ? await this.advance(done, goal)
        : await this.beginRefill();
      if (next === "busy" || next === "waiting") return next;
      // A refill is of the newest plan, which is an earlier one than the goal if the stage has been restored meanwhile.
      if (next && !done) goal = next;
      done = next;
    }
    await this.recordPosition();
    return "current";
  }

  /** Undefined if the stage no longer has that plan, or has had another of its number. */
  private async doneAtPosition(): Promise<Done | undefined> {
    const { position } = this;
    const done = position?.stageId === this.stageId ? await this.log.done.asWritten(position.plan) : undefined;
    return done?.at === position?.at ? done : undefined;
  }

  /** Makes the next write, and returns the plan that the copy then has. Undefined if only a new refill can go on. */
  private async advance(done: Done, goal: Done): Promise<Done | "busy" | undefined> {
    const isFilling = this.position?.isFilling;
    const next = isFilling ? done : await this.log.done.asWritten(done.number + 1);
    const change = next && !isFilling ? await changeOf(this.log, this.copy.name, done, next) : undefined;
    if (!next || (!isFilling && !change)) return undefined;
    try {
      return (await (change ? this.merge(next, change) : this.fill(next))) ? next : "busy";
    } catch (error) {
      if (!(error instanceof StagemergeError) || error.kind === "transient") throw error;
      // The rows are removed once another worker has written them.
      if (await this.hasMarkMoved()) return "busy";
      // A value that does not fit stays in its plan for ever, though a later plan may have corrected it.
      const isOvertaken = next.number < goal.number;
      // The files of a plan may be gone, and so may the version that an earlier try began to fill from.
      const mayBeGone = change ? error.kind === "damaged" : !this.hasBegunRefill;
      if (isOvertaken || mayBeGone) return undefined;
      throw error;
    }
  }

  private async hasMarkMoved(): Promise<boolean> {
    return (await this.target.inspect(this.copy.name)).mark?.fence !== this.mark?.fence;
  }

  private merge(done: Done, { added, merge }: PlanChange): Promise<boolean> {
    const fence = Math.max(this.fenceAfter(1), microsOf(done));
    const write = this.writeOf(done, fence, this.positionAt(done));
    if (!merge && added.length === 0) return this.write({ ...write, kind: "mark" });
    return this.write({
      ...write,
      kind: "merge",
      added,
      rowCount: merge?.rowCount ?? 0,
      partialColumns: merge?.partialColumns ?? [],
      nullKeys: write.table.keys.filter((key) => merge?.keys.some(({ name, hasNull }) => name === key && hasNull)),
      rows: planRows(this.context.stage, merge),
    });
  }

  /** Marks the copy as being filled with the newest plan's result, so that all workers fill it with the same rows. */
  private async beginRefill(): Promise<Done | "busy" | "waiting"> {
    const { engine } = this.context;
    const [last, info] = [await this.log.done.newest(), await engine.describe(this.copy.table)];
    if (!last?.table || last.state.needsRebuild || info?.id !== last.table.tableId) return this.waitForTable(last);
    const done = await recordVersion(this.context, this.log, last, info);
    const wanted = copyTableOf(this.copy.name, done.state.schema);
    if (wanted.keys.length === 0) {
      if (!this.position && (await engine.isEmpty(this.copy.table))) return this.waitForTable(done);
      throw new StagemergeError("held", "the table's key is not known yet", {
        fix: "Name it with `keys` in `map`, or wait for the table's next change.",
      });
    }
    await this.target.inspect(this.copy.name, wanted);

    // The fence must be above that of any write which began at the present mark, and has left rows without ending.
    const begun = this.position && (await this.log.done.asWritten(this.position.plan + 1));
    const latest = Math.max(Date.now() * 1000, microsOf(done), begun ? microsOf(begun) : 0);
    const position = this.positionAt(done);
    const earlier = this.position?.columns ?? [];
    const isNew = ([id, name]: [number, string]): boolean => !earlier.some((one) => one[0] === id && one[1] === name);
    const filling = { ...position, columns: [...earlier, ...position.columns.filter(isNew)], isFilling: true };
    const write = this.writeOf(done, Math.max(this.fenceAfter(2), latest + FENCE_STEP), filling);
    if (!(await this.write({ ...write, kind: "mark" }))) return "busy";
    this.hasBegunRefill = true;
    return done;
  }

  private async waitForTable(done: Done | undefined): Promise<"waiting"> {
    await this.record({ plan: 0, waitsAt: done?.number });
    return "waiting";
  }

  private fill(done: Done): Promise<boolean> {
    const { context, copy } = this;
    const write = this.writeOf(done, this.fenceAfter(1), this.positionAt(done));
    async function* rows() {
      for await (const page of deltaRows(context.engine, copy.table, done.table?.version as number, write.table))
        yield page.map(wholeRow);
    }
    const left = leftColumns(this.position?.columns ?? [], done.state.schema);
    return this.write({ ...write, kind: "refill", ...left, rows: rows() });
  }

  private writeOf(done: Done, fence: number, position: CopyPosition): Pick<CopyWrite, "table" | "from" | "to"> {
    return { table: copyTableOf(this.copy.name, done.state.schema), from: this.mark, to: markOf(fence, position) };
  }

  private async write(write: CopyWrite): Promise<boolean> {
    const started = performance.now();
    let rows = 0;
    async function* counted(pages: AsyncIterable<CopyRow[]>): AsyncIterable<CopyRow[]> {
      for await (const page of pages) {
        rows += page.length;
        yield page;
      }
    }
    if (!(await this.target.write(write.kind === "mark" ? write : { ...write, rows: counted(write.rows) })))
      return false;
    const millis = Math.round(performance.now() - started);
    this.mark = write.to;
    this.position = positionOf(write.to) as CopyPosition;
    if (write.kind === "refill") await writeDrift(this.context.stage.store, this.copy, 0);
    await this.recordPosition();
    const { table, place } = this.copy;
    const event = { table, place, plan: this.position.plan, rows, isRefill: write.kind === "refill", millis };
    if (write.kind !== "mark") this.context.listen({ type: "copied", ...event });
    return true;
  }

  private fenceAfter(steps: number): number {
    return (this.mark?.fence ?? 0) + steps * FENCE_STEP;
  }

  private positionAt(done: Done): CopyPosition {
    return positionAt(this.copy.table, this.stageId, done);
  }

  /** Tells the stage where the copy stands, and removes the rows that no copy needs any more. */
  private async recordPosition(): Promise<void> {
    const { plan, isFilling } = this.position as CopyPosition;
    if (!(await this.record({ plan, isFilling }))) return;
    await removeUpTo(this.context.stage, this.log.foldedRoot, await copiedThrough(this.context, this.copy.table));
  }

  /** Returns whether that is news. */
  private async record(progress: CopyProgress): Promise<boolean> {
    if (JSON.stringify(progress) === JSON.stringify(this.progress)) return false;
    await writeProgress(this.context.stage.store, this.copy, progress);
    this.progress = progress;
    return true;
  }
}

/** Names the copy in an error, and makes it `held` unless it is an outage. */
/** With `settings`, a fix that names a setting also says how to change it safely. */
export function copyError({ table, place }: CopiedTable, cause: StagemergeError, settings?: Settings): StagemergeError {
  const isOutage = isKind(cause, "transient");
  const message = `The copy of ${table} to ${place} ${isOutage ? "is put off" : "is stopped"}: ${cause.message}`;
  const fix =
    cause.fix ?? (isOutage ? "Nothing is lost. It catches up once it answers." : "Fix the cause and run again.");
  return new StagemergeError(isOutage ? "transient" : "held", message, {
    fix: settings ? withCopyAdvice(fix, settings) : fix,
    cause,
  });
}
