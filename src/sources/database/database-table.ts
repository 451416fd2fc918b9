import type { Cell } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { quoted } from "../../model/sql-template.js";
import { formatSourceTable, type SourceTable } from "../../model/table-name.js";
import { ConversionError, converterFor } from "../../model/types/to-cell.js";
import type { Value } from "../../model/values/value.js";
import type { ColumnChoice } from "../../settings/map/column-choice.js";
import type { Parameter } from "./driver.js";
import type { SourceDatabase } from "./source-database.js";
import type { SourceColumn, SourceRow, SourceRows, TableDescription } from "./source-rows.js";
import { isNumeric, spellerFor } from "./spelling.js";

/** A row with `mark`: its primary key or address as the database's own text, after which a read can resume. */
interface OrderedRow extends SourceRow {
  mark: Cell[];
}

/** Reads a table in the order of its primary key. Only the database compares keys, so its collation does not matter. */
export class DatabaseTable implements SourceRows {
  readonly table: SourceTable;
  readonly columns: SourceColumn[];
  readonly primaryKey: string[];
  /** Without a usable primary key, rows are read in one statement by their address, which an update can change. */
  readonly isChunked: boolean;
  private readonly keyTypes: (string | undefined)[];
  private readonly order: { selected: string[]; sorted: string[] };

  constructor(
    private readonly database: SourceDatabase,
    { table, columns, primaryKey }: TableDescription,
    choice: ColumnChoice,
  ) {
    this.table = table;
    this.primaryKey = primaryKey;
    this.columns = columns.filter(({ name }) => choice.nameOf(name) !== undefined);
    // The last key that was read is stored in the stage, which an excluded column must not reach.
    const keys = primaryKey.flatMap((key) => this.columns.filter(({ name }) => name === key));
    this.isChunked = keys.length > 0 && keys.length === primaryKey.length;
    this.keyTypes = this.isChunked ? keys.map(({ sqlType }) => sqlType) : [];
    this.order = this.isChunked
      ? { selected: keys.map((key) => this.keyExpression(key)), sorted: keys.map(qualified) }
      : database.driver.rowAddress;
  }

  async *read(): AsyncIterable<SourceRow[]> {
    yield* this.readAfter(undefined, async () => {});
  }

  /**
   * Reads the rows after the key `start`, up to which there were `readSoFar` rows. `beforeChunk` is awaited before each
   * statement, and so before the moment as of which that statement reads.
   */
  async *readAfter(
    start: Cell[] | undefined,
    beforeChunk: () => Promise<void>,
    readSoFar = 0,
  ): AsyncIterable<OrderedRow[]> {
    let read = readSoFar;
    let counted: number | undefined;
    const countingFirst = async (): Promise<void> => {
      if (read > 0 && this.isChunked) counted ??= await this.count();
      await beforeChunk();
    };
    for await (const rows of this.chunks(start, countingFirst)) {
      read += rows.length;
      yield rows;
    }
    if (counted !== undefined && read < counted) await this.refuseShortRead(read, counted);
  }

  /** Throws if chunks miss rows. Concurrent writes also shorten a read, but not twice alike while the count stays. */
  private async refuseShortRead(read: number, counted: number): Promise<void> {
    if ((await this.count()) !== counted) return;
    let again = 0;
    for await (const rows of this.chunks(undefined, async () => {})) again += rows.length;
    if (again !== read || (await this.count()) !== counted) return;
    throw new StagemergeError(
      "config",
      `${formatSourceTable(this.table)} has ${counted} rows, and reading it in chunks by (${this.primaryKey.join(", ")}) gave ${read}`,
      {
        fix: `Set \`source.database.chunkRows\` above ${counted}, so that one statement reads it. If it was being loaded, add --replace.`,
      },
    );
  }

  private async count(): Promise<number> {
    let count = 0;
    const sql = `SELECT COUNT(*) ${this.from([])}`;
    for await (const [row] of this.database.rows(formatSourceTable(this.table), sql)) count = Number(row?.[0]);
    return count;
  }

  private async *chunks(start: Cell[] | undefined, beforeChunk: () => Promise<void>): AsyncIterable<OrderedRow[]> {
    const { driver, settings } = this.database;
    const limit = this.isChunked ? ` FETCH FIRST ${settings.chunkRows} ROWS ONLY` : "";
    const ordering = ` ORDER BY ${this.order.sorted.join(", ")}${limit}`;
    let after = start;
    for (let isFull = true; isFull; ) {
      await beforeChunk();
      let count = 0;
      const parameters = (after ?? []).map((text, part) => ({ text, sqlType: this.keyTypes[part] }));
      for await (const rows of this.select(after ? [driver.after(this.order.sorted)] : [], parameters, ordering)) {
        count += rows.length;
        after = rows.at(-1)?.mark;
        yield rows;
      }
      isFull = this.isChunked && count === settings.chunkRows;
    }
  }

  /** The rows that have these values, which are spelled as in a change record. */
  async *rowsWith(key: [column: SourceColumn, value: Value][]): AsyncIterable<SourceRow[]> {
    const parameters: Parameter[] = [];
    const conditions = key.map(([column, value]) => {
      if (value === null) return `${qualified(column)} IS NULL`;
      const number = parameters.push({ text: this.textOf(column, value), sqlType: column.sqlType });
      return `${qualified(column)} = ${this.database.driver.parameter(number)}`;
    });
    yield* this.select(conditions, parameters, "");
  }

  private async *select(conditions: string[], parameters: Parameter[], ordering: string): AsyncIterable<OrderedRow[]> {
    const { driver } = this.database;
    const selected = [...this.columns.map(driver.selected), ...this.order.selected];
    // With a row limit, Oracle refuses two result columns of one name.
    const sql = `SELECT ${selected.map((value, index) => `${value} AS c${index}`).join(", ")} ${this.from(conditions)}${ordering}`;
    const spellers = this.columns.map((column) => spellerFor(column, driver.hexPrefix));
    const place = `the snapshot of ${formatSourceTable(this.table)}`;
    for await (const page of this.database.rows(formatSourceTable(this.table), sql, parameters)) {
      yield page.map((row) => ({
        place,
        values: spellers.map((spell, index) => (row[index] === null ? null : spell(row[index] as string))),
        mark: row.slice(spellers.length),
      }));
    }
  }

  private from(conditions: string[]): string {
    const name = `${quoted(this.table.schema)}.${quoted(this.table.name)}`;
    return `FROM ${name} t WHERE ${[...conditions, this.database.driver.ownRows?.(name) ?? "1 = 1"].join(" AND ")}`;
  }

  /** Selects a key column as text that the database reads back as the same value. */
  private keyExpression(column: SourceColumn): string {
    return column.type === "string" ? quoted(column.name) : this.database.driver.selected(column);
  }

  /** A value as the database's text. One that the column cannot hold becomes NULL, which equals nothing. */
  private textOf({ type = "string" }: SourceColumn, value: Value): Cell {
    const cell = converterFor({ type: type === "number" || isNumeric(type) ? "string" : type }, "UTC")(value);
    if (cell instanceof ConversionError) return null;
    if (type === "binary") return this.database.driver.hexPrefix + Buffer.from(cell, "base64").toString("hex");
    return type === "timestamp" ? cell.replace("T", " ").replace(/(\.0+)?Z$/, "") : cell;
  }
}

function qualified({ name }: SourceColumn): string {
  return `t.${quoted(name)}`;
}
