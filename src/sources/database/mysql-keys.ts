// Keys in MySQL's statements. It compares a number with a bound text as two floats, and so every value is written as a
// literal of its column's type. A literal has only digits, punctuation or hex, whatever the value was.
import type { Cell } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { quoted } from "../../model/sql-template.js";
import { ConversionError, converterFor } from "../../model/types/to-cell.js";
import type { KeyPart, Parameter } from "./driver.js";
import { laterKey } from "./key-order.js";
import { baseType, ZERO_YEAR } from "./mysql-types.js";
import type { SourceColumn } from "./source-rows.js";

const EXACT_NUMBERS = /^(\w*int|decimal|year|bit)$/;
const FLOATS = /^(float|double)$/;
const TIMES = /^(date|datetime|timestamp|time)$/;
const BYTES = /^(\w*binary|\w*blob)$/;
const TEXTS = /^(\w*char|\w*text)$/;
/** These sort by the numbers of their members. */
const MEMBERS = /^(enum|set)$/;

const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/;
const MOST_DECIMAL_DIGITS = 65;
const TIME = /^-?([0-7]?\d\d|8[0-2]\d|83[0-8])(:[0-5]\d){2}(\.\d{1,6})?$/;

/** Selects a key column as a text from which `after` makes the very same value. */
export function markOf(column: SourceColumn): string {
  const [base, name] = [baseType(column), quoted(column.name)];
  // Not every character set's bytes come back from Unicode.
  if (TEXTS.test(base)) return `CONCAT(CHARSET(${name}), ' ', HEX(${name}))`;
  if (MEMBERS.test(base) || base === "bit") return `CAST(${name} AS UNSIGNED)`;
  return FLOATS.test(base) ? allDigits(name) : name;
}

/** MySQL prints a FLOAT with six digits, and a DOUBLE with as many as it needs. */
export function allDigits(column: string): string {
  return `${column} * 1e0`;
}

export function after(key: KeyPart[]): string {
  return laterKey(
    key.map((part, index) => ({
      isEqual: `${part.column} = ${markLiteral(part)}`,
      isLater: baseType(part) === "enum" ? laterMember(part, key[index + 1]) : `${part.column} > ${markLiteral(part)}`,
    })),
  );
}

/** The index serves an ENUM only for equality. */
function laterMember({ column, sqlType = "", text }: KeyPart, next: KeyPart | undefined): string {
  const members = sqlType.match(/'(?:[^']|'')*'/g)?.length ?? 0;
  const later = Array.from({ length: members - Number(text) }, (_, index) => Number(text) + 1 + index);
  if (later.length > 0) return `${column} IN (${later.join(", ")})`;
  if (!next) return "FALSE";
  // No row meets this. After a plain FALSE, the server would begin each chunk at the last member's first row.
  return `(${column} = 0 AND ${next.column} < ${markLiteral(next)} AND ${next.column} > ${markLiteral(next)})`;
}

function markLiteral(mark: Parameter): string {
  const base = baseType(mark);
  if (MEMBERS.test(base)) return checked(mark.text, NUMBER);
  if (!TEXTS.test(base)) return literalOf(mark);
  const [characterSet, hex] = checked(mark.text, /^\w+ [\dA-F]*$/).split(" ");
  return `_${characterSet} x'${hex}'`;
}

export function literalOf(parameter: Parameter): string {
  const [base, text] = [baseType(parameter), parameter.text ?? ""];
  if (EXACT_NUMBERS.test(base)) return checked(text, NUMBER);
  if (FLOATS.test(base)) return checked(Number(text).toExponential(), NUMBER);
  if (TIMES.test(base)) return `'${checked(text, /^[\d :.-]+$/)}'`;
  if (BYTES.test(base)) return `x'${checked(text, /^[\da-f]*$/)}'`;
  return `_utf8mb4 x'${Buffer.from(text).toString("hex")}'`;
}

/** Only a stored mark can fail this, if its column has got another type since. */
function checked(text: Cell, form: RegExp): string {
  if (text !== null && form.test(text)) return text;
  throw new StagemergeError("config", "The key after which a read should resume is not of its column's type", {
    fix: "Load the table afresh, with `stagemerge snapshot --replace TABLE`.",
  });
}

/** The values that a column may store for a key's value. This undoes `mysqlSpellerFor`. */
export function storedAs(column: SourceColumn, text: Cell): Cell[] {
  const base = baseType(column);
  if (/^(date|datetime|timestamp)$/.test(base)) return standsForZero(column, text) ? [text, "0000-00-00"] : [text];
  if (text === null) return [null];
  if (base === "time") return TIME.test(text) ? [text] : [];
  if (base === "bit") return bitsNumber(column, text);
  // MySQL would take 26 for 2026.
  if (base === "year") return Number(text) < ZERO_YEAR ? [] : [Number(text) === ZERO_YEAR ? "0" : text];
  if (FLOATS.test(base)) {
    const stored = base === "float" ? Math.fround(Number(text)) : Number(text);
    return Number.isFinite(stored) ? [String(stored)] : [];
  }
  if (!EXACT_NUMBERS.test(base)) return [text];
  return NUMBER.test(text) && text.replace(/^-?0?|\./g, "").length <= MOST_DECIMAL_DIGITS ? [text] : [];
}

function standsForZero({ zeroDate }: SourceColumn, text: Cell): boolean {
  if (zeroDate === undefined || text === null) return text === null && zeroDate === undefined;
  const cellOf = converterFor({ type: "timestamp" }, "UTC");
  const cell = cellOf(text);
  return !(cell instanceof ConversionError) && cell === cellOf(zeroDate);
}

function bitsNumber({ type }: SourceColumn, text: string): Cell[] {
  if (type === "boolean") return [text === "true" ? "1" : "0"];
  const bytes = Buffer.from(text, "hex").reverse();
  return bytes.length > 0 && bytes.length <= 8 ? [String(BigInt(`0x${bytes.toString("hex")}`))] : [];
}
