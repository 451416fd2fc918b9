import type { Settings } from "../../settings/settings.js";

/** Says when the open batch is due by time. */
export class RollClock {
  private firstAt: number | undefined;
  private lastAt = 0;
  private inTransaction = false;

  constructor(private readonly stage: Pick<Settings["stage"], "rollInterval" | "inactivity">) {}

  tick(now: number, endsTransaction: boolean | undefined): void {
    this.firstAt ??= now;
    this.lastAt = now;
    if (endsTransaction !== undefined) this.inTransaction = !endsTransaction;
  }

  /** Infinity while the batch is empty. */
  dueAt(): number {
    if (this.firstAt === undefined) return Number.POSITIVE_INFINITY;
    const { rollInterval, inactivity = Number.POSITIVE_INFINITY } = this.stage;
    // The end of a transaction is awaited for as long as its changes keep coming: the last one may never be sent.
    if (this.inTransaction) return this.lastAt + Math.max(rollInterval, 5000);
    return Math.min(this.firstAt + rollInterval, this.lastAt + inactivity);
  }

  reset(): void {
    this.firstAt = undefined;
  }
}
