import { MILLIS_PER_DAY, offsetAt, type ZoneOffset, zoneNamed } from "./zones.js";

const MICROS_PER_MINUTE = 60_000_000;

/** Only year-first forms are unambiguous. GoldenGate may put a colon between date and time, and a region after them. */
const TIMESTAMP =
  /^(\d{4})[-/](\d\d)[-/](\d\d)(?:[Tt :](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?(?:([+-])(\d\d?)(?::?(\d\d))?(?::(\d\d))?|([A-Za-z][\w/+-]*)))?)?$/;

export interface Instant {
  /** Microseconds since 1970 in UTC, on the proleptic Gregorian calendar. */
  micros: bigint;
  /** How many milliseconds the text's clock is ahead of UTC. */
  offset: number;
  /** The text had non-zero digits below a microsecond, which `micros` lacks. */
  truncated: boolean;
  /** The clocks of its zone skipped this time of day, so `micros` is the time after the jump. */
  skipped: boolean;
  /** Where the clocks of its zone go back and show this time again: how many microseconds later. Else 0. */
  repeatsAfter: number;
}

/** Reads a timestamp; one without a zone is read in `timeZone`. A time that occurs twice there is the first one. */
export function parseTimestamp(text: string, timeZone: string): Instant | undefined {
  const match = TIMESTAMP.exec(text);
  if (!match) return undefined;
  const [, year, month, day, hour = "0", minute = "0", second = "0", fraction = "", sign] = match;
  const days = civilDays(Number(year), Number(month), Number(day));
  if (days === undefined || Number(hour) > 23 || Number(minute) > 59 || Number(second) > 59) return undefined;
  const wallClock = days * MILLIS_PER_DAY + toMillis(hour, minute, second);

  const zone = sign ? undefined : zoneNamed(match[12] ?? timeZone);
  if (!sign && !zone) return undefined;
  const { offset, skipped, repeatsAfter }: ZoneOffset = zone
    ? offsetAt(wallClock, zone)
    : { offset: (sign === "-" ? -1 : 1) * toMillis(match[9], match[10], match[11]), skipped: false };
  const micros = BigInt(wallClock - offset) * 1000n + BigInt(fraction.slice(0, 6).padEnd(6, "0"));
  const truncated = fraction.length > 6 && /[1-9]/.test(fraction.slice(6));
  return { micros, offset, truncated, skipped, repeatsAfter: (repeatsAfter ?? 0) * 1000 };
}

/** The times of a batch mostly share their minute, and the calendar is slow. */
let lastMinute = { start: 0n, text: "1970-01-01T00:00" };

export function formatTimestamp(micros: bigint): string {
  let within = Number(micros - lastMinute.start);
  if (within < 0 || within >= MICROS_PER_MINUTE) {
    const minute = BigInt(MICROS_PER_MINUTE);
    within = Number(((micros % minute) + minute) % minute);
    const start = micros - BigInt(within);
    lastMinute = { start, text: new Date(Number(start / 1000n)).toISOString().slice(0, -8) };
  }
  const digits = String(within).padStart(8, "0");
  return `${lastMinute.text}:${digits.slice(0, 2)}.${digits.slice(2)}Z`;
}

/** The inverse of `formatTimestamp`. */
export function timestampMicros(cell: string): bigint {
  return BigInt(Date.parse(`${cell.slice(0, -8)}Z`)) * 1000n + BigInt(cell.slice(-7, -1));
}

export function formatDate(days: number): string {
  return new Date(days * MILLIS_PER_DAY).toISOString().slice(0, -14);
}

/** The inverse of `formatDate`. */
export function dateDays(cell: string): number {
  return Date.parse(cell) / MILLIS_PER_DAY;
}

function civilDays(year: number, month: number, day: number): number | undefined {
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  return date.getUTCMonth() === month - 1 ? date.getTime() / MILLIS_PER_DAY : undefined;
}

function toMillis(hours = "0", minutes = "0", seconds = "0"): number {
  return ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
}

/** Whether a source's time, in microseconds, is further ahead than any time zone explains. */
export function isInTheFuture(micros: number): boolean {
  return micros > (Date.now() + MILLIS_PER_DAY) * 1000;
}

/** How far the source's clock, which gives commit times, may be from this machine's. */
export const CLOCK_SLACK_MICROS = 60_000_000;
