/** The committed transactions that a reader sees. */
export class Snapshot {
  private readonly next: number;
  private readonly running: Set<number>;

  /** `name` is from `pg_export_snapshot`, and `text` from `pg_current_snapshot`, as in `10:20:10,14`. */
  constructor(
    readonly name: string,
    text: string,
    /** When it was taken, in microseconds. */
    readonly time: number,
  ) {
    const [, next = "", running = ""] = text.split(":");
    this.next = low32(next);
    this.running = new Set(running.split(",").filter(Boolean).map(low32));
  }

  /** The log has only the low 32 bits of a transaction's id, which wrap around. */
  shows(xid: string): boolean {
    return ((Number(xid) - this.next) | 0) < 0 && !this.running.has(Number(xid));
  }
}

function low32(id: string): number {
  return Number(BigInt.asUintN(32, BigInt(id)));
}
