import { isKind, StagemergeError } from "../../model/errors.js";
import type { BatchEntry } from "../../model/manifest.js";
import type { StagedChange } from "../../model/staged-change.js";
import { indexesIn } from "../fold/repeats/find-repeats.js";
import type { HighWaterMarks, MergedBatch, MergePoint, TableHistory } from "../fold/table-history.js";
import { Hold, WHOLE_BATCH } from "../schema/hold.js";
import type { Stage } from "../stage/stage.js";
import type { Done } from "./plan.js";
import type { TableLog } from "./table-log.js";

export interface DonePoint extends MergePoint {
  done: Done;
}

/** A table's past as the stage has it. Done records are fetched only as far back as someone looks. */
export class KeptBatches implements TableHistory<StagedChange> {
  private readonly fetched: DonePoint[] = [];

  private constructor(
    private readonly stage: Stage,
    private readonly log: TableLog,
    private readonly newest: Done | undefined,
    readonly horizon: number,
    private readonly released: Map<number, Set<number>>,
  ) {}

  static async open(stage: Stage, log: TableLog, newest: Done | undefined): Promise<KeptBatches> {
    const [horizon, released] = await Promise.all([log.retentionBoundary(), log.released()]);
    return new KeptBatches(stage, log, newest, horizon, released);
  }

  get peaks(): HighWaterMarks | undefined {
    return this.newest?.state.peaks;
  }

  async *mergePoints(): AsyncIterable<DonePoint> {
    for (let age = 0, plan = this.newest?.number ?? 0; plan >= Math.max(this.horizon, 1); age++, plan--) {
      this.fetched[age] ??= this.baseOf(age === 0 ? this.newest : await this.log.done.get(plan), plan);
      yield this.fetched[age] as DonePoint;
    }
  }

  /** Oldest first. */
  async allCuts(): Promise<DonePoint[]> {
    const cuts: DonePoint[] = [];
    for await (const cut of this.mergePoints()) cuts.push(cut);
    return cuts.reverse();
  }

  async read(batch: BatchEntry & Partial<MergedBatch>): Promise<StagedChange[]> {
    const omitted = new Set([...(this.released.get(batch.batch) ?? []), ...indexesIn(batch.repeats ?? [])]);
    if (omitted.has(WHOLE_BATCH)) return [];
    try {
      const changes = withMoves(await this.stage.readChanges(batch), batch.moved);
      return omitted.size === 0 ? changes : changes.filter(({ index }) => !omitted.has(index));
    } catch (error) {
      if (!isKind(error, "damaged")) throw error;
      const fix = `${error.fix} Or else set the batch aside and have the source send it again (\`load --again\`, for files).`;
      throw new Hold(error.message, fix, [{ batch: batch.batch, index: WHOLE_BATCH }]);
    }
  }

  private baseOf(done: Done | undefined, plan: number): DonePoint {
    if (!done)
      throw new StagemergeError("transient", `Plan ${plan} of ${this.log.table} was removed while it was needed`);
    const { state, rewind } = done;
    const isRetentionBoundary = plan === this.horizon;
    return {
      plan,
      through: state.through,
      peaks: state.peaks,
      batches: isRetentionBoundary ? [] : done.batches,
      rewind: rewind && { to: rewind.to, keys: rewind.keys && new Set(rewind.keys) },
      isRetentionBoundary,
      done,
    };
  }
}

/** `changes` are all those of one batch. */
function withMoves(changes: StagedChange[], moved: MergedBatch["moved"] = []): StagedChange[] {
  for (const [index, rank, ordinal] of moved) changes[index] = { ...(changes[index] as StagedChange), rank, ordinal };
  return changes;
}
