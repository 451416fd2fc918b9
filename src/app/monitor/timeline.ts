import pLimit from "p-limit";
import { type BatchEntry, countOf } from "../../model/manifest.js";
import type { TableName } from "../../model/table-name.js";
import type { Done } from "../../pipeline/commit/plan.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import type { Stage } from "../../pipeline/stage/stage.js";
import type { TableStatus } from "../operations/status.js";

export const MINUTES_KEPT = 60;
const MINUTE_MS = 60_000;

/** Few, so that the first reading of a busy hour leaves the store's connections to the merges. */
const READS_AT_ONCE = 8;

export interface Minute {
  staged: number;
  merged: number;
  /** The longest that a batch had waited in that minute. */
  lagSeconds: number;
}

/** How far one table's done records have been counted. */
interface Counted {
  /** What its status said then. While that stays the same, the table is not read again. */
  version: string;
  plan: number;
  pending: Pick<BatchEntry, "at" | "counts">[];
  truncatedAt: string | undefined;
}

/** The last hour of a stage, whichever process did the work. It reads each done record of that hour once. */
export class Timeline {
  /** How much of the hour is known. Only a `part` is if a table cannot be read, or retention has removed its records. */
  coverage: "none" | "part" | "all" = "none";
  private removedUntil = 0;
  private readonly merged = new Map<number, Minute>();
  private readonly tables = new Map<TableName, Counted>();

  constructor(private readonly stage: Stage) {}

  /** Counts what has happened since the last call. A table that cannot be read is tried again by the next. */
  async update(tables: TableStatus[], stop: AbortSignal): Promise<void> {
    const present = new Set(tables.map(({ table }) => table));
    // A table that is gone may come back, as with a stage that was moved away, and must not be counted again then.
    for (const [table, counted] of this.tables)
      if (!present.has(table)) this.tables.set(table, { ...counted, version: "", pending: [] });
    const inTurn = pLimit(READS_AT_ONCE);
    const outcomes = await Promise.allSettled(tables.map((status) => inTurn(() => this.count(status, stop))));
    for (const number of this.merged.keys()) if (number < firstMinute()) this.merged.delete(number);
    const isPartial =
      outcomes.some(({ status }) => status === "rejected") || minuteOf(this.removedUntil) >= firstMinute();
    this.coverage = isPartial ? "part" : "all";
  }

  /** The minutes of the last hour, oldest first, including the current minute. */
  minutes(): Minute[] {
    const all = structuredClone(this.merged);
    for (const { pending } of this.tables.values()) addBatches(all, pending, Date.now());
    const first = firstMinute();
    return Array.from({ length: MINUTES_KEPT }, (_, index) => minuteIn(all, first + index));
  }

  /** When a truncate was last merged into the table, if that was in the hours that have been read. */
  truncatedAt(table: TableName): string | undefined {
    return this.tables.get(table)?.truncatedAt;
  }

  private async count({ table, lastMerge, counts, pendingBatches }: TableStatus, stop: AbortSignal): Promise<void> {
    const version = JSON.stringify([lastMerge, counts, pendingBatches]);
    const known = this.tables.get(table);
    if (known?.version === version || stop.aborted) return;
    const { done } = new TableLog(this.stage.store, table);
    const newest = await done.newest();
    const through = newest?.state.through ?? 0;
    const pending = await this.stage.entriesAfter(table, through, this.stage.known);
    const news: Pick<Done, "at" | "counts" | "batches">[] = [];
    const isNew = ({ number, at }: Done): boolean => number > (known?.plan ?? 0) && minuteOf(at) >= firstMinute();
    for (let record = newest; record && isNew(record); ) {
      stop.throwIfAborted();
      const { number, at, counts, batches } = record;
      news.push({ at, counts, batches });
      if (number === (known?.plan ?? 0) + 1) break;
      record = await done.asWritten(number - 1);
      if (!record) this.removedUntil = Math.max(this.removedUntil, Date.parse(at));
    }
    // Nothing is added before all is read, so that a failed reading counts nothing twice.
    for (const { at, counts, batches } of news) {
      minuteIn(this.merged, minuteOf(at)).merged +=
        counts.insert + counts.update + counts.delete + counts.truncate + counts.repeats;
      addBatches(this.merged, batches, Date.parse(at));
    }
    this.tables.set(table, {
      version,
      plan: newest?.number ?? known?.plan ?? 0,
      pending: pending.map(({ at, counts }) => ({ at, counts })),
      truncatedAt: news.find(({ counts }) => counts.truncate > 0)?.at ?? known?.truncatedAt,
    });
  }
}

/** Adds batches, oldest first, that waited in the stage `until` that time. */
function addBatches(minutes: Map<number, Minute>, batches: Counted["pending"], until: number): void {
  for (const { at, counts } of batches) minuteIn(minutes, minuteOf(at)).staged += countOf(counts) - counts.ddl;
  if (!batches[0]) return;
  const from = Date.parse(batches[0].at);
  const last = Math.min(minuteOf(until), minuteOf(Date.now()));
  for (let number = Math.max(minuteOf(from), firstMinute()); number <= last; number++) {
    const minute = minuteIn(minutes, number);
    const waited = Math.min((number + 1) * MINUTE_MS, until) - from;
    minute.lagSeconds = Math.max(minute.lagSeconds, Math.round(waited / 1000));
  }
}

function minuteIn(minutes: Map<number, Minute>, number: number): Minute {
  const minute = minutes.get(number) ?? { staged: 0, merged: 0, lagSeconds: 0 };
  minutes.set(number, minute);
  return minute;
}

function minuteOf(time: string | number): number {
  return Math.floor(new Date(time).getTime() / MINUTE_MS);
}

function firstMinute(): number {
  return minuteOf(Date.now()) - MINUTES_KEPT + 1;
}
