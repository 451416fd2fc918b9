import type { Manifest, TableHead } from "../../../model/manifest.js";
import type { Milestone, StreamObstacle, StreamState } from "../../../model/milestones.js";
import type { Source, SourceRecord } from "../../../model/source.js";
import type { TableName } from "../../../model/table-name.js";
import type { MergeContext } from "../../commit/merge-context.js";
import { maxMergeBytes } from "../../commit/merge-size.js";
import { PointLog } from "../../commit/point-log.js";
import type { BatchWriter } from "../batch-writer.js";
import { configuredStreams, LOAD_SOURCE } from "../load-state.js";
import type { OpenBatch } from "../open-batch.js";
import { TransactionEnds } from "./transaction-ends.js";

/** A milestone costs each table at most one short merge. In a backlog, so many full ones come between two of them. */
const MERGES_PER_MILESTONE = 4;

/** Every manifest has the milestones that are still ahead of some table. A longer list is thinned out. */
const MOST_MILESTONES = 128;

/** Chooses the ends of transactions that become milestones, and writes the stream's state into each of its manifests. */
export class MilestoneKeeper {
  readonly ends: TransactionEnds;
  private state: StreamState;
  /** The state that the stage had when this one was last stored. */
  private base: StreamState | undefined;
  /** A milestone at the last batch, whose transaction only the next record has shown to be over. */
  private belated: Milestone | undefined;
  /** The bytes since the last milestone that are worth another. It grows with the number of tables that they are of. */
  private spacing = 0;
  private lastMilestoneAt = performance.now();
  private hasPartialMove = false;
  private wasFull = false;

  private constructor(
    private readonly context: MergeContext,
    private readonly source: Pick<Source, "name" | "shared" | "isInterleaved">,
    private readonly writer: BatchWriter,
    private readonly points: PointLog,
  ) {
    this.base = writer.batch.base.stream;
    this.state = stateIn(writer.batch.base);
    this.ends = new TransactionEnds(this.state, {
      isInterleaved: () => source.shared === true || source.isInterleaved?.() === true,
      heads: () => [...writer.batch.tables.heads().values()],
    });
  }

  /** Undefined for an initial load, which is no stream, and if the settings want no points. */
  static async open(
    context: MergeContext,
    source: Pick<Source, "name" | "shared" | "isInterleaved">,
    writer: BatchWriter,
  ): Promise<MilestoneKeeper | undefined> {
    if (source.name.startsWith(LOAD_SOURCE) || context.settings.points === "off") return undefined;
    const points = PointLog.of(context.stage);
    if (writer.batch.base.stream?.milestones.length) await points.read();
    return new MilestoneKeeper(context, source, writer, points);
  }

  /** Looks at a record before it is staged. */
  approach(record: SourceRecord): void {
    const { ends, state } = this;
    const change = record.changes[0];
    if (change?.unsentColumns && change.before) this.hasPartialMove = true;
    const wasAtEnd = ends.isAtEnd;
    ends.approach(record);
    if (wasAtEnd || !ends.isAtEnd || this.writer.batch.length > 0) return;
    if ((state.isMilestoneOwed || this.isFarEnough(0)) && state.bytes > 0 && !this.obstacle())
      this.belated = this.milestoneAt(this.writer.batch.base.number, this.isFarEnough(0));
  }

  /** Whether the open batch should end here, early, since a backlog has gone on for long without a milestone. */
  wantsMilestone(): boolean {
    const { size } = this.writer.batch;
    const { state } = this;
    if (!this.ends.isAtEnd || size === 0 || this.belated) return false;
    // A milestone is owed if the last batch was due for one, and ended within a transaction.
    const isOwed = this.wasFull && state.isMilestoneOwed === true && state.obstacle === undefined;
    return (isOwed || this.isFarEnough(size)) && !this.obstacle();
  }

  /**
   * Whether a milestone before the last transaction, which begins with this record, is worth a batch for that transaction
   * alone. Where no marks end them, that would double the merges of a slow stream, whose next record usually makes a
   * milestone of the batch anyway. So it is done only if the last batch got none that way, or no next record will come.
   */
  isWorthAMilestone(record: SourceRecord, hasSourceEnded: boolean): boolean {
    const { ends, state } = this;
    if (this.source.isInterleaved?.() || this.obstacle()) return false;
    const hasMarks = record.marker !== undefined || record.changes[0]?.endsTransaction !== undefined;
    const lacksMilestone = state.milestones.length === 0 || (state.isMilestoneOwed === true && !this.belated);
    if (!hasMarks && !(ends.spansTables && (hasSourceEnded || lacksMilestone))) return false;
    this.approach(record);
    return ends.isAtEnd;
  }

  /** The stream's state after a batch. It is called again for each attempt to commit that batch. */
  stateAfter(batch: OpenBatch, { isFull, hasDiscards }: { isFull: boolean; hasDiscards: boolean }): StreamState {
    const { state, ends, belated } = this;
    const number = batch.base.number + 1;
    this.wasFull = isFull;
    if (batch.base.stream?.batch !== this.base?.batch) ends.doubt("several sources");
    const obstacle = this.obstacle();
    const place = ends.stored();
    let milestones = withMilestone(batch.base.stream?.milestones ?? [], belated);
    let bytes = (belated ? 0 : state.bytes) + batch.size;
    const isFar = !belated && this.isFarEnough(batch.size);
    // A slow stream is merged after each batch anyway. A backlog gets as many milestones, unless its tables lag.
    const isOnTime = !isFull || (this.isTimeForMilestone() && !this.hasFirmMilestone(milestones));
    const hasNews = bytes > 0 || place.passed !== milestones.at(-1)?.passed;
    // Discards keep points back, but are sure to be seen only once the next manifest is written.
    if (ends.isAtEnd && !obstacle && !hasDiscards && hasNews && (isFar || isOnTime)) {
      milestones = withMilestone(milestones, this.milestoneAt(number, isFar, milestones));
      bytes = 0;
    }
    const changedAt = batch.size > 0 ? new Date().toISOString() : state.changedAt;
    const isMilestoneOwed = (bytes > 0 && isOnTime) || undefined;
    const partialMoveIn = this.hasPartialMove ? number : state.partialMoveIn;
    const own = { batch: number, since: state.since, partialMoveIn, changedAt };
    return { ...place, ...own, bytes, isMilestoneOwed, obstacle, milestones: this.stillAhead(milestones) };
  }

  /** Goes on from a manifest that has been committed. */
  committed({ stream, heads }: Manifest): void {
    const state = stream as StreamState;
    if (state.milestones.at(-1)?.batch !== this.state.milestones.at(-1)?.batch)
      this.lastMilestoneAt = performance.now();
    [this.state, this.base, this.belated, this.hasPartialMove] = [state, state, undefined, false];
    const since = state.milestones.at(-1)?.batch ?? 0;
    const changed = (Object.entries(heads) as [TableName, TableHead][]).filter(([, { batch }]) => batch > since);
    const mergeBytes = (table: TableName): number =>
      Math.max(maxMergeBytes(this.context, table), this.context.settings.stage.maxBytes);
    this.spacing = MERGES_PER_MILESTONE * changed.reduce((sum, [table]) => sum + mergeBytes(table), 0);
  }

  private obstacle(): StreamObstacle | undefined {
    if (this.source.shared) return "shared queue";
    return configuredStreams(this.context.settings).length > 1 ? "several sources" : this.ends.obstacle();
  }

  private isFarEnough(openBytes: number): boolean {
    return this.spacing > 0 && this.state.bytes + openBytes >= this.spacing && this.state.obstacle === undefined;
  }

  private isTimeForMilestone(): boolean {
    return performance.now() - this.lastMilestoneAt >= this.context.settings.stage.rollInterval;
  }

  /** A milestone is firm if the tables have no other to reach, so that all of them meet there however they lag. */
  private milestoneAt(batch: number, isFar: boolean, milestones = this.state.milestones): Milestone {
    const { time, commitNumber, passed } = this.ends.stored();
    const isProvisional = (!isFar && this.hasFirmMilestone(milestones)) || undefined;
    return { batch, at: new Date().toISOString(), time, commitNumber, passed, isProvisional };
  }

  private hasFirmMilestone(milestones: Milestone[]): boolean {
    return milestones.some(({ batch, isProvisional }) => !isProvisional && batch > this.points.known.through);
  }

  /** The newest milestone stays, for a table that is held or loaded now and can join its point later. */
  private stillAhead(milestones: Milestone[]): Milestone[] {
    return milestones.filter(
      ({ batch }, index) => batch > this.points.known.through || index === milestones.length - 1,
    );
  }
}

/** A state that a stream has gone on without, as while points were off, says nothing of where it stands. */
function stateIn({ stream, sources }: Manifest): StreamState {
  const streams = Object.entries(sources).filter(([name]) => !name.startsWith(LOAD_SOURCE));
  if (stream && streams.every(([, { batch }]) => batch <= stream.batch)) return stream;
  return { batch: 0, since: Date.now() * 1000, bytes: 0, milestones: stream?.milestones ?? [] };
}

function withMilestone(milestones: Milestone[], milestone: Milestone | undefined): Milestone[] {
  if (!milestone) return milestones;
  const firm = milestones.filter(({ isProvisional }) => !isProvisional);
  return [...(firm.length < MOST_MILESTONES ? firm : firm.filter((_, index) => index % 2 === 0)), milestone];
}
