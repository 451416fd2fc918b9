import { countOf, type Manifest } from "../../model/manifest.js";
import type { SidecarFile, Source, SourceRecord } from "../../model/source.js";
import type { BatchWriter } from "./batch-writer.js";
import { type Discard, discardFile, withoutExcludedColumns } from "./discards.js";
import type { IntakeContext, IntakeOptions } from "./intake.js";
import type { MilestoneKeeper } from "./milestones/milestone-keeper.js";

/** A stream that pauses for this long is not waited for, although only its next record can end the last transaction. */
const QUIET_MS = 1000;

/** Decides when the open batch is due, and commits it together with the source's progress and the sidecar files. */
export class BatchRoller<Delivered extends SourceRecord> {
  sidecars: SidecarFile[] = [];
  /** A head has changed in a way that is worth a manifest by itself. */
  hasEdits = false;
  private discards: Discard[] = [];
  private discardedBytes = 0;
  private firstAt: number | undefined;
  private lastAt = 0;
  private inTransaction = false;
  /** The batch is full, and waits for one more change. */
  private awaitsInsert = false;
  /** How many of the batch's changes are of records that have been taken whole. */
  private takenLength = 0;
  /** The last batch was full, and so no milestone. If nothing follows, a manifest without changes is worth one. */
  private owesMilestone = false;

  constructor(
    private readonly context: IntakeContext,
    private readonly source: Source<Delivered>,
    readonly writer: BatchWriter,
    private readonly milestones: MilestoneKeeper | undefined,
    private readonly options: IntakeOptions,
  ) {}

  /** Returns whether the batch must roll before this record is staged, which shows that a transaction has ended. */
  endsBefore(record: Delivered, now: number): boolean {
    const { milestones } = this;
    if (!milestones) return false;
    milestones.approach(record);
    return milestones.ends.isAtEnd && this.takenLength > 0 && (milestones.wantsMilestone() || this.dueAt() <= now);
  }

  /** Whether a milestone before this record, with which the last transaction so far begins, would be worth a batch. */
  endsBeforeLast(record: Delivered, hasSourceEnded: boolean): boolean {
    return (
      (this.takenLength > 0 || this.owesMilestone) &&
      this.milestones?.isWorthAMilestone(record, hasSourceEnded) === true
    );
  }

  /** Counts a record as progress, once its changes are in the batch. Returns whether the batch must roll now. */
  take(record: Delivered, now: number): boolean {
    this.source.take(record);
    this.milestones?.ends.take(record);
    this.takenLength = this.writer.batch.length;
    this.firstAt ??= now;
    this.lastAt = now;
    const last = record.changes.at(-1);
    if (last?.endsTransaction !== undefined) this.inTransaction = !last.endsTransaction;
    const { isFull } = this;
    // A batch that ends between the halves of a key change costs the next plan a replay.
    // A tombstone, which has no change, may come between them.
    const mayBeHalf = last?.operation === "delete" && last.splitsKeyChanges === true;
    if (last || this.discardedBytes > 0) this.awaitsInsert = isFull && mayBeHalf && !this.awaitsInsert;
    return (isFull && !this.awaitsInsert) || this.source.isFull?.() === true || this.dueAt() <= now;
  }

  discard({ place, text }: SourceRecord, cause: string): void {
    this.discards.push({ place, cause, record: withoutExcludedColumns(String(text), this.context.settings.map) });
    this.discardedBytes += text.length + cause.length;
  }

  /** When the batch is due by time; Infinity while there is nothing to commit. */
  dueAt(): number {
    const { rollInterval, inactivity = Number.POSITIVE_INFINITY } = this.context.settings.stage;
    if (this.firstAt === undefined)
      return this.owesMilestone ? this.lastAt + Math.min(rollInterval, inactivity) : Number.POSITIVE_INFINITY;
    // The end of a transaction is awaited for as long as its changes keep coming: the last one may never be sent.
    if (this.inTransaction) return this.lastAt + Math.max(rollInterval, 5000);
    const due = this.firstAt + rollInterval;
    const quietAt = this.milestones?.ends.awaitsSuccessor ? this.lastAt + Math.min(rollInterval, QUIET_MS) : due;
    return Math.min(Math.max(due, quietAt), due + rollInterval, this.lastAt + inactivity);
  }

  private get isFull(): boolean {
    return this.writer.batch.size + this.discardedBytes >= this.context.settings.stage.maxBytes;
  }

  async roll(beforeWrite: () => void): Promise<void> {
    const { context, discards, milestones, writer, isFull } = this;
    if (writer.batch.length > this.takenLength) milestones?.ends.tear();
    const streamState = (): Manifest["stream"] => {
      beforeWrite();
      return milestones?.stateAfter(writer.batch, { isFull, hasDiscards: discards.length > 0 });
    };
    const progress = this.source.progress();
    const sidecars = discards.length > 0 ? [...this.sidecars, discardFile(discards)] : this.sidecars;
    const isEmpty = progress === undefined && sidecars.length === 0 && this.writer.batch.size === 0 && !this.hasEdits;
    const manifest =
      isEmpty && !this.owesMilestone ? undefined : await writer.commit(progress ?? {}, sidecars, streamState);
    if (manifest) milestones?.committed(manifest);
    const lacksMilestone = isFull && Boolean(manifest?.stream?.bytes) && !manifest?.stream?.obstacle;
    this.owesMilestone =
      lacksMilestone && milestones !== undefined && (milestones.ends.isAtEnd || milestones.ends.spansTables);
    const message = `Bad records discarded: ${discards.length}; \`stagemerge discards\` lists them`;
    if (discards.length > 0 && this.options.announce) context.listen({ type: "notice", message });
    [this.sidecars, this.discards, this.discardedBytes, this.firstAt] = [[], [], 0, undefined];
    [this.awaitsInsert, this.hasEdits, this.takenLength] = [false, false, 0];
    await this.source.acknowledge?.();
    if (!manifest) return;
    const { number: batch, entries } = manifest;
    const changes = entries.reduce((sum, { counts }) => sum + countOf(counts), 0);
    context.listen({ type: "staged", batch, changes, tables: entries.map(({ table }) => table) });
    await this.options.onCommit?.(manifest);
  }
}
