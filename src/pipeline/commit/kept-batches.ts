import { isKind, StagemergeError } from "../../model/errors.js";
import type { BatchEntry } from "../../model/manifest.js";
import { type StagedChange, withRank } from "../../model/staged-change.js";
import {
  displacementAt,
  type HighWaterMarks,
  indexesIn,
  type MergedBatch,
  type MergePoint,
  type TableHistory,
} from "../fold/table-history.js";
import { Hold, WHOLE_BATCH } from "../schema/hold.js";
import type { Stage } from "../stage/stage.js";
import type { BeforeReading } from "./fold-turn.js";
import type { Done } from "./plan.js";
import { StoredDigests } from "./stored-digests.js";
import type { TableLog } from "./table-log.js";

export interface DonePoint extends MergePoint {
  done: Done;
}

/** Reads a table's history from the stage. Done records are fetched only as far back as a caller looks. */
export class KeptBatches implements TableHistory<StagedChange> {
  beforeReading: BeforeReading | undefined;
  private readonly fetched: DonePoint[] = [];

  private constructor(
    private readonly stage: Stage,
    readonly log: TableLog,
    private readonly newest: Done | undefined,
    readonly retentionBoundary: number,
    private readonly released: Map<number, Set<number>>,
  ) {}

  static async open(stage: Stage, log: TableLog, newest: Done | undefined): Promise<KeptBatches> {
    const [boundary, released] = await Promise.all([log.retentionBoundary(), log.released()]);
    return new KeptBatches(stage, log, newest, boundary, released);
  }

  get digests(): StoredDigests {
    return new StoredDigests(this.stage.store, this.log.digestRoot);
  }

  get highWaterMarks(): HighWaterMarks | undefined {
    return this.newest?.state.peaks;
  }

  async *mergePoints(): AsyncIterable<DonePoint> {
    for (let age = 0, plan = this.newest?.number ?? 0; plan >= Math.max(this.retentionBoundary, 1); age++, plan--) {
      this.fetched[age] ??= this.mergePointOf(age === 0 ? this.newest : await this.log.done.get(plan), plan);
      yield this.fetched[age] as DonePoint;
    }
  }

  /** All kept merge points, oldest first. */
  async allMergePoints(): Promise<DonePoint[]> {
    const points: DonePoint[] = [];
    for await (const point of this.mergePoints()) points.push(point);
    return points.reverse();
  }

  async read(batch: BatchEntry & Partial<MergedBatch>): Promise<StagedChange[]> {
    const omitted = new Set([...(this.released.get(batch.batch) ?? []), ...indexesIn(batch.repeats ?? [])]);
    if (omitted.has(WHOLE_BATCH)) return [];
    await this.beforeReading?.(batch.weight);
    try {
      const changes = withMoves(await this.stage.readChanges(batch), batch.moved);
      return omitted.size === 0 ? changes : changes.filter(({ index }) => !omitted.has(index));
    } catch (error) {
      if (!isKind(error, "damaged")) throw error;
      const fix = `${error.fix} Or else set the batch aside and have the source send it again (\`stagemerge load --again FILE\`, for files).`;
      throw new Hold(error.message, fix, [{ batch: batch.batch, index: WHOLE_BATCH }]);
    }
  }

  /** Whether the user has set any of a batch's changes aside. */
  hasReleased({ batch }: BatchEntry): boolean {
    return this.released.has(batch);
  }

  async readAll(batches: BatchEntry[]): Promise<StagedChange[]> {
    let changes: StagedChange[] = [];
    for (const batch of batches) changes = changes.concat(await this.read(batch));
    return changes;
  }

  private mergePointOf(done: Done | undefined, plan: number): DonePoint {
    if (!done)
      throw new StagemergeError("transient", `Plan ${plan} of ${this.log.table} was removed while it was needed`);
    const { state, rewind } = done;
    const isRetentionBoundary = plan === this.retentionBoundary;
    return {
      plan,
      through: state.through,
      highWaterMarks: state.peaks,
      batches: isRetentionBoundary ? [] : done.batches,
      displacement: displacementAt(state.displaced, state.peaks),
      rewind: rewind && { to: rewind.to, keys: rewind.keys && new Set(rewind.keys) },
      isRetentionBoundary,
      done,
    };
  }
}

/** Gives the changes that were out of order their corrected ranks. `changes` are a whole batch. */
function withMoves(changes: StagedChange[], moved: MergedBatch["moved"] = []): StagedChange[] {
  for (const [index, rank, ordinal] of moved)
    changes[index] = withRank(changes[index] as StagedChange, { rank, ordinal });
  return changes;
}
