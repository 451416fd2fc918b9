import type { Cell } from "../core/column.js";
import { formatSourceTable, type SourceTable } from "../core/table-name.js";
import type { Value } from "../core/value.js";
import type { ColumnChoice } from "../map/column-choice.js";
import { converterFor, Misfit } from "../types/to-cell.js";
import type { SourceDatabase } from "./source-database.js";
import type { SourceColumn, SourceRow, SourceRows, TableDescription } from "./source-rows.js";
import { isNumeric, spellerFor } from "./spelling.js";
import { quoted } from "./sql-file.js";

/** A row with its place in the reading order, as the database's own text. */
export interface MarkedRow extends SourceRow {
  mark: Cell[];
}

/** Reads a table in the order of its primary key. Only the database compares keys, so its collation does not matter. */
export class DatabaseTable implements SourceRows {
  readonly table: SourceTable;
  readonly columns: SourceColumn[];
  readonly primaryKey: string[];
  /** Without a usable primary key, rows are read in one statement by their address, which an update can change. */
  readonly isChunked: boolean;
  private readonly order: { selected: string[]; sorted: string[] };

  constructor(
    private readonly database: SourceDatabase,
    { table, columns, primaryKey }: TableDescription,
    choice: ColumnChoice,
  ) {
    this.table = table;
    this.primaryKey = primaryKey;
    this.columns = columns.filter(({ name }) => choice.nameOf(name) !== undefined);
    // A mark is kept in the stage, which an excluded column must not reach.
    const keys = primaryKey.flatMap((key) => this.columns.filter(({ name }) => name === key));
    this.isChunked = keys.length > 0 && keys.length === primaryKey.length;
    this.order = this.isChunked
      ? { selected: keys.map((key) => this.markOf(key)), sorted: keys.map(qualified) }
      : database.driver.rowAddress;
  }

  async *read(): AsyncIterable<SourceRow[]> {
    yield* this.readAfter(undefined, async () => {});
  }

  /** `beforeChunk` is awaited before each statement, and so before the moment as of which that statement reads. */
  async *readAfter(start: Cell[] | undefined, beforeChunk: () => Promise<void>): AsyncIterable<MarkedRow[]> {
    const { driver, settings } = this.database;
    const limit = this.isChunked ? ` FETCH FIRST ${settings.chunkRows} ROWS ONLY` : "";
    const ordering = ` ORDER BY ${this.order.sorted.join(", ")}${limit}`;
    let mark = start;
    for (let isFull = true; isFull; ) {
      await beforeChunk();
      let count = 0;
      for await (const rows of this.select(mark ? [driver.after(this.order.sorted)] : [], mark ?? [], ordering)) {
        count += rows.length;
        mark = rows.at(-1)?.mark;
        yield rows;
      }
      isFull = this.isChunked && count === settings.chunkRows;
    }
  }

  /** The rows that have these values, which are spelled as in a change record. */
  async *rowsWith(key: [column: SourceColumn, value: Value][]): AsyncIterable<SourceRow[]> {
    const parameters: Cell[] = [];
    const conditions = key.map(([column, value]) => {
      if (value === null) return `${qualified(column)} IS NULL`;
      return `${qualified(column)} = ${this.database.driver.parameter(parameters.push(this.textOf(column, value)))}`;
    });
    yield* this.select(conditions, parameters, "");
  }

  private async *select(conditions: string[], parameters: Cell[], ordering: string): AsyncIterable<MarkedRow[]> {
    const { driver } = this.database;
    const name = `${quoted(this.table.schema)}.${quoted(this.table.name)}`;
    const where = [...conditions, driver.ownRows?.(name) ?? "1 = 1"].join(" AND ");
    const selected = [...this.columns.map(driver.selected), ...this.order.selected];
    // With a row limit, Oracle refuses two result columns of one name.
    const sql = `SELECT ${selected.map((value, index) => `${value} AS c${index}`).join(", ")} FROM ${name} t WHERE ${where}${ordering}`;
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

  /** Text that the database reads back as the same value. */
  private markOf(column: SourceColumn): string {
    return column.type === "string" ? quoted(column.name) : this.database.driver.selected(column);
  }

  /** NULL, which equals nothing, for a value that the column cannot hold. */
  private textOf({ type = "string" }: SourceColumn, value: Value): Cell {
    const cell = converterFor({ type: type === "number" || isNumeric(type) ? "string" : type }, "UTC")(value);
    if (cell instanceof Misfit) return null;
    if (type === "binary") return this.database.driver.hexPrefix + Buffer.from(cell, "base64").toString("hex");
    return type === "timestamp" ? cell.replace("T", " ").replace(/(\.0+)?Z$/, "") : cell;
  }
}

function qualified({ name }: SourceColumn): string {
  return `t.${quoted(name)}`;
}
