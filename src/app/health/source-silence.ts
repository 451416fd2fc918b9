// Tells a dead producer behind a live source from a quiet table. A source is silent if, at a moment when this worker
// knew that nothing was waiting in it, no worker had had a record from it for `monitor.maxSilence`.

import ms from "ms";
import { CAPTURE_SOURCE } from "../../model/capture.js";
import type { ReadingWatch } from "../../model/reading-watch.js";
import type { SourceRecord } from "../../model/source.js";
import type { Fault } from "./service.js";
import type { WorkerRecord } from "./worker-records.js";
import { isLive } from "./workers.js";

/** A wait is counted in ticks, so that a fold which blocks this process is not held against the source. */
const TICK_MS = 250;

/** A source that has records delivers one within this time, also after a start or an outage. */
const DELIVERY_MS = 30_000;

const PRODUCER_FIX =
  "Check that the connector or Replicat that feeds it is running. If it is only idle, have it send heartbeats, or raise `monitor.maxSilence`.";
const CAPTURE_FIX =
  "Look for the slot's reader in `pg_stat_replication`: it is stuck, or decodes a very large transaction.";

interface Surroundings {
  /** Whether an outage keeps records from being read. */
  isHeldUp(): boolean;
  onEnd(): void;
}

export class SourceSilence implements ReadingWatch {
  private heard: number | undefined;
  /** It stands for `heard` until a first record has come. */
  private watchedSince = Date.now();
  /** The last moment at which the source was known to have nothing to deliver. */
  private emptyAt = 0;
  private waitedMs = 0;
  /** The other workers that have this source. */
  private readers: WorkerRecord[] = [];

  constructor(
    private readonly name: string,
    private readonly maxSilence: number | undefined,
    private readonly surroundings: Surroundings,
  ) {}

  get heardAt(): string | null {
    return this.heard === undefined ? null : new Date(this.heard).toISOString();
  }

  async *follow<Group extends SourceRecord[]>(groups: AsyncIterable<Group>, signal: AbortSignal): AsyncIterable<Group> {
    const begun = Date.now();
    let isWaiting = true;
    const ticks = setInterval(() => isWaiting && this.tick(), TICK_MS).unref();
    this.waitedMs = 0;
    try {
      for await (const group of groups) {
        isWaiting = false;
        if (group.some(isNews)) this.hear();
        yield group;
        isWaiting = true;
        ticks.refresh();
      }
      // A run that is to catch up has read all that the source had.
      if (!signal.aborted) this.emptyAt = Math.max(this.emptyAt, begun);
    } finally {
      clearInterval(ticks);
    }
  }

  hear(): void {
    const wasSilent = this.fault() !== undefined;
    [this.heard, this.waitedMs] = [Date.now(), 0];
    if (wasSilent) this.surroundings.onEnd();
  }

  /** Takes over what other workers, running or not, know of the source. */
  learn(others: WorkerRecord[]): void {
    this.readers = [];
    for (const record of others) {
      const part = record.services.find(({ kind, name }) => kind === "source" && name === this.name);
      if (!part) continue;
      this.readers.push(record);
      if (part.heardAt) this.heard = Math.max(this.heard ?? 0, Date.parse(part.heardAt));
      if (part.state !== "silent") continue;
      // A restart does not end a silence.
      this.emptyAt = Math.max(this.emptyAt, Date.parse(record.at));
      this.watchedSince = Math.min(this.watchedSince, Date.parse(part.since ?? record.at) - (this.maxSilence ?? 0));
    }
  }

  fault(): Fault | undefined {
    const { maxSilence, heardAt } = this;
    const isCapture = this.name === CAPTURE_SOURCE;
    // The making of a slot waits for the source's open transactions, however long they take.
    if (maxSilence === undefined || (isCapture && !heardAt)) return undefined;
    const due = (this.heard ?? this.watchedSince) + maxSilence;
    // Another worker may have had a record since its last report.
    const isUnsure = (record: WorkerRecord): boolean => isLive(record, Date.now()) && Date.parse(record.at) <= due;
    if (this.emptyAt <= due || this.readers.some(isUnsure)) return undefined;
    const last = heardAt ? `since ${heardAt.replace(/\.\d+/, "")}` : "yet";
    return {
      state: "silent",
      since: new Date(due).toISOString(),
      message: `Nothing has come from it ${last}, and \`monitor.maxSilence\` is ${ms(maxSilence)}`,
      fix: isCapture ? CAPTURE_FIX : PRODUCER_FIX,
    };
  }

  private tick(): void {
    if (this.maxSilence === undefined) return;
    this.waitedMs = this.surroundings.isHeldUp() ? 0 : this.waitedMs + TICK_MS;
    if (this.waitedMs >= Math.min(this.maxSilence, DELIVERY_MS)) this.emptyAt = Date.now();
  }
}

/** A source's own marks have no text, and a file that is read again says nothing of its writer. */
function isNews(record: SourceRecord): boolean {
  return record.changes.length > 0 || (record.text.length > 0 && !("isRepeat" in record && record.isRepeat));
}
