import { isKind } from "../../model/errors.js";
import { hasEnded } from "../../model/lineage.js";
import type { BatchEntry, Manifest, TableHead } from "../../model/manifest.js";
import type { Milestone } from "../../model/milestones.js";
import { sourcesOf } from "../../model/shards.js";
import type { TableName } from "../../model/table-name.js";
import { CLOCK_SLACK_MICROS } from "../../model/values/time.js";
import { CheckLog, type CheckRecord, unknownResultOf } from "../../pipeline/commit/check-log.js";
import { isOverwritten } from "../../pipeline/commit/overwritten.js";
import type { Done } from "../../pipeline/commit/plan.js";
import type { TableAtPoint } from "../../pipeline/commit/point-log.js";
import { CLOCK_MARGIN_MS } from "../../pipeline/commit/retention/clock.js";
import { standingHold, TableLog } from "../../pipeline/commit/table-log.js";
import { awaitsLoad, loadSourceName, loadStateOf, phaseOf } from "../../pipeline/stage/load-state.js";
import { captureDoubt } from "../capture/capture-doubt.js";
import { whyLeftOut } from "../operations/left-out.js";
import { onlySnapshot } from "../operations/only-snapshot.js";
import type { StatusContext } from "../operations/status.js";

/** By so much a source's local time may be ahead, if `timeZone` was left at its default. */
const EASTERNMOST_ZONE_MICROS = 14 * 3_600_000_000;

const AHEAD = "it has rows that were read from the source later than the stream has come";

/** What the stage says of one table, as far as consistent points depend on it. A reason completes "It is left out, as". */
export class Standing {
  private readonly log: TableLog;
  private readonly head: TableHead;
  done: Done | undefined;
  /** Its oldest batch that is not merged. */
  waiting: BatchEntry | undefined;
  /** Why it merges nothing. */
  private stuck: string | undefined;
  /** Why none of its recorded versions can be relied on. */
  private loss: string | undefined;
  private checks: CheckRecord = {};

  private constructor(
    private readonly context: StatusContext,
    private readonly manifest: Manifest,
    readonly table: TableName,
  ) {
    this.log = new TableLog(context.stage.store, table);
    this.head = manifest.heads[table] as TableHead;
  }

  static async read(context: StatusContext, manifest: Manifest, table: TableName): Promise<Standing> {
    const standing = new Standing(context, manifest, table);
    await standing.read().catch((error: unknown) => {
      if (!isKind(error, "damaged")) throw error;
      standing.loss = standing.stuck = "its records in the stage are damaged";
    });
    return standing;
  }

  /** Whether the stream feeds a Delta table here. The others are in no point, and are not missed. */
  get isFed(): boolean {
    const { context, head, table, manifest } = this;
    if (this.done?.state.schema.landing || sourcesOf(head).every(hasEnded)) return false;
    return !whyLeftOut(context.map, table, head.source) && !onlySnapshot(context.settings, manifest, table);
  }

  /** Whether a point at this milestone has to wait for the table's merges. */
  holdsBack(milestone: Milestone): boolean {
    return !this.hasReached(milestone) && !this.stuck && this.isFed && !this.whyUnproved(milestone);
  }

  /**
   * The table's version at a milestone, or why it is left out. `absent` if it had no batch yet, and `passed` if it has merged
   * on without leaving a version there that is sure to be readable.
   */
  async at(milestone: Milestone): Promise<TableAtPoint | { reason: string } | "absent" | "passed"> {
    const reason = this.whyUnproved(milestone) ?? (this.hasReached(milestone) ? undefined : (this.stuck ?? "it lags"));
    if (reason) return { reason };
    let next = this.waiting?.batch;
    for (let done = this.done; done; done = await this.log.done.get(done.number - 1)) {
      if (done.state.through > milestone.batch) next = done.batches[0]?.batch ?? next;
      else if (next !== undefined && next <= milestone.batch) return "passed";
      else if (done.state.through === 0) return "absent";
      else if (!this.isStanding(done.number)) return { reason: "its versions of that time are gone" };
      else if (this.hasOnlyItsBatches(done)) return (await this.isKept(done)) ? entryOf(done) : "passed";
    }
    return this.done ? "passed" : "absent";
  }

  /** A table's entry in a published point as it is to be now, or why it is withdrawn. */
  revise(entry: TableAtPoint, point: number): TableAtPoint | { reason: string } {
    const { done, head } = this;
    const reason = this.loss ?? (this.checks.drift && "it has been found to differ from its source");
    if (reason) return { reason };
    if ((head.read?.batch ?? 0) > point) return { reason: "it has been loaded again or repaired since" };
    // A later version with the same batches lets the earlier one expire.
    if (done?.state.through === entry.through && this.hasOnlyItsBatches(done) && !this.isTakenOver(entry))
      return entryOf(done);
    return this.isStanding(entry.plan) ? entry : { reason: "its versions of that time are gone" };
  }

  private async read(): Promise<void> {
    const { context, log, manifest, table } = this;
    const checks = new CheckLog(context.stage.store, table).read();
    const [done, lastHold] = await Promise.all([log.done.newest(), log.holds.newest(), checks]);
    [this.done, this.checks] = [done, await checks];
    [this.waiting] = await context.stage.entriesAfter(table, done?.state.through ?? 0, manifest);
    const hold = standingHold(lastHold, done);
    if (hold?.isLost || isOverwritten(done)) this.loss = "it has been dropped, restored or overwritten";
    if (hold) this.stuck = "it is held";
    else if (this.waiting && (await log.isPaused())) this.stuck = "it is paused";
  }

  private hasReached({ batch }: Milestone): boolean {
    return this.waiting === undefined || this.waiting.batch > batch;
  }

  /** Why the table's batches up to a milestone may not make what its source had then. */
  private whyUnproved(milestone: Milestone): string | undefined {
    const { context, manifest, head, table, done, checks } = this;
    if (this.loss) return this.loss;
    if (checks.drift) return "it has been found to differ from its source";
    const hasMissed = sourcesOf(head).some(({ missedSnapshot }) => missedSnapshot);
    if (hasMissed || unknownResultOf(done, checks) || captureDoubt(context.settings, manifest, head))
      return "it is untrusted";
    const load = loadStateOf(manifest, table);
    const phase = load && phaseOf(load);
    const isLoaded = phase === undefined || phase === "loaded" || (phase === "watching-keys" && !this.mayLackMoves());
    if (!isLoaded || head.lineage?.isFilling || awaitsLoad(manifest, context.settings, table, done?.state.beganEmpty))
      return "its initial load has not ended";
    return this.isAheadOf(milestone) ? AHEAD : undefined;
  }

  /** A row whose key changed during a load is read again, if its change did not have all columns. */
  private mayLackMoves(): boolean {
    const { manifest, head, table } = this;
    const watched = loadStateOf(manifest, table)?.watch?.batch ?? 0;
    const partial = this.context.settings.source.database?.capture ? manifest.stream?.partialMoveIn : head.batch;
    return (partial ?? 0) > watched;
  }

  private isAheadOf({ batch, passed = -1, time = 0, commitNumber }: Milestone): boolean {
    const { manifest, head, table, done } = this;
    const load = loadStateOf(manifest, table);
    const loadedIn = manifest.sources[loadSourceName(table)]?.batch ?? 0;
    // Earlier versions did not record when a load ended.
    const read = head.read ?? (load && { batch: 0, time: manifest.stream?.since ?? Number.POSITIVE_INFINITY });
    const overlap = done?.state.overlap;
    if (overlap && !overlap.isDenied && !head.read && time <= (overlap.time ?? Number.POSITIVE_INFINITY)) return true;
    if (!read || (head.read && passed >= read.batch)) return false;
    if (read.batch > batch) return true;
    if (load?.asOf !== undefined && read.batch <= loadedIn && /^\d+$/.test(commitNumber ?? ""))
      return BigInt(commitNumber as string) < BigInt(load.asOf);
    const isZoneUnsure = manifest.stream?.hasLocalTimes && this.context.settings.timeZone === "UTC";
    return time <= read.time + (isZoneUnsure ? EASTERNMOST_ZONE_MICROS : CLOCK_SLACK_MICROS);
  }

  /** Whether the version that a plan left is still part of the table's history. */
  private isStanding(plan: number): boolean {
    if (!this.done) return false;
    const { since, erasedBefore = 0, voided = [] } = this.done.state;
    const isVoid = voided.some(([first, last]) => first <= plan && plan <= last);
    return !isVoid && plan >= Math.max(since, erasedBefore) && plan <= this.done.number;
  }

  private isTakenOver({ plan }: TableAtPoint): boolean {
    return (this.done?.state.overlap?.plan ?? 0) > plan;
  }

  /** A change of columns comes before the merge of the batch that has asked for it. */
  private hasOnlyItsBatches(done: Done): boolean {
    const { kind, number, state, table } = done;
    if (!table || state.needsRebuild) return false;
    const isAtRest = done === this.done && !this.waiting && state.through >= this.head.batch;
    return kind === "merge" || kind === "adopt" || number === state.erasedBefore || (isAtRest && kind !== "create");
  }

  /** Maintenance keeps the versions after the retention boundary, the newest, and all of the last hour. */
  private async isKept(done: Done): Promise<boolean> {
    if (done === this.done || Date.now() - Date.parse(done.at) < CLOCK_MARGIN_MS / 2) return true;
    return done.number > (await this.log.retentionBoundary());
  }
}

function entryOf({ number, state, table }: Done): TableAtPoint {
  return { plan: number, through: state.through, version: table?.version as number };
}
