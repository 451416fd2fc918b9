import { type Cell, type ColumnType, decimalOf } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { formatSourceTable } from "../../model/table-name.js";
import { ConversionError, converterFor, toPlainNumber } from "../../model/types/to-cell.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import type { SchemaColumn } from "../../pipeline/schema/schema.js";
import type { SourceColumn, TableDescription } from "../../sources/database/source-rows.js";
import { isNumeric, timeOfDayDigits } from "../../sources/database/spelling.js";
import { isPadded, isReversible, sourceValue } from "./source-keys.js";
import type { TargetTable } from "./target-table.js";

type Reader = (value: Value) => Cell;

/**
 * Turns the rows of both sides into cells that are equal where the values are. A row starts with its key.
 * By default it has the columns that can be compared; with `names` it has those, as the table would store them.
 */
export class ComparedColumns {
  readonly names: string[];
  readonly keyCount: number;
  readonly sourceColumns: SourceColumn[];
  /** Undefined for a column that the table lacks. */
  readonly stored: (SchemaColumn | undefined)[];
  private readonly indexes: number[];
  private readonly readers: Reader[];
  /** Set for a number or a time that the table holds as text, in whichever spelling it came. */
  private readonly respellers: (((value: Value) => string | undefined) | undefined)[];

  constructor(
    source: TableDescription,
    target: TargetTable,
    keys: string[],
    private readonly timeZone: string,
    names?: string[],
  ) {
    const others = source.columns.filter((column) => !keys.includes(column.name) && isComparable(column, target));
    this.names = names ?? [...keys, ...others.map(({ name }) => name)];
    this.keyCount = keys.length;
    this.indexes = this.names.map((name) => source.columns.findIndex((column) => column.name === name));
    this.sourceColumns = this.indexes.map((index) => source.columns[index] as SourceColumn);
    this.stored = this.names.map((name) => target.stored(name));
    this.readers = this.stored.map((column) => readerFor(column, timeZone));
    this.respellers = this.sourceColumns.map((column, at) =>
      names || at < keys.length || this.stored[at]?.type !== "string" ? undefined : respellerFor(column, timeZone),
    );
  }

  /** Compares by the table's key. Throws if there is none, or equal keys may not look equal. */
  static of(source: TableDescription, target: TargetTable, timeZone: string): ComparedColumns {
    const keys = target.keysFor(source);
    const name = formatSourceTable(source.table);
    const absent = keys.find((key) => !source.columns.some((column) => column.name === key));
    if (keys.length === 0 || absent !== undefined) {
      const cause = absent === undefined ? "has no key to compare rows by" : `lacks the key column ${absent}`;
      throw new StagemergeError("config", `${name} ${cause}`, {
        fix: "Name the key columns in its `map` entry, as in `keys: [ID]`.",
      });
    }
    const unclear = source.columns.find((column) => keys.includes(column.name) && !isClearKey(column, target));
    if (!unclear) return new ComparedColumns(source, target, keys, timeZone);
    throw new StagemergeError("config", `${target.name} has its key column ${unclear.name} as the stream sent it`, {
      fix: `Declare ${unclear.name} under \`types\` and run \`stagemerge remerge ${target.name}\`, so that equal keys meet.`,
    });
  }

  ofSource(values: Value[]): Cell[] {
    return this.readers.map((read, at) => this.respelled(at, read(values[this.indexes[at] as number] ?? null)));
  }

  ofTable(cells: Cell[]): Cell[] {
    return cells.map((cell, at) => this.respelled(at, cell));
  }

  /** The indexes of the cells that differ, without those that are `unreadable`. */
  differing(source: Cell[], table: Cell[]): number[] {
    return this.unequal(source, table).filter((at) => this.isReadable(at, source, table));
  }

  /** The columns in which the table has text that is no value of the source's type, such as Base64. It tells nothing. */
  unreadable(source: Cell[], table: Cell[]): string[] {
    return this.unequal(source, table).flatMap((at) =>
      this.isReadable(at, source, table) ? [] : (this.names[at] ?? []),
    );
  }

  /** Whether the table has a database's binary column as text, which may be in Base64 or in hex. */
  isBinaryText(at: number): boolean {
    const { type, sqlType } = this.sourceColumns[at] as SourceColumn;
    return type === "binary" && sqlType !== undefined && this.stored[at]?.type === "string";
  }

  /** The key column whose values at the source cannot be told from the table's, if there is one. */
  irreversibleKey(): SourceColumn | undefined {
    return this.sourceColumns.slice(0, this.keyCount).find((column, at) => !isReversible(column, this.stored[at]));
  }

  /** A key's cells as the source database has them. */
  sourceKey(key: Cell[]): Cell[] {
    return key.map((cell, at) =>
      sourceValue(this.sourceColumns[at] as SourceColumn, this.stored[at], cell, this.timeZone),
    );
  }

  /** A key without what only its spelling adds: padding, or the form of a number or a time that is held as text. */
  plainKey(key: Cell[]): Cell[] {
    return key.map((cell, at) => {
      const column = this.sourceColumns[at] as SourceColumn;
      if (cell === null || this.stored[at]?.type !== "string") return cell;
      return isPadded(column) ? cell.replace(/ +$/, "") : (respellerFor(column, this.timeZone)?.(cell) ?? cell);
    });
  }

  describeKey(key: Cell[]): string {
    return key.map((cell, at) => `${this.names[at]}=${cell ?? "NULL"}`).join(", ");
  }

  private unequal(source: Cell[], table: Cell[]): number[] {
    return source.flatMap((cell, at) => {
      const isSameBytes = cell !== null && this.isBinaryText(at) && spellingsOf(cell).includes(table[at] as string);
      return cell === table[at] || isSameBytes ? [] : [at];
    });
  }

  private isReadable(at: number, source: Cell[], table: Cell[]): boolean {
    const [cell, respell] = [table[at] ?? null, this.respellers[at]];
    return cell === null || source[at] === null || !respell || respell(cell) !== undefined;
  }

  private respelled(at: number, cell: Cell): Cell {
    return cell === null ? null : (this.respellers[at]?.(cell) ?? cell);
  }
}

/** Converts source values for a column. A value that does not fit stays as it is, and so differs from the table's. */
export function readerFor(column: Pick<SchemaColumn, "type" | "reading"> | undefined, timeZone: string): Reader {
  const { type = "string", reading } = column ?? {};
  // A connector that sends decimals as doubles has rounded them too.
  const convert = converterFor({ type, reading: type === "double" || type === "float" ? "round" : reading }, timeZone);
  return (value) => {
    const cell = value === null ? null : convert(value);
    if (!(cell instanceof ConversionError)) return cell;
    return typeof value === "string" ? value : stringifyExact(value);
  };
}

/** Whether the stream and the database spell a column's values in ways that can be compared. */
function isComparable({ name, type, sqlType }: SourceColumn, target: TargetTable): boolean {
  if (sqlType === undefined) return true;
  // Without a schema or DDL, Debezium's times stay counts.
  return type !== undefined && (!target.stored(name)?.digits || isNumeric(type));
}

function isClearKey(column: SourceColumn, target: TargetTable): boolean {
  const stored = target.stored(column.name);
  if (stored?.origin !== "inferred" || column.sqlType === undefined) return true;
  const { type = "" } = column;
  const hasSpellings = type === "date" || type === "timestamp" || (decimalOf(type)?.scale ?? 0) > 0;
  return stored.type === "string" ? !hasSpellings : isComparable(column, target);
}

function spellingsOf(base64: string): string[] {
  return [base64.replaceAll("+", "-").replaceAll("/", "_"), Buffer.from(base64, "base64").toString("hex")];
}

/** The connector's time mode decides how many zeros end the fraction. */
function plainTimeOfDay(value: Value): string | undefined {
  const [, clock, fraction = ""] = /^(-?\d+:\d\d:\d\d)(?:\.(\d+))?Z?$/.exec(String(value)) ?? [];
  return clock && `${clock}.${fraction.padEnd(9, "0")}`.replace(/000$/, "");
}

function respellerFor(column: SourceColumn, timeZone: string): ((value: Value) => string | undefined) | undefined {
  const { type } = column;
  if (timeOfDayDigits(column)) return plainTimeOfDay;
  if (isNumeric(type) && type !== "float" && type !== "double") return toPlainNumber;
  if (type !== "date" && type !== "timestamp" && type !== "boolean" && !isNumeric(type)) return undefined;
  const convert = converterFor({ type: type as ColumnType, reading: isNumeric(type) ? "round" : "truncate" }, timeZone);
  return (value) => {
    const cell = convert(value);
    return cell instanceof ConversionError ? undefined : cell;
  };
}
