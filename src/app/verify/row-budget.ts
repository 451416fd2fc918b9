import { pause } from "../../model/retry.js";

/** Spaces out the reads of all tables, so that together they stay under a number of rows a second. */
export class RowBudget {
  /** When the rows that have been allowed so far are paid for. */
  private freeAt = 0;

  constructor(
    private readonly rowsPerSecond: number,
    private readonly signal: AbortSignal,
  ) {}

  /** Waits until these rows may be read. */
  async spend(rows: number): Promise<void> {
    const now = performance.now();
    const start = Math.max(this.freeAt, now);
    this.freeAt = start + (rows * 1000) / this.rowsPerSecond;
    if (start > now) await pause(start - now, this.signal);
    this.signal.throwIfAborted();
  }
}
