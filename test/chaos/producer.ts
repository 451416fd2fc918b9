import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { Queue } from "bullmq";
import { jsonLines } from "../support/worker.js";
import type { Dice } from "./dice.js";
import type { SourceTable } from "./source-tables.js";

const WRITES_PER_FILE = 25;

/** Sends changes as real producers do: to files that grow in mid-record, and as jobs that it repeats if Redis loses them. */
export class Producer {
  changes = 0;
  private writes = 0;
  private unwritten = "";
  private readonly unconfirmed = new Map<string, string>();

  constructor(
    private readonly dice: Dice,
    private readonly folder: { path: string; tables: SourceTable[] },
    private readonly queue: { jobs: Queue; tables: SourceTable[] },
  ) {}

  async produce(): Promise<void> {
    this.unwritten += this.recordsOf(this.folder.tables);
    const endsFile = (this.writes + 1) % WRITES_PER_FILE === 0;
    this.write(this.unwritten.length - (endsFile ? 0 : this.dice.below(60)));
    this.unconfirmed.set(`job-${++this.writes}`, this.recordsOf(this.queue.tables));
    await this.sendUnconfirmed();
  }

  /** True once all that was produced is written, and every job is completed. */
  async flush(): Promise<boolean> {
    this.write(this.unwritten.length);
    await this.sendUnconfirmed();
    return this.unconfirmed.size === 0;
  }

  private recordsOf(tables: SourceTable[]): string {
    const records = tables.flatMap((table) => Array.from({ length: 1 + this.dice.below(3) }, () => table.change()));
    this.changes += records.length;
    return jsonLines(...records);
  }

  private write(length: number): void {
    if (length === 0) return;
    const file = join(this.folder.path, `${Math.floor(this.writes / WRITES_PER_FILE)}.jsonl`);
    appendFileSync(file, this.unwritten.slice(0, length));
    this.unwritten = this.unwritten.slice(length);
  }

  private async sendUnconfirmed(): Promise<void> {
    const { jobs } = this.queue;
    const checks = [...this.unconfirmed].map(async ([jobId, records]) => {
      const state = await jobs.getJobState(jobId);
      if (state === "failed") throw new Error(`${jobId} failed`);
      if (state === "completed") this.unconfirmed.delete(jobId);
      if (state === "unknown") await jobs.add("records", records, { jobId });
    });
    await Promise.all(checks);
  }
}
