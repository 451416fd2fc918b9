// Dates, timestamps and times of day, under each `time.precision.mode`.
import { exactNumber } from "../../../model/values/exact-json.js";
import { formatClock, parseTimestamp, SECONDS_PER_DAY } from "../../../model/values/time.js";
import type { Value } from "../../../model/values/value.js";
import { asRead, type Hints, type Spelling, type Spellings, spelling, WHOLE_NUMBER } from "./spelling.js";

const CLOCK = /^(-?)(\d+):(\d\d):(\d\d)(?:\.(\d+))?Z?$/;
const ZONED_CLOCK = /^(\d\d:\d\d:\d\d)(?:\.(\d+))?([+-]\d\d(?::\d\d){0,2})$/;

/** Milliseconds, microseconds and nanoseconds, by their digits after the point. */
const UNITS = [3, 6, 9];
const MODE_UNITS: Record<string, number> = { connect: 3, microseconds: 6, nanoseconds: 9 };

/** `usual` is the unit that Debezium takes for the column by default. */
export function timeOfDaySpellings(usual: number, hints: Hints): Spellings {
  const clocks = unitsFrom(usual, hints).map(
    (digits): Spelling => ({ ...clock((text) => withDigits(text, digits)), isAsRead: digits === usual }),
  );
  // `isostring` ends in Z, which is taken off only where a schema says that the column has no zone.
  const iso = [clock(withoutZeros), clock((text) => `${withoutZeros(text)}Z`)];
  return { all: [...clocks, ...iso, ...counts(microsOfDay, usual, hints)], meaning: plainTimeOfDay };
}

/** The connector's time mode decides how many zeros end the fraction. */
export function plainTimeOfDay(text: string): string | undefined {
  return CLOCK.test(text) ? withDigits(text, 6) : undefined;
}

/** In UTC by default, and with its own offset under `structured`. */
export function zonedTimeSpellings(digits: number): Spellings {
  const withOffset = (text: string): string | undefined => {
    const [, time, fraction = "", offset = ""] = ZONED_CLOCK.exec(text) ?? [];
    return time && `${time}.${fraction.padEnd(digits, "0")}${offset === "+00" ? "Z" : offset.padEnd(6, ":00")}`;
  };
  return {
    all: [
      spelling(/^[\d:.]+Z$/, timeInUtc),
      spelling(/^[\d:]+\.\d+(Z|[+-]\d\d:[\d:]+)$/, withOffset),
      asRead(ZONED_CLOCK),
    ],
  };
}

export const DAYS: Spelling = spelling(
  WHOLE_NUMBER,
  (text) => {
    const micros = microsSince1970(text);
    return micros === undefined ? undefined : Number(micros / 1_000_000n) / SECONDS_PER_DAY;
  },
  "bigint",
);

/** A timestamp without a zone is counted as if it were in UTC. */
export function timestampCounts(usual: number, hints: Hints): Spelling[] {
  return counts(microsSince1970, usual, hints);
}

export function unitsFrom(usual: number, { timePrecisionMode = "adaptive" }: Hints): number[] {
  return [...new Set([MODE_UNITS[timePrecisionMode] ?? usual, ...UNITS])];
}

/** Pads the fraction of a time, and never cuts a digit that counts. */
export function withDigits(time: string, digits: number): string {
  const [whole, fraction = ""] = withoutZeros(time).split(".");
  return `${whole}.${fraction.padEnd(UNITS.find((unit) => unit >= Math.max(digits, fraction.length)) ?? 0, "0")}`;
}

export function withoutZeros(time: string): string {
  return time.replace(/Z$/, "").replace(/\.\d*$/, (fraction) => fraction.replace(/\.?0*$/, ""));
}

function clock(spell: Spelling["spell"]): Spelling {
  return { ...spelling(CLOCK, spell), read: withoutZeros };
}

/** A count does not show its unit. */
function counts(microsOf: (text: string) => bigint | undefined, usual: number, hints: Hints): Spelling[] {
  return unitsFrom(usual, hints).map((digits, at) => {
    const count = (text: string): Value | undefined => {
      const micros = microsOf(text);
      return micros === undefined ? undefined : exactNumber(String(inUnit(micros, digits)));
    };
    const ifPresumed = hints.timePrecisionMode ? undefined : "no disagreement";
    return { ...spelling(WHOLE_NUMBER, count, "bigint"), needs: at === 0 ? ifPresumed : "agreement" };
  });
}

/** Milliseconds are rounded down, as the connector does. */
function inUnit(micros: bigint, digits: number): bigint {
  if (digits > 3) return micros * 10n ** BigInt(digits - 6);
  return (micros - (((micros % 1000n) + 1000n) % 1000n)) / 1000n;
}

function microsSince1970(text: string): bigint | undefined {
  return parseTimestamp(text, "UTC")?.micros;
}

function microsOfDay(text: string): bigint | undefined {
  const [, sign, hours, minutes, seconds, fraction = ""] = CLOCK.exec(text) ?? [];
  if (hours === undefined) return undefined;
  return BigInt(`${sign}${secondsOf(`${hours}:${minutes}:${seconds}`)}${fraction.padEnd(6, "0")}`);
}

function timeInUtc(text: string): string | undefined {
  const [, time, fraction, offset = ""] = ZONED_CLOCK.exec(text) ?? [];
  if (time === undefined) return undefined;
  const ahead = (offset.startsWith("-") ? -1 : 1) * secondsOf(offset.slice(1));
  const inUtc = ahead === 0 ? time : formatClock((secondsOf(time) - ahead + SECONDS_PER_DAY) % SECONDS_PER_DAY);
  return `${inUtc}${fraction ? `.${fraction}` : ""}Z`;
}

function secondsOf(time: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = time.split(":").map(Number);
  return (hours * 60 + minutes) * 60 + seconds;
}
