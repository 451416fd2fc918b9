/** How long a call to a bucket waits. */
export interface Timing {
  /** How long the server may be silent. */
  silenceMs: number;
  /** The pause before the first retry; each later one is twice as long. */
  firstPauseMs: number;
}

export const TIMING: Timing = { silenceMs: 30_000, firstPauseMs: 200 };
export const RETRIES = 4;
