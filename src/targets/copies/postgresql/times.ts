// A cell counts years as ISO 8601 does, in which the year 0 is PostgreSQL's 1 BC.
import { yearText } from "../../../model/values/calendar.js";

const CELL = /^([+-]?\d+)(-\d\d-\d\d.*)$/;
const STORED = /^(\d+)(-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)\.?(\d*)\+00)?( BC)?$/;
const [FIRST_YEAR, LAST_YEAR] = [-4712, 5_874_897];

/** Spells a date or a timestamp for PostgreSQL. Undefined if it is outside the years that PostgreSQL has. */
export function toPgTime(cell: string): string | undefined {
  if (cell.charAt(4) === "-" && !cell.startsWith("0000")) return cell;
  const [, digits, rest] = CELL.exec(cell) ?? [];
  const year = Number(digits);
  if (!(year >= FIRST_YEAR && year <= LAST_YEAR)) return undefined;
  return year > 0 ? `${year}${rest}` : `${yearText(1 - year)}${rest} BC`;
}

/** The inverse of `toPgTime`, for the ISO style in UTC. Any other text, such as `infinity`, stays as it is. */
export function fromPgTime(text: string): string {
  const [, year, monthAndDay, clock, fraction = "", era] = STORED.exec(text) ?? [];
  if (!year) return text;
  const date = yearText(era ? 1 - Number(year) : Number(year)) + monthAndDay;
  return clock ? `${date}T${clock}.${fraction.padEnd(6, "0")}Z` : date;
}
