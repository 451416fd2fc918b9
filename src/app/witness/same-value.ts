import { isDeepStrictEqual } from "node:util";
import type { Cell, ColumnType } from "../../model/column.js";
import type { Log } from "../../model/position.js";
import { plainDecimal } from "../../model/values/decimal.js";

/** What is known of how a table's values were written. */
export interface Spelling {
  log: Log["kind"] | undefined;
  /** Some rows came from an initial load or another tool, which spell values in their own ways. */
  hasForeignRows: boolean;
}

/** What Debezium sends for a NOT NULL column that the log does not have. */
const PLACEHOLDER = /^(0|false|1970-01-01.*|00:00:00.*|\{\}|\[\]|[0-]{36}|P0Y0M0DT0H0M0S)$/;

const TIME = /^(\d{4}-\d\d-\d\d)(?:[ T:](\d\d:\d\d:\d\d)(?:\.\d+)?Z?)?$/;

/** Whether a value in a before image proves that the row's cell was wrong. In doubt, it does not. */
export function contradicts(before: Cell, cell: Cell, type: ColumnType, spelling: Spelling): boolean {
  if (before === cell || mayBeUnsent(before, type, spelling.log)) return false;
  // Exports, and Oracle itself, do not tell empty text from NULL.
  if (before === null || cell === null) return (before ?? cell)?.trim() !== "";
  if (type === "float" || type === "double") return !isNear(Number(before), Number(cell));
  if (type === "timestamp") return loosely(before) !== loosely(cell);
  if (type !== "string") return true;
  if (sameJson(before, cell)) return false;
  // Text with digits may be a time, a number or bytes in a spelling that is not known here.
  if (spelling.hasForeignRows && /\d/.test(before) && /\d/.test(cell)) return false;
  return spelling.hasForeignRows ? lettersOf(before) !== lettersOf(cell) : loosely(before) !== loosely(cell);
}

/** Only MySQL's before images always have every column. Others have NULL or nothing for a LOB, or placeholders. */
function mayBeUnsent(before: Cell, type: ColumnType, log: Spelling["log"]): boolean {
  if (log === "mysql") return false;
  const isEmpty = before === null || before === "";
  if (log === "goldengate") return isEmpty && (type === "string" || type === "binary");
  return isEmpty || PLACEHOLDER.test(before);
}

/** A float has six sure digits, and a double may have been one. */
function isNear(a: number, b: number): boolean {
  return Math.abs(a - b) <= 1e-5 * Math.max(Math.abs(a), Math.abs(b));
}

/** Leaves out the padding of a CHAR, a number's spare zeros, and a time's separators and fraction of a second. */
function loosely(text: string): string {
  const trimmed = text.trimEnd();
  const [, day, time = "00:00:00"] = TIME.exec(trimmed) ?? [];
  return day ? `${day} ${time}` : (plainDecimal(trimmed) ?? trimmed);
}

/** MySQL's connector spaces a JSON value in one way in a snapshot, and in another in the stream. */
function sameJson(a: string, b: string): boolean {
  try {
    return isDeepStrictEqual(JSON.parse(a), JSON.parse(b));
  } catch {
    return false;
  }
}

/** Tools also differ in letter case, and in the brackets and quotes of arrays. */
function lettersOf(text: string): string {
  const letters = text.toLowerCase().replace(/^(t)rue$|^(f)alse$/, "$1$2");
  return letters.replace(/[^\p{L}\p{N}]/gu, "");
}
