// The proleptic Gregorian calendar in plain arithmetic, since a `Date` for each value would be ten times as slow.
// Both functions count in years that begin in March, so that a leap day comes last.

const DAYS_IN_MONTH = [0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const DAYS_IN_400_YEARS = 146_097;

/** The days from 0000-03-01 to 1970-01-01. */
const EPOCH_DAY = 719_468;

const PAIRS = Array.from({ length: 100 }, (_, number) => String(number).padStart(2, "0"));

export function twoDigits(number: number): string {
  return PAIRS[number] ?? String(number);
}

/** The days since 1970, or undefined if there is no such day. */
export function daysOf(year: number, month: number, day: number): number | undefined {
  if (month > 12 || day < 1 || day > (DAYS_IN_MONTH[month] as number)) return undefined;
  if (month === 2 && day === 29 && (year % 4 !== 0 || (year % 100 === 0 && year % 400 !== 0))) return undefined;
  return daysBefore(month > 2 ? year : year - 1) + daysBeforeMonth((month + 9) % 12) + day - 1 - EPOCH_DAY;
}

/** The inverse of `daysOf`. */
export function dateOf(days: number): { year: number; month: number; day: number } {
  const count = days + EPOCH_DAY;
  let years = Math.floor(((count + 2) * 400) / DAYS_IN_400_YEARS);
  if (daysBefore(years) > count) years--;
  const dayOfYear = count - daysBefore(years);
  const months = Math.floor((dayOfYear * 5 + 2) / 153);
  const year = months < 10 ? years : years + 1;
  const day = dayOfYear - daysBeforeMonth(months) + 1;
  return { year, month: ((months + 2) % 12) + 1, day };
}

/** Spells days since 1970 as `2026-03-01`. A year outside 0 to 9999 has a sign and six digits, as in ISO 8601. */
export function formatDate(days: number): string {
  const { year, month, day } = dateOf(days);
  return `${yearText(year)}-${twoDigits(month)}-${twoDigits(day)}`;
}

export function yearText(year: number): string {
  if (year >= 0 && year <= 9999) return String(year).padStart(4, "0");
  return (year < 0 ? "-" : "+") + String(Math.abs(year)).padStart(6, "0");
}

function daysBefore(years: number): number {
  return years * 365 + (years >> 2) - Math.floor(years / 100) + Math.floor(years / 400);
}

function daysBeforeMonth(months: number): number {
  return Math.floor((months * 153 + 2) / 5);
}
