/** What one table may have under way. Large rows reach the second limit first. */
const MOST_STATEMENTS = 1024;
const MOST_BYTES = 8 * 2 ** 20;

/** A statement's values in the protocol's bytes. The driver sends undefined as "unset". */
export type Values = (Buffer | null | undefined)[];

/** Keeps many statements under way at once. After one has failed, no more may be added. */
export class InFlight {
  private count = 0;
  private bytes = 0;
  private failure: { error: unknown } | undefined;
  private wake = (): void => {};

  get isFull(): boolean {
    return this.count >= MOST_STATEMENTS || this.bytes >= MOST_BYTES || this.failure !== undefined;
  }

  add(run: (values: Values) => Promise<unknown>, values: Values): void {
    const bytes = values.reduce((sum, value) => sum + (value?.length ?? 0), 0);
    const ended = (): void => {
      this.count--;
      this.bytes -= bytes;
      this.wake();
    };
    this.count++;
    this.bytes += bytes;
    run(values).then(ended, (error: unknown) => {
      this.failure ??= { error };
      ended();
    });
  }

  /** Waits until a good number can be added, which the driver then sends in one packet. */
  room(): Promise<void> {
    return this.until(7 / 8);
  }

  /** Waits for all statements, even if one has failed. */
  all(): Promise<void> {
    return this.until(0);
  }

  private async until(share: number): Promise<void> {
    const isThere = (): boolean => this.count <= share * MOST_STATEMENTS && this.bytes <= share * MOST_BYTES;
    while (!isThere())
      await new Promise<void>((resolve) => {
        this.wake = () => isThere() && resolve();
      });
    if (this.failure) throw this.failure.error;
  }
}
