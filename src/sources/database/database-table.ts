import type { Dialect } from "../../model/change.js";
import type { Cell } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { quoted } from "../../model/sql-template.js";
import { formatSourceTable, type SourceTable } from "../../model/table-name.js";
import type { Value } from "../../model/values/value.js";
import type { ColumnChoice } from "../../settings/map/column-choice.js";
import type { MarkedSegment } from "../segments/segment.js";
import { valueSegments } from "../segments/value-segments.js";
import { copiedSegments } from "./copied-segments.js";
import type { KeyPart, Parameter } from "./driver.js";
import { KeyLookUp, qualified } from "./key-look-up.js";
import type { SourceDatabase } from "./source-database.js";
import type { RowShaping, SourceColumn, SourceRow, SourceRows, TableDescription } from "./source-rows.js";
import { spellerFor } from "./spelling.js";

/** A row with `mark`: its primary key, address or digest as the database's own text, after which a read can resume. */
interface OrderedRow extends SourceRow {
  mark: Cell[];
}

/** A row, or a segment of `count` rows. */
interface Marked {
  mark: Cell[];
  count?: number;
}

type Chunks<Item> = (start: Cell[] | undefined, beforeChunk: () => Promise<void>) => AsyncIterable<Item[]>;

/** Gives what changes a column's values after they are read. Undefined leaves them as they are. */
type RespellerFor = (column: SourceColumn) => ((value: Value) => Value) | undefined;

interface Selection {
  conditions: string[];
  parameters?: Parameter[];
  /** Without it, rows have no marks. */
  ordering?: string;
  /** The other columns are read as NULL. */
  needed?: SourceColumn[];
}

/** Reads a table in the order of its primary key. Only the database compares keys, so its collation does not matter. */
export class DatabaseTable implements SourceRows {
  readonly dialect: Dialect;
  readonly table: SourceTable;
  readonly columns: SourceColumn[];
  readonly primaryKey: string[];
  /** Without a usable primary key, rows are read in one statement by their address or digest, which an update can change. */
  readonly isChunked: boolean;
  /** The columns that are selected. They differ from `columns` where the rows are shaped. */
  private readonly selected: SourceColumn[];
  private readonly keyTypes: (string | undefined)[];
  private readonly order: { selected: string[]; sorted: string[] };
  /** The expression that orders the rows, where they have neither a usable key nor an address. */
  private readonly digest: string | undefined;

  constructor(
    private readonly database: SourceDatabase,
    private readonly description: TableDescription,
    private readonly choice: ColumnChoice,
    private readonly shaping?: RowShaping,
    private readonly respellerFor?: RespellerFor,
  ) {
    const { table, columns, primaryKey, isKeyUnsorted } = description;
    this.dialect = database.kind;
    this.table = table;
    this.primaryKey = primaryKey;
    this.selected = shaping?.read ?? columns.filter(({ name }) => choice.nameOf(name) !== undefined);
    this.columns = shaping?.columns ?? this.selected;
    // The last row's mark is stored in the stage, which an excluded or masked column must not reach.
    const plain = this.selected.filter(({ name }) => choice.isPlain(name));
    const keys = primaryKey.flatMap((key) => plain.filter(({ name }) => name === key));
    this.isChunked = keys.length > 0 && keys.length === primaryKey.length && !isKeyUnsorted;
    this.keyTypes = this.isChunked ? keys.map(({ sqlType }) => sqlType) : [];
    const { rowAddress } = database.driver;
    if (this.isChunked)
      this.order = { selected: keys.map((key) => this.keyExpression(key)), sorted: keys.map(qualified) };
    else if ("digestOf" in rowAddress) {
      this.digest = plain.length > 0 ? rowAddress.digestOf(plain) : "LOWER('')";
      const ties = plain.length < this.selected.length ? [rowAddress.digestOf(this.selected)] : [];
      this.order = { selected: [this.digest], sorted: [this.digest, ...ties] };
    } else this.order = rowAddress;
  }

  /** The same table, with other spellings of the values in its rows. Marks and keys to look up are not affected. */
  respelled(respellerFor: RespellerFor): DatabaseTable {
    return new DatabaseTable(this.database, this.description, this.choice, this.shaping, respellerFor);
  }

  /** Runs `work` with the table as it is in an exported snapshot, if one is given. */
  async asOf(snapshot: string | undefined, work: (table: DatabaseTable) => Promise<void>): Promise<void> {
    if (snapshot === undefined) return work(this);
    const database = this.database.asOf(snapshot);
    const table = new DatabaseTable(database, this.description, this.choice, this.shaping, this.respellerFor);
    await work(table).finally(() => database.closeIdle());
  }

  async *read(): AsyncIterable<SourceRow[]> {
    // Only a read that may have to resume is worth a sort of the whole table.
    yield* this.digest ? this.shaped(this.select({ conditions: [] })) : this.readAfter(undefined, async () => {});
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
    if (this.digest) {
      await beforeChunk();
      return yield* this.shaped(this.byDigest(this.digest, start));
    }
    const chunks: Chunks<OrderedRow> = (after, before) => this.sentChunks(after, before);
    yield* this.shaped(this.counted(chunks, start, beforeChunk, readSoFar));
  }

  /** Like `readAfter`, but in segments of about `segmentBytes`, and only the rows that are `wanted`. */
  async *segmentsAfter(
    start: Cell[] | undefined,
    beforeChunk: () => Promise<void>,
    readSoFar: number,
    segmentBytes: number,
    wanted?: (row: SourceRow) => boolean,
  ): AsyncIterable<MarkedSegment[]> {
    if (this.database.driver.literal && !this.shaping && !wanted) {
      const copies: Chunks<MarkedSegment> = (after, before) =>
        this.inChunks(after, before, (key, ordering) => this.copy(key, ordering, segmentBytes));
      return yield* this.counted(copies, start, beforeChunk, readSoFar);
    }
    for await (const rows of this.readAfter(start, beforeChunk, readSoFar)) {
      const segments = valueSegments(this.columns, wanted ? rows.filter(wanted) : rows, segmentBytes);
      yield Array.from(segments, ({ last, ...segment }) => ({ ...segment, mark: last.mark }));
    }
  }

  /** Reads chunks, with the count that proves that they have missed no row. */
  private async *counted<Item extends Marked>(
    chunks: Chunks<Item>,
    start: Cell[] | undefined,
    beforeChunk: () => Promise<void>,
    readSoFar: number,
  ): AsyncIterable<Item[]> {
    let read = readSoFar;
    let counted: number | undefined;
    const countingFirst = async (): Promise<void> => {
      if (read > 0 && this.isChunked) counted ??= await this.count();
      await beforeChunk();
    };
    for await (const page of chunks(start, countingFirst)) {
      read += rowsIn(page);
      yield page;
    }
    if (counted !== undefined && read < counted) await this.refuseShortRead(read, counted);
  }

  /** Throws if chunks miss rows. Concurrent writes also shorten a read, but not twice alike while the count stays. */
  private async refuseShortRead(read: number, counted: number): Promise<void> {
    if ((await this.count()) !== counted) return;
    let again = 0;
    for await (const rows of this.sentChunks(undefined, async () => {})) again += rows.length;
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

  /** Like `readAfter`, but without the count that proves that no row was missed. */
  chunks(start: Cell[] | undefined, beforeChunk: () => Promise<void>): AsyncIterable<OrderedRow[]> {
    return this.shaped(this.sentChunks(start, beforeChunk));
  }

  private async *shaped(pages: AsyncIterable<OrderedRow[]>): AsyncIterable<OrderedRow[]> {
    for await (const page of pages) yield this.shaping?.apply(page) ?? page;
  }

  private sentChunks(start: Cell[] | undefined, beforeChunk: () => Promise<void>): AsyncIterable<OrderedRow[]> {
    return this.inChunks(start, beforeChunk, (key, ordering) =>
      this.select({ conditions: this.after(key), parameters: key, ordering }),
    );
  }

  /** `read` runs the statement for one chunk, whose rows come after `key`. That is empty for the table's first. */
  private async *inChunks<Item extends Marked>(
    start: Cell[] | undefined,
    beforeChunk: () => Promise<void>,
    read: (key: KeyPart[], ordering: string) => AsyncIterable<Item[]>,
  ): AsyncIterable<Item[]> {
    const { driver, settings } = this.database;
    const limit = driver.limit?.(settings.chunkRows) ?? `FETCH FIRST ${settings.chunkRows} ROWS ONLY`;
    const ordering = ` ORDER BY ${this.order.sorted.join(", ")}${this.isChunked ? ` ${limit}` : ""}`;
    let after = start;
    for (let isFull = true; isFull; ) {
      await beforeChunk();
      let count = 0;
      const key = this.order.sorted.flatMap((column, part) =>
        after ? { column, number: part + 1, text: after[part] ?? null, sqlType: this.keyTypes[part] } : [],
      );
      for await (const page of read(key, ordering)) {
        count += rowsIn(page);
        after = page.at(-1)?.mark;
        yield page;
      }
      isFull = this.isChunked && count === settings.chunkRows;
    }
  }

  private after(key: KeyPart[]): string[] {
    return key.length > 0 ? [this.database.driver.after(key)] : [];
  }

  /** Equal rows share a digest, so a mark also counts how many of them have been read. */
  private async *byDigest(digest: string, start: Cell[] | undefined): AsyncIterable<OrderedRow[]> {
    const [first = null, taken = "0"] = start ?? [];
    const parameters = start ? [{ text: first }] : [];
    const conditions = parameters.map((parameter) => `${digest} >= ${this.database.driver.parameter(1, parameter)}`);
    let [last, copies]: [Cell, number] = [null, 0];
    const ordering = ` ORDER BY ${this.order.sorted.join(", ")}`;
    for await (const page of this.select({ conditions, parameters, ordering })) {
      const rows: OrderedRow[] = [];
      for (const row of page) {
        const own = row.mark[0] ?? null;
        [last, copies] = [own, own === last ? copies + 1 : 1];
        if (own !== first || copies > Number(taken)) rows.push({ ...row, mark: [own, String(copies)] });
      }
      if (rows.length > 0) yield rows;
    }
  }

  /**
   * The rows that have any of these keys, as the database compares them, with NULL matching NULL. A key's values are
   * cells, or are spelled as in a change record. With `keysOnly`, the values of other columns are NULL.
   */
  async *rowsWithKeys(
    columns: SourceColumn[],
    keys: Value[][],
    { keysOnly = false }: { keysOnly?: boolean } = {},
  ): AsyncIterable<SourceRow[]> {
    const needed = keysOnly && !this.shaping ? columns : undefined;
    const lookUp = new KeyLookUp(this.database.driver, (conditions, parameters) =>
      this.select({ conditions, parameters, needed }),
    );
    yield* this.shaping ? lookUp.shapedRows(columns, keys, this.shaping, this.choice) : lookUp.rows(columns, keys);
  }

  private async *select(selection: Selection): AsyncIterable<OrderedRow[]> {
    const [{ place }, spellers] = [this, this.spellers()];
    const sql = this.statement(selection);
    for await (const page of this.database.rows(formatSourceTable(this.table), sql, selection.parameters)) {
      yield page.map((row) => ({
        place,
        values: spellers.map((spell, index) => (row[index] === null ? null : spell(row[index] as string))),
        mark: row.slice(spellers.length),
      }));
    }
  }

  /** Reads a chunk without making a string of each value. */
  private copy(key: KeyPart[], ordering: string, segmentBytes: number): AsyncIterable<MarkedSegment[]> {
    const { place, columns, database } = this;
    const conditions = this.after(key.map((part) => ({ ...part, literal: database.driver.literal?.(part.text) })));
    const pieces = database.copy(formatSourceTable(this.table), this.statement({ conditions, ordering }));
    return copiedSegments(pieces, { place, columns, spellers: this.spellers() }, segmentBytes);
  }

  private get place(): string {
    return `the snapshot of ${formatSourceTable(this.table)}`;
  }

  private spellers(): ((text: string) => Value)[] {
    const { driver } = this.database;
    return this.selected.map((column) => {
      const spell = driver.spellerFor?.(column) ?? spellerFor(column, driver.hexPrefix);
      const respell = this.respellerFor?.(column);
      return respell ? (text) => respell(spell(text)) : spell;
    });
  }

  private statement({ conditions, ordering = "", needed = this.selected }: Selection): string {
    const { driver } = this.database;
    const values = this.selected.map((column) =>
      needed.some(({ name }) => name === column.name) ? driver.selected(column) : "NULL",
    );
    const selected = [...values, ...(ordering ? this.order.selected : [])];
    const hint = ordering && this.isChunked ? driver.byPrimaryKey : undefined;
    // With a row limit, Oracle refuses two result columns of one name.
    return `SELECT ${selected.map((value, index) => `${value} AS c${index}`).join(", ")} ${this.from(conditions, hint)}${ordering}`;
  }

  private from(conditions: string[], hint?: string): string {
    const name = `${quoted(this.table.schema)}.${quoted(this.table.name)}`;
    return `FROM ${name} t ${hint ? `${hint} ` : ""}WHERE ${[...conditions, this.database.driver.ownRows?.(name) ?? "1 = 1"].join(" AND ")}`;
  }

  /** Selects a key column as text that the database reads back as the same value. */
  private keyExpression(column: SourceColumn): string {
    const { markOf, selected } = this.database.driver;
    return markOf?.(column) ?? (column.type === "string" ? quoted(column.name) : selected(column));
  }
}

function rowsIn(page: Marked[]): number {
  return page.reduce((sum, { count = 1 }) => sum + count, 0);
}
