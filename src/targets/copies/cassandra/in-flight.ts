/** With four tables at a time, this is half of what one connection carries. */
const MOST = 256;

/** Keeps many statements under way at once. After one has failed, no more may be added. */
export class InFlight {
  private count = 0;
  private failure: { error: unknown } | undefined;
  private wake = (): void => {};

  get isFull(): boolean {
    return this.count >= MOST || this.failure !== undefined;
  }

  add(statement: Promise<unknown>): void {
    this.count++;
    statement.then(this.ended, this.failed);
  }

  /** Waits until a good number can be added, which the driver then sends in one packet. */
  room(): Promise<void> {
    return this.until(MOST / 2);
  }

  /** Waits for all statements, even if one has failed. */
  all(): Promise<void> {
    return this.until(0);
  }

  private async until(count: number): Promise<void> {
    while (this.count > count)
      await new Promise<void>((resolve) => {
        this.wake = () => this.count <= count && resolve();
      });
    if (this.failure) throw this.failure.error;
  }

  private readonly ended = (): void => {
    this.count--;
    this.wake();
  };

  private readonly failed = (error: unknown): void => {
    this.failure ??= { error };
    this.ended();
  };
}
