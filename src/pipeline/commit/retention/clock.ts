import type { Done } from "../plan.js";
import type { TableLog } from "../table-log.js";

/** The clocks of workers and of the engine differ, and a plan is recorded some time after its commit. */
export const CLOCK_MARGIN_MS = 3_600_000;

const DAY_MS = 86_400_000;

/** The clock as a table's last maintenance saw it. */
export interface ClockReading {
  /** Milliseconds since 1970. */
  at: number;
  /** The newest plan then. */
  plan: number;
  /** The last jump. The dates of plans up to `plan` cannot be trusted, so they count as done at `at`. */
  jump?: { at: number; plan: number; direction: "forward" | "back" | "return" };
  /** The plans up to this one were seen before two long pauses in a row, so they are old whatever their dates. */
  expired?: number;
}

/**
 * Reads the clock for retention, and records whether it has jumped since the table's last maintenance.
 *
 * Nothing can tell a clock that is a year ahead from a year's pause. So after either, the retention of all that is
 * kept begins anew. A wrong clock then removes nothing early, and a wrong date delays removal by one retention only.
 */
export async function readClock(log: TableLog, newest: Done, retention: number): Promise<ClockReading> {
  const [previous, boundary] = await Promise.all([log.clock.newest(), log.retentionBoundary()]);
  const dates: number[] = [];
  for (let plan = Math.max(previous?.plan ?? 0, boundary - 1) + 1; plan <= newest.number; plan++) {
    const done = await log.done.asWritten(plan);
    if (done) dates.push(Date.parse(done.at));
  }
  const now = Date.now();
  // Without a reading, the oldest plan stands in: no maintenance has seen it expire.
  const lastSeen = previous?.at ?? (dates[0] ?? now) + retention;
  const longestPause = Math.min(Math.max(2 * retention, DAY_MS), 30 * DAY_MS);

  const pending = previous?.jump && previous.jump.plan > boundary ? previous.jump : undefined;
  const reading: ClockReading = { ...previous, at: now, plan: newest.number };
  const jump = { at: now, plan: newest.number };
  if (fallsBack([...(previous ? [previous.at] : []), ...dates, now])) {
    reading.jump = { ...jump, direction: "back" };
  } else if (now - lastSeen > longestPause) {
    reading.jump = { ...jump, direction: pending?.direction === "back" ? "return" : "forward" };
    // Otherwise a table that is only loaded every few months would keep everything.
    if (pending?.direction === "forward" && now - pending.at > retention) reading.expired = pending.plan;
  }
  await log.clock.replace(reading);
  return reading;
}

/** When a plan counts as done. */
export function dateOf({ number, at }: Done, clock: ClockReading | undefined): number {
  if (number <= (clock?.expired ?? 0)) return 0;
  return clock?.jump && number <= clock.jump.plan ? clock.jump.at : Date.parse(at);
}

function fallsBack(times: number[]): boolean {
  return times.some((time, index) => time < (times[index - 1] ?? time) - CLOCK_MARGIN_MS);
}
