const FIRST_SECONDS = 60;

/**
 * How long a stream waits for the server's reply before it reconnects. A server that decodes a large transaction may be
 * slow to reply, and begins it again on each connection. So the limit doubles each time that it runs out at one position.
 */
export class ReplyLimit {
  private last: { lsn: bigint; seconds: number } | undefined;

  secondsAt(lsn: bigint): number {
    return this.last?.lsn === lsn ? 2 * this.last.seconds : FIRST_SECONDS;
  }

  ranOutAt(lsn: bigint): void {
    this.last = { lsn, seconds: this.secondsAt(lsn) };
  }
}
