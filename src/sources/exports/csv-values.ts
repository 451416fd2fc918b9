import type { StagemergeError } from "../../model/errors.js";
import type { Value } from "../../model/values/value.js";
import type { SourceColumn } from "../database/source-rows.js";
import { isNumeric, numberValue } from "../database/spelling.js";
import { Convention } from "./csv-convention.js";
import { csvError, type Field, placeOfValue } from "./csv-file.js";
import { type DateOrder, type DecimalMark, dateMeanings, hasShortYear, numberMeanings } from "./csv-spellings.js";

/** The options by which a user settles what a CSV file leaves ambiguous. */
export interface CsvOptions {
  decimal?: DecimalMark;
  dateOrder?: DateOrder;
  /** A two-digit year falls into the hundred years from this one. */
  firstYear?: number;
  /** How NULL is written, with its quotes if it has any. */
  null?: string;
  binary?: "hex" | "base64";
  /** The header's line, counted from 1. */
  headerLine?: number;
  /** What to do with lines that may be rows or something else, such as a total. */
  doubtfulLines?: "keep" | "skip";
}

const NULL_WORDS = /^(NULL|null|\(null\)|\\N)$/;
const TRUE = /^(t|true|y|yes|1)$/i;
const FALSE = /^(f|false|n|no|0)$/i;
const HEX = /^(\\x|0x)?((?:[\da-f]{2})*)$/i;

/**
 * Reads the fields of one file as values of their columns' types. The file is read twice. The first pass learns its
 * conventions, `settle` refuses the file if a value is still ambiguous, and the second pass gives the rows.
 */
export class CsvValues {
  private readonly decimals: Convention<DecimalMark>;
  private readonly dates: Convention<DateOrder>;
  private firstQuotedEmpty: string | undefined;
  private hasBareEmptyText = false;
  private quotesAllText = false;

  constructor(
    private readonly separator: string,
    private readonly options: CsvOptions,
  ) {
    this.decimals = new Convention(options.decimal, "Give the decimal mark: --decimal . or --decimal ,");
    this.dates = new Convention(options.dateOrder, "Say which comes first: --date-order dmy or --date-order mdy.");
  }

  read(field: Field, column: SourceColumn, place: string): Value {
    const { type } = column;
    const where = (): string => placeOfValue(place, column, field.text);
    if ((field.quoted ? `"${field.text}"` : field.text) === this.options.null) return null;
    if (type === undefined || type === "string") return this.text(field, where);
    const text = field.text.trim();
    if (text === "" || NULL_WORDS.test(text)) return null;
    if (isNumeric(type)) return this.number(text, type === "float" || type === "double", where);
    if (type === "binary") return this.binary(text, where);
    if (type !== "boolean") return this.date(text, where);
    if (TRUE.test(text) || FALSE.test(text)) return TRUE.test(text);
    throw unreadable(where(), "true or false");
  }

  settle(): void {
    this.decimals.settle();
    this.dates.settle();
    // PostgreSQL quotes an empty text to tell it from NULL. Oracle's tools quote every text, and NULL too.
    if (this.firstQuotedEmpty && this.quotesAllText && !this.hasBareEmptyText) {
      const fix = `Give --null '""' if it is NULL, as always in Oracle, or --null '' if it is an empty text.`;
      throw csvError(this.firstQuotedEmpty, "it may be NULL or an empty text", fix);
    }
  }

  private text({ text, quoted }: Field, where: () => string): Value {
    if (this.options.null !== undefined) return text === "" && !quoted && this.options.null === '""' ? null : text;
    if (!quoted && NULL_WORDS.test(text))
      throw csvError(where(), "it may be NULL or text", `Give --null '${text}' if it is NULL, or --null '' if not.`);
    if (text !== "") this.quotesAllText ||= quoted && !text.includes(this.separator) && !/["\r\n]/.test(text);
    else if (quoted) this.firstQuotedEmpty ??= where();
    else this.hasBareEmptyText = true;
    return text === "" && !quoted ? null : text;
  }

  private number(text: string, isFloat: boolean, where: () => string): Value {
    if (/^-?\d+$/.test(text) || /^(NaN|-?Infinity)$/.test(text)) return numberValue(text);
    if (!isFloat && /e\+?\d+$/i.test(text)) {
      const fix = "Export the table again without passing it through a spreadsheet; in SQL*Plus, SET NUMWIDTH 50.";
      throw csvError(where(), "a number in this notation has usually lost digits", fix);
    }
    // Where commas separate the columns, a point is a decimal point.
    const usual = this.separator === "," && !text.includes(",") ? "." : undefined;
    const number = this.decimals.choose(numberMeanings(text), where, usual);
    if (number === undefined) throw unreadable(where(), "a number");
    return numberValue(number);
  }

  private date(text: string, where: () => string): Value {
    const { firstYear } = this.options;
    const date = this.dates.choose(dateMeanings(text, firstYear ?? 2000), where);
    if (date === undefined) throw unreadable(where(), "a date such as 2026-03-01 09:15:02 or 01-MAR-2026");
    if (firstYear !== undefined || !hasShortYear(text)) return date;
    const fix =
      "Export with four-digit years and the time of day (NLS_DATE_FORMAT 'YYYY-MM-DD HH24:MI:SS'). " +
      "Or give the earliest year there can be, as in --first-year 1950.";
    throw csvError(where(), "the year has no century", fix);
  }

  private binary(text: string, where: () => string): Value {
    const [, prefix, digits] = HEX.exec(text) ?? [];
    const { binary = prefix === "\\x" ? "hex" : digits === undefined ? "base64" : undefined } = this.options;
    if (!binary) throw csvError(where(), "it may be hex or Base64", "Give --binary hex or --binary base64.");
    if (binary === "base64") return text;
    if (digits === undefined) throw unreadable(where(), "hex");
    return Buffer.from(digits, "hex").toString("base64");
  }
}

function unreadable(where: string, expected: string): StagemergeError {
  return csvError(where, `it is not ${expected}`, "Fix the value, or declare the column as string under `types`.");
}
