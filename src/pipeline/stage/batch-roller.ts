import { countOf } from "../../model/manifest.js";
import type { SidecarFile, Source, SourceRecord } from "../../model/source.js";
import type { BatchWriter } from "./batch-writer.js";
import { type Discard, discardFile, withoutExcludedColumns } from "./discards.js";
import type { IntakeContext, IntakeOptions } from "./intake.js";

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

  constructor(
    private readonly context: IntakeContext,
    private readonly source: Source<Delivered>,
    readonly writer: BatchWriter,
    private readonly options: IntakeOptions,
  ) {}

  /** Counts a record as progress, once its changes are in the batch. Returns whether the batch must roll now. */
  take(record: Delivered, now: number): boolean {
    this.source.take(record);
    this.firstAt ??= now;
    this.lastAt = now;
    const last = record.changes.at(-1);
    if (last?.endsTransaction !== undefined) this.inTransaction = !last.endsTransaction;
    const isFull = this.writer.batch.size + this.discardedBytes >= this.context.settings.stage.maxBytes;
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

  /** When the batch is due by time; Infinity while it is empty. */
  dueAt(): number {
    if (this.firstAt === undefined) return Number.POSITIVE_INFINITY;
    const { rollInterval, inactivity = Number.POSITIVE_INFINITY } = this.context.settings.stage;
    // The end of a transaction is awaited for as long as its changes keep coming: the last one may never be sent.
    if (this.inTransaction) return this.lastAt + Math.max(rollInterval, 5000);
    return Math.min(this.firstAt + rollInterval, this.lastAt + inactivity);
  }

  async roll(beforeWrite: () => void): Promise<void> {
    const { context, discards } = this;
    const progress = this.source.progress();
    const sidecars = discards.length > 0 ? [...this.sidecars, discardFile(discards)] : this.sidecars;
    const isEmpty = progress === undefined && sidecars.length === 0 && this.writer.batch.size === 0 && !this.hasEdits;
    const manifest = isEmpty ? undefined : await this.writer.commit(progress ?? {}, sidecars, beforeWrite);
    const message = `Bad records discarded: ${discards.length}; \`stagemerge discards\` lists them`;
    if (discards.length > 0 && this.options.announce) context.listen({ type: "notice", message });
    [this.sidecars, this.discards, this.discardedBytes, this.firstAt] = [[], [], 0, undefined];
    [this.awaitsInsert, this.hasEdits] = [false, false];
    await this.source.acknowledge?.();
    if (!manifest) return;
    const { number: batch, entries } = manifest;
    const changes = entries.reduce((sum, { counts }) => sum + countOf(counts), 0);
    context.listen({ type: "staged", batch, changes, tables: entries.map(({ table }) => table) });
    await this.options.onCommit?.(manifest);
  }
}
