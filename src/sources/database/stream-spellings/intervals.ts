// PostgreSQL's intervals, under each `interval.handling.mode`.
import { plainDecimal } from "../../../model/values/decimal.js";
import { exactNumber } from "../../../model/values/exact-json.js";
import type { Value } from "../../../model/values/value.js";
import { asRead, type Spellings, spelling, WHOLE_NUMBER } from "./spelling.js";

/** As in `-1 years -2 mons +3 days -04:05:06.789`, where each part may be missing. */
const INTERVAL =
  /^(?=.)(?:([+-]?\d+) years? ?)?(?:([+-]?\d+) mons? ?)?(?:([+-]?\d+) days? ?)?(?:([+-]?)(\d+):(\d\d):([\d.]+))?$/;

const DAYS_PER_MONTH = 365.25 / 12;

type Parts = Record<"years" | "months" | "days" | "hours" | "minutes" | "micros", number>;

/**
 * Debezium's default is the count. The text comes first because it loses nothing, and because a column that begins as
 * text can take counts later, whereas text would hold a column of numbers.
 */
export const INTERVALS: Spellings = {
  all: [
    { ...spelling(/^P-?\d+Y-?\d+M-?\d+DT-?\d+H-?\d+M-?[\d.]+S$/, withParts(isoText)), read: String, isPresumed: true },
    spelling(WHOLE_NUMBER, withParts(approximateMicros), "bigint"),
    asRead(INTERVAL),
  ],
  // Debezium's text can be a nanosecond short, as in 3.685737999S.
  meaning: (cell) => cell.replace(/\d+\.\d{7,}(?=S$)/, (seconds) => String(Math.round(Number(seconds) * 1e6) / 1e6)),
};

function withParts(spell: (parts: Parts) => Value): (text: string) => Value | undefined {
  return (text) => {
    const match = INTERVAL.exec(text);
    if (!match) return undefined;
    const part = (at: number): number => Number(match[at] ?? 0);
    const sign = match[4] === "-" ? -1 : 1;
    const time = { hours: sign * part(5), minutes: sign * part(6), micros: sign * Math.round(part(7) * 1e6) };
    return spell({ years: part(1), months: part(2), days: part(3), ...time });
  };
}

function isoText({ years, months, days, hours, minutes, micros }: Parts): string {
  return `P${years}Y${months}M${days}DT${hours}H${minutes}M${plainDecimal(`${micros}e-6`)}S`;
}

/** Debezium works this out in doubles, and cuts off what is left below a microsecond. */
function approximateMicros({ years, months, days, hours, minutes, micros }: Parts): Value {
  const allDays = (years * 12 + months) * DAYS_PER_MONTH + days;
  const seconds = ((allDays * 24 + hours) * 60 + minutes) * 60 + micros / 1e6;
  return exactNumber(String(BigInt(Math.trunc(seconds * 1e6))));
}
