/** Waits that double from `shortest` to `longest`, in milliseconds. */
export interface BackOff {
  shortest: number;
  longest: number;
}

export const AFTER_OUTAGE: BackOff = { shortest: 500, longest: 30_000 };
export const AFTER_HOLD: BackOff = { shortest: 10_000, longest: 300_000 };

/** The wait that follows `previous`, which is 0 at first. */
export function nextWait(previous: number, { shortest, longest }: BackOff): number {
  return Math.min(Math.max(previous * 2, shortest), longest);
}
