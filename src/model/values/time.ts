import { dateOf, daysOf, twoDigits, yearText } from "./calendar.js";
import { MILLIS_PER_DAY, offsetAt, type ZoneOffset, zoneNamed } from "./zones.js";

export const SECONDS_PER_DAY = 86_400;

const [MINUS, POINT, ZERO, COLON, T, Z] = [0x2d, 0x2e, 0x30, 0x3a, 0x54, 0x5a];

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
  const days = daysOf(Number(year), Number(month), Number(day));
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

/** A `number` must be a safe integer. */
export function formatTimestamp(micros: bigint | number): string {
  // The remainder of a large number is slow. Rounding can make this quotient one too high, as truncating can.
  const whole = typeof micros === "number" ? Math.floor(micros / 1e6) : Number(micros / 1_000_000n);
  const rest = typeof micros === "number" ? micros - whole * 1e6 : Number(micros % 1_000_000n);
  const seconds = rest < 0 ? whole - 1 : whole;
  const days = Math.floor(seconds / SECONDS_PER_DAY);
  return timestampText(days, (seconds - days * SECONDS_PER_DAY) | 0, (rest < 0 ? rest + 1e6 : rest) | 0);
}

/** Makes the text in one piece. One that is joined from parts is slower to make, and slower to read. */
function timestampText(days: number, seconds: number, micros: number): string {
  const { year, month, day } = dateOf(days);
  const [century, inCentury] = [(year / 100) | 0, (year | 0) % 100];
  const [hour, minute, second] = [(seconds / 3600) | 0, ((seconds / 60) | 0) % 60, seconds % 60];
  const [high, middle, low] = [(micros / 10_000) | 0, ((micros / 100) | 0) % 100, micros % 100];
  // biome-ignore format: the date, the clock and the fraction
  const text = String.fromCharCode(
    tens(century), ones(century), tens(inCentury), ones(inCentury), MINUS, tens(month), ones(month), MINUS, tens(day), ones(day),
    T, tens(hour), ones(hour), COLON, tens(minute), ones(minute), COLON, tens(second), ones(second),
    POINT, tens(high), ones(high), tens(middle), ones(middle), tens(low), ones(low), Z,
  );
  return year >= 0 && year <= 9999 ? text : yearText(year) + text.slice(4);
}

function tens(pair: number): number {
  return ZERO + ((pair / 10) | 0);
}

function ones(pair: number): number {
  return ZERO + ((pair | 0) % 10);
}

/** Spells seconds as `09:15:02`. The hours may pass 24. */
export function formatClock(seconds: number): string {
  const minutes = Math.floor(seconds / 60);
  return `${twoDigits(Math.floor(minutes / 60))}:${twoDigits(minutes % 60)}:${twoDigits(seconds % 60)}`;
}

/** The inverse of `formatTimestamp`. */
export function timestampMicros(cell: string): bigint {
  return BigInt(Date.parse(`${cell.slice(0, -8)}Z`)) * 1000n + BigInt(cell.slice(-7, -1));
}

/** The inverse of `formatDate`. */
export function dateDays(cell: string): number {
  return Date.parse(cell) / MILLIS_PER_DAY;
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
