// Turns cells into the text format of COPY, and PostgreSQL's text back into cells.
import { type Cell, type ColumnType, decimalOf } from "../../../model/column.js";
import type { CopyRow } from "../../../model/copy.js";
import { floatText, plainDecimal } from "../../../model/values/decimal.js";
import { LEAVE_OUT, refusal } from "./errors.js";
import type { PgColumn, PgTable } from "./table.js";

type Spelling = (text: string) => string;

const NULL = "\\N";
const ESCAPES: Record<string, string> = { "\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r" };
const SPECIAL = /[\\\t\n\r\0]/;
const STORED_TIME = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)\.?(\d*)\+00$/;

/** Writes a table's rows as lines of COPY. */
export class RowWriter {
  /** The key columns that have been NULL in a row that is to be stored. */
  readonly nullKeys = new Set<PgColumn>();
  private readonly spellings: (Spelling | undefined)[];
  private readonly isKey: boolean[];

  /** Given `partial`, each line ends with `deleted` and `absent`, which has a digit for each of these columns. */
  constructor(
    private readonly table: PgTable,
    private readonly partial?: number[],
  ) {
    this.isKey = table.columns.map((column) => table.keys.includes(column));
    this.spellings = table.columns.map((column) => this.spellingFor(column));
  }

  write(rows: CopyRow[]): Buffer {
    const { spellings, isKey, partial } = this;
    let text = "";
    for (const { deleted, cells } of rows) {
      for (let index = 0; index < spellings.length; index++) {
        const cell = deleted && !isKey[index] ? null : cells[index];
        if (index > 0) text += "\t";
        if (typeof cell === "string") text += spellings[index]?.(cell) ?? cell;
        else {
          text += NULL;
          if (isKey[index] && !deleted) this.nullKeys.add(this.table.columns[index] as PgColumn);
        }
      }
      if (partial) {
        text += deleted ? "\tt\t" : "\tf\t";
        for (const index of partial) text += cells[index] === undefined ? "1" : "0";
      }
      text += "\n";
    }
    return Buffer.from(text);
  }

  private spellingFor(column: PgColumn): Spelling | undefined {
    switch (column.type) {
      case "string":
        return (text) => {
          if (!SPECIAL.test(text)) return text;
          return this.withoutNul(text, column).replace(/[\\\t\n\r]/g, (special) => ESCAPES[special] as string);
        };
      case "binary":
        return (base64) => `\\\\x${Buffer.from(base64, "base64").toString("hex")}`;
      case "float":
        // The shortest text can lie so near the middle of two floats that PostgreSQL would read the other one.
        return (text) => (text === "-0" ? text : String(Math.fround(Number(text))));
      case "date":
      case "timestamp":
        return (text) => {
          if (text.charAt(4) === "-" && !text.startsWith("0000")) return text;
          const cause = `the column ${column.name} has a year outside 1 to 9999`;
          throw refusal(cause, `Correct the row at its source, or ${LEAVE_OUT}.`);
        };
      default:
        return undefined;
    }
  }

  private withoutNul(text: string, column: PgColumn): string {
    if (!text.includes("\0")) return text;
    // Two keys could become one.
    const isKey = this.table.keys.includes(column);
    const { replaceNul } = this.table;
    if (replaceNul !== undefined && !isKey) return replacingNul(text, replaceNul);
    throw refusal(
      `the ${isKey ? "key " : ""}column ${column.name} has a text with a NUL character, which PostgreSQL cannot store`,
      isKey
        ? `Correct the row at its source, or ${LEAVE_OUT}.`
        : 'Set the copy\'s `replaceNul` to the text that is to stand for it, such as "" or " ".',
    );
  }
}

export function replacingNul(text: string, replacement: string): string {
  return text.split("\0").join(replacement);
}

/** What no cell can be, such as a date of `infinity`, stays as it is, and so differs from the Delta table. */
export function cellOf(text: Cell, type: ColumnType): Cell {
  if (text === null) return null;
  switch (type) {
    case "string":
    case "date":
      return text;
    case "boolean":
      return String(text === "t");
    case "binary":
      return Buffer.from(text.slice(2), "hex").toString("base64");
    case "float":
      return text === "-0" ? text : floatText(Math.fround(Number(text)));
    case "double":
      return text === "-0" ? text : String(Number(text));
    case "timestamp":
      return text.replace(STORED_TIME, (_, day, clock, fraction) => `${day}T${clock}.${fraction.padEnd(6, "0")}Z`);
    default:
      return (decimalOf(type) && plainDecimal(text)) || text;
  }
}
