/** Runs work now and then repeatedly, never twice at once. It pauses for `calmMs`, or for `hurriedMs` after `hurry`. */
export class PeriodicTask {
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  private lastEnd = 0;
  private isHurried = false;
  private isStopped = false;

  /** `work` must not fail. */
  constructor(
    private readonly work: () => Promise<void>,
    private readonly pauses: { calmMs: number; hurriedMs(): number },
  ) {}

  start(): void {
    this.run();
  }

  hurry(): void {
    if (this.isHurried) return;
    this.isHurried = true;
    if (!this.running) this.schedule();
  }

  /** Stops the task. A run that `hurry` asked for is still done. */
  async stop(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.timer);
    await this.running;
    if (this.isHurried) await this.work();
  }

  private run(): void {
    this.isHurried = false;
    this.running = this.work().then(() => {
      this.running = undefined;
      this.lastEnd = performance.now();
      this.schedule();
    });
  }

  private schedule(): void {
    if (this.isStopped) return;
    const { calmMs, hurriedMs } = this.pauses;
    const pause = this.isHurried ? Math.min(hurriedMs(), calmMs) : calmMs;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.run(), Math.max(this.lastEnd + pause - performance.now(), 0));
  }
}
