import { type Cell, type ColumnType, decimalOf } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { MODES } from "../../model/modes.js";
import { formatSourceTable } from "../../model/table-name.js";
import { ConversionError, converterFor, toPlainNumber } from "../../model/types/to-cell.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import type { SchemaColumn } from "../../pipeline/schema/schema.js";
import type { FormatSettings } from "../../settings/format-settings.js";
import type { Settings } from "../../settings/settings.js";
import { keyText } from "../../sources/database/key-text.js";
import type { SourceColumn, TableDescription } from "../../sources/database/source-rows.js";
import { isNumeric, timeOfDayDigits } from "../../sources/database/spelling.js";
import { plainTimeOfDay } from "../../sources/database/stream-spellings/times.js";
import { ColumnSpelling } from "./column-spelling.js";
import { knownSpellings } from "./known-spellings.js";
import { isPadded, isReversible, sourceValue, spelledOtherwise } from "./source-keys.js";
import type { Samples } from "./spelling-samples.js";
import type { TargetTable } from "./target-table.js";

type Reader = (value: Value) => Cell;

/** What decides how the stream spells each column. */
interface Evidence {
  format: FormatSettings;
  samples?: Samples;
}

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
  /** Set for a column that the stream may spell in several ways, or in another way than the database. */
  readonly spellings: (ColumnSpelling | undefined)[];
  private readonly indexes: number[];
  private readonly readers: Reader[];
  /** Set for a number or a time that the table holds as text, in whichever spelling it came. */
  private readonly respellers: (((cell: string) => string | undefined) | undefined)[];

  constructor(
    source: TableDescription,
    target: TargetTable,
    keys: string[],
    private readonly timeZone: string,
    names?: string[],
    evidence?: Evidence,
  ) {
    const spellingOf = (column: SourceColumn): ColumnSpelling | undefined => {
      const stored = target.stored(column.name);
      // A key of another type than text is looked up by its value.
      if (!evidence || (keys.includes(column.name) && stored && stored.type !== "string")) return undefined;
      const known = knownSpellings(column, stored, source.dialect, evidence.format);
      return known && new ColumnSpelling(known, readerFor(stored, timeZone), evidence.samples?.get(column.name));
    };
    const spellings = new Map(source.columns.map((column) => [column.name, spellingOf(column)]));
    const others = source.columns.filter(
      (column) => !keys.includes(column.name) && (spellings.get(column.name) || isComparable(column, target)),
    );
    this.names = names ?? [...keys, ...others.map(({ name }) => name)];
    this.keyCount = keys.length;
    this.indexes = this.names.map((name) => source.columns.findIndex((column) => column.name === name));
    this.sourceColumns = this.indexes.map((index) => source.columns[index] as SourceColumn);
    this.stored = this.names.map((name) => target.stored(name));
    this.spellings = this.names.map((name) => spellings.get(name));
    this.readers = this.stored.map((column) => readerFor(column, timeZone));
    this.respellers = this.sourceColumns.map((column, at) =>
      names || at < keys.length || this.stored[at]?.type !== "string" ? undefined : respellerFor(column, timeZone),
    );
  }

  /** Compares by the table's key, or by none if it is keyless. Throws if that is not known, or equal keys may not look equal. */
  static of(
    source: TableDescription,
    target: TargetTable,
    { timeZone, format }: Settings,
    samples?: Samples,
  ): ComparedColumns {
    const { hasCopies } = MODES[target.schema.mode];
    const keys = target.keysFor(source);
    const name = formatSourceTable(source.table);
    const absent = keys.find((key) => !source.columns.some((column) => column.name === key));
    if ((keys.length === 0 && !hasCopies) || absent !== undefined) {
      const cause = absent === undefined ? "has no key to compare rows by" : `lacks the key column ${absent}`;
      throw new StagemergeError("config", `${name} ${cause}`, {
        fix: "Name the key columns in its `map` entry, as in `keys: [ID]`, or set `keys: none`.",
      });
    }
    const unclear = source.columns.find((column) => keys.includes(column.name) && !isClearKey(column, target));
    if (!unclear) return new ComparedColumns(source, target, keys, timeZone, undefined, { format, samples });
    throw new StagemergeError("config", `${target.name} has its key column ${unclear.name} as the stream sent it`, {
      fix: `Declare ${unclear.name} under \`types\` and run \`stagemerge remerge ${target.name}\`, so that equal keys meet.`,
    });
  }

  ofSource(values: Value[]): Cell[] {
    return this.readers.map((read, at) => {
      const value = values[this.indexes[at] as number] ?? null;
      return this.respelled(at, read(this.spellings[at]?.spell(value) ?? value));
    });
  }

  ofTable(cells: Cell[]): Cell[] {
    return cells.map((cell, at) => this.respelled(at, cell));
  }

  /**
   * The indexes of the cells that differ, and the columns in which the table has text that tells nothing, as it is in no
   * known spelling. `values` is the row that `source` was made of, where that is still at hand.
   */
  compare(source: Cell[], table: Cell[], values?: Value[]): { differing: number[]; unreadable: string[] } {
    const verdicts = source.map((cell, at) => this.verdict(at, cell, table[at] ?? null, values));
    return {
      differing: verdicts.flatMap((verdict, at) => (verdict === "different" ? [at] : [])),
      unreadable: this.names.filter((_, at) => verdicts[at] === "unreadable"),
    };
  }

  /** The source's value for one of the cells that `ofSource` has given. */
  sourceValueOf(at: number, cell: Cell): Value {
    return cell === null ? null : (this.spellings[at]?.read(cell) ?? cell);
  }

  /** The key column whose values at the source cannot be told from the table's, if there is one. */
  irreversibleKey(): SourceColumn | undefined {
    return this.sourceColumns.slice(0, this.keyCount).find((column, at) => !isReversible(column, this.stored[at]));
  }

  /** A key's cells as the source database has them. Throws if one is text that the source would not understand. */
  sourceKey(key: Cell[]): Cell[] {
    return key.map((cell, at) => {
      if (cell === null) return null;
      const [column, stored, spelling] = [this.sourceColumns[at] as SourceColumn, this.stored[at], this.spellings[at]];
      const text = spelling ? spelling.read(cell) : sourceValue(column, stored, cell, this.timeZone);
      if (text !== undefined && (stored?.type !== "string" || keyText(column, text, "") !== undefined)) return text;
      throw spelledOtherwise(`the key column ${column.name}`);
    });
  }

  /** Each key of the source that a key of the table may stand for, while its spelling is not known. */
  possibleSourceKeys(key: Cell[]): Cell[][] {
    const readings = key.map((cell, at): Cell[] => {
      if (cell === null) return [null];
      const column = this.sourceColumns[at] as SourceColumn;
      return this.spellings[at]?.readings(cell) ?? [sourceValue(column, this.stored[at], cell, this.timeZone)];
    });
    return readings.reduce<Cell[][]>(
      (keys, texts) => keys.flatMap((start) => texts.map((text) => [...start, text])),
      [[]],
    );
  }

  /** A key without what only its spelling adds: padding, or the form of a number or a time that is held as text. */
  plainKey(key: Cell[]): Cell[] {
    return key.map((cell, at) => {
      const column = this.sourceColumns[at] as SourceColumn;
      if (cell === null || this.stored[at]?.type !== "string") return cell;
      if (isPadded(column)) return cell.replace(/ +$/, "");
      return this.spellings[at]?.meaning(cell) ?? respellerFor(column, this.timeZone)?.(cell) ?? cell;
    });
  }

  private verdict(at: number, source: Cell, table: Cell, values?: Value[]): "equal" | "different" | "unreadable" {
    if (source === table) return "equal";
    if (source === null || table === null || this.sourceColumns[at]?.isAsStreamed) return "different";
    const [spelling, respell] = [this.spellings[at], this.respellers[at]];
    if (!spelling) return respell && respell(table) === undefined ? "unreadable" : "different";
    const value = values?.[this.indexes[at] as number] ?? this.sourceValueOf(at, source);
    if (spelling.matches(value, table)) return "equal";
    return spelling.canJudge(value, table) || [source, table].every((cell) => spelling.fits(cell))
      ? "different"
      : "unreadable";
  }

  private respelled(at: number, cell: Cell): Cell {
    if (cell === null || at < this.keyCount) return cell;
    return this.spellings[at]?.meaning(cell) ?? this.respellers[at]?.(cell) ?? cell;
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
function isComparable({ name, type, sqlType, isOfChange }: SourceColumn, target: TargetTable): boolean {
  if (isOfChange) return false;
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

function respellerFor(column: SourceColumn, timeZone: string): ((cell: string) => string | undefined) | undefined {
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
