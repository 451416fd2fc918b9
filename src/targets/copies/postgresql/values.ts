// Turns rows into what COPY takes, and PostgreSQL's text back into cells.
import { type Cell, type ColumnType, decimalOf } from "../../../model/column.js";
import type { CopyRow } from "../../../model/copy.js";
import { yearText } from "../../../model/values/calendar.js";
import { floatText, plainDecimal } from "../../../model/values/decimal.js";
import { BinaryRows, type FieldWriter } from "./binary-rows.js";
import { LEAVE_OUT, refusal } from "./errors.js";
import type { PgColumn, PgTable } from "./table.js";

const STORED_TIME = /^(\d+)(-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)\.?(\d*)\+00)?( BC)?$/;
const CORRECT_IT = `Correct the row at its source, or ${LEAVE_OUT}.`;

/** Writes a table's rows for COPY. */
export class RowWriter {
  /** The key columns that have been NULL in a row that is to be stored. */
  readonly nullKeys = new Set<PgColumn>();
  private readonly output = new BinaryRows();
  private readonly writeFlag = this.output.writerFor("boolean");
  private readonly writeText = this.output.writerFor("string");
  private readonly writers: FieldWriter[];
  private readonly isKey: boolean[];

  /** Given `partial`, each row ends with `deleted` and `absent`, which has a digit for each of these columns. */
  constructor(
    private readonly table: PgTable,
    private readonly partial?: number[],
  ) {
    this.isKey = table.columns.map((column) => table.keys.includes(column));
    this.writers = table.columns.map(({ type }) => this.output.writerFor(type));
  }

  write(rows: CopyRow[]): Buffer {
    const { output, writers, isKey, partial } = this;
    const { columns } = this.table;
    for (const { deleted, cells } of rows) {
      output.beginRow(columns.length + (partial ? 2 : 0));
      for (let index = 0; index < columns.length; index++) {
        const cell = deleted && !isKey[index] ? null : cells[index];
        if (cell === null || cell === undefined) {
          output.addNull();
          if (isKey[index] && !deleted) this.nullKeys.add(columns[index] as PgColumn);
        } else if (!writers[index]?.(cell))
          this.writeText(this.replacementFor(String(cell), columns[index] as PgColumn));
      }
      if (partial) {
        let absent = "";
        for (const index of partial) absent += cells[index] === undefined ? "1" : "0";
        this.writeFlag(deleted ? "true" : "false");
        this.writeText(absent);
      }
    }
    return output.take();
  }

  /** Of the values that PostgreSQL cannot hold, only a text with a NUL may be replaced. */
  private replacementFor(cell: string, column: PgColumn): string {
    const { name, type, sqlType } = column;
    if (type !== "string")
      throw refusal(`the column ${name} has a value outside the range of PostgreSQL's ${sqlType}`, CORRECT_IT);
    // Two keys could become one.
    const isKey = this.table.keys.includes(column);
    const { replaceNul } = this.table;
    if (replaceNul !== undefined && !isKey) return replacingNul(cell, replaceNul);
    throw refusal(
      `the ${isKey ? "key " : ""}column ${name} has a text with a NUL character, which PostgreSQL cannot store`,
      isKey ? CORRECT_IT : 'Set the copy\'s `replaceNul` to the text that is to stand for it, such as "" or " ".',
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
      return timeCell(text);
    default:
      return (decimalOf(type) && plainDecimal(text)) || text;
  }
}

function timeCell(text: string): string {
  const [, year, monthAndDay, clock, fraction = "", era] = STORED_TIME.exec(text) ?? [];
  if (!year) return text;
  const date = yearText(era ? 1 - Number(year) : Number(year)) + monthAndDay;
  return clock ? `${date}T${clock}.${fraction.padEnd(6, "0")}Z` : date;
}
