import { parseTimestamp } from "../../model/values/time.js";

export type DecimalMark = "." | ",";
export type DateOrder = "dmy" | "mdy";

/** What a text means under each convention in which it is valid. */
export type Meanings<Convention extends string> = Partial<Record<Convention, string>>;

const NUMBERS: Record<DecimalMark, RegExp> = {
  ".": /^([+-]?(?:\d*|[1-9]\d{0,2}(?:[, '’\u00a0\u202f]\d{3})+))(?:\.(\d*))?([eE][+-]?\d+)?$/,
  ",": /^([+-]?(?:\d*|[1-9]\d{0,2}(?:[. '’\u00a0\u202f]\d{3})+))(?:,(\d*))?([eE][+-]?\d+)?$/,
};

const MONTHS = "january february march april may june july august september october november december".split(" ");
const DATE = /^(\d{1,4}|[a-z]{3,9})([-/. ])(\d\d?|[a-z]{3,9})(?:\2|, )(\d{1,4})(?:(?:[T :]|, )(.+))?$/i;
const TIME = /^(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d+))?)?(?:\s?([ap])m\b)?\s?(.*)$/i;

export function numberMeanings(text: string): Meanings<DecimalMark> {
  const read = (mark: DecimalMark): string | undefined => {
    const [, whole, fraction, exponent = ""] = NUMBERS[mark].exec(text) ?? [];
    if (!/\d/.test(`${whole ?? ""}${fraction ?? ""}`)) return undefined;
    return `${whole?.replace(/[^\d-]/g, "")}${fraction ? `.${fraction}` : ""}${exponent}`;
  };
  return { ".": read("."), ",": read(",") };
}

export function hasShortYear(text: string): boolean {
  const [, first = "", , , last = ""] = DATE.exec(text) ?? [];
  return last !== "" && !/^\d{4}$/.test(first) && last.length === 2;
}

/** The dates that a text may mean, year first. A two-digit year falls into the hundred years from `firstYear`. */
export function dateMeanings(text: string, firstYear: number): Meanings<DateOrder> {
  if (parseTimestamp(text, "UTC")) return { dmy: text, mdy: text };
  const [, first = "", separator, second = "", last = "", time] = DATE.exec(text) ?? [];
  const spell = (year: string, month: string, day: string): string | undefined => {
    const fullYear = year.length === 2 ? firstYear + ((Number(year) - (firstYear % 100) + 100) % 100) : year;
    const spelled = `${fullYear}-${monthNumber(month)}-${day.padStart(2, "0")}${time ? ` ${timeOfDay(time)}` : ""}`;
    return parseTimestamp(spelled, "UTC") && spelled;
  };
  const certain = (date: string | undefined): Meanings<DateOrder> => ({ dmy: date, mdy: date });
  if (/^\d{4}$/.test(first)) return certain(spell(first, second, last));
  if (/\D/.test(first)) return certain(spell(last, first, second));
  // Nobody puts the month first between dots.
  if (/\D/.test(second) || separator === ".") return certain(spell(last, second, first));
  return { dmy: spell(last, second, first), mdy: spell(last, first, second) };
}

function monthNumber(month: string): string {
  const named = MONTHS.findIndex((name) => name.startsWith(month.toLowerCase())) + 1;
  return String(named || month).padStart(2, "0");
}

function timeOfDay(text: string): string | undefined {
  const [, hour, minute, second = "00", fraction, half, zone] = TIME.exec(text) ?? [];
  if (hour === undefined || (half && Number(hour) > 12)) return undefined;
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === "p" ? 12 : 0) : hour;
  return `${String(hours).padStart(2, "0")}:${minute}:${second}${fraction ? `.${fraction}` : ""}${zone ? ` ${zone}` : ""}`;
}
