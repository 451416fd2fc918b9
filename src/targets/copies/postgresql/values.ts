// Turns cells into the text format of COPY, and PostgreSQL's text back into cells.
import { type Cell, type ColumnType, decimalOf } from "../../../model/column.js";
import type { CopyRow } from "../../../model/copy.js";
import { floatText, plainDecimal } from "../../../model/values/decimal.js";
import { CopyLines } from "./copy-lines.js";
import { LEAVE_OUT, refusal } from "./errors.js";
import type { PgColumn, PgTable } from "./table.js";
import { fromPgTime, toPgTime } from "./times.js";

type Spelling = (text: string) => string;

/** Writes a table's rows as lines of COPY. */
export class RowWriter {
  /** The key columns that have been NULL in a row that is to be stored. */
  readonly nullKeys = new Set<PgColumn>();
  private readonly lines = new CopyLines();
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
    const { lines, spellings, isKey, partial } = this;
    for (const { deleted, cells } of rows) {
      for (let index = 0; index < spellings.length; index++) {
        const cell = deleted && !isKey[index] ? null : cells[index];
        if (typeof cell === "string") {
          const text = spellings[index]?.(cell) ?? cell;
          if (!lines.addPlain(text)) lines.add(this.withoutNul(text, this.table.columns[index] as PgColumn));
        } else {
          lines.addNull();
          if (isKey[index] && !deleted) this.nullKeys.add(this.table.columns[index] as PgColumn);
        }
      }
      if (partial) {
        let absent = "";
        for (const index of partial) absent += cells[index] === undefined ? "1" : "0";
        lines.addPlain(deleted ? "t" : "f");
        if (!lines.addPlain(absent)) lines.add(absent);
      }
      lines.endLine();
    }
    return lines.take();
  }

  private spellingFor(column: PgColumn): Spelling | undefined {
    switch (column.type) {
      case "binary":
        return (base64) => `\\x${Buffer.from(base64, "base64").toString("hex")}`;
      case "float":
        // The shortest text can lie so near the middle of two floats that PostgreSQL would read the other one.
        return (text) => (text === "-0" ? text : String(Math.fround(Number(text))));
      case "date":
      case "timestamp":
        return (text) => {
          const spelled = toPgTime(text);
          if (spelled) return spelled;
          const cause = `the column ${column.name} has a date outside PostgreSQL's years, 4713 BC to 5874897`;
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
      return text;
    case "boolean":
      return String(text === "t");
    case "binary":
      return Buffer.from(text.slice(2), "hex").toString("base64");
    case "float":
      return text === "-0" ? text : floatText(Math.fround(Number(text)));
    case "double":
      return text === "-0" ? text : String(Number(text));
    case "date":
    case "timestamp":
      return fromPgTime(text);
    default:
      return (decimalOf(type) && plainDecimal(text)) || text;
  }
}
