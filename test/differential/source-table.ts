import type { CapturedColumn, CapturedTable, Mode } from "./capture.js";
import type { Database, Row, Session, SourceType } from "./database.js";
import type { Random } from "./random.js";

export interface Column {
  name: string;
  type: SourceType;
  required?: boolean;
  /** A statement that gave it its type will be skipped, so stagemerge will not know its type either. */
  hasUnknownDefault?: boolean;
}

/** A table of the source database. It has the integer `id`; unless its mode is `append`, that is in its key. */
export class SourceTable {
  readonly name: string;
  readonly keys: string[];
  /** All but the key's and `id`. */
  columns: Column[] = [];
  readonly dropped: Column[] = [];
  readonly doubtfulClauses: string[] = [];
  /** No row has a higher `id`. */
  highestId = 0;
  writes = 0;
  /** PostgreSQL checks the key only at the end of a statement, so a row can move onto a key that is still taken. */
  readonly hasDeferrableKey: boolean;
  private readonly fixed: Column[];
  private readonly everyColumn: CapturedColumn[] = [];
  private readonly retiredRows: Row[] = [];

  constructor(
    private readonly database: Database,
    /** Those that its columns are drawn from. */
    readonly types: SourceType[],
    private readonly random: Random,
    schema: string,
    private readonly shortName: string,
    readonly mode: Mode,
  ) {
    this.name = `${schema}.${shortName}`;
    this.fixed = [{ name: "id", type: { sql: "integer", family: "number", values: [] } }];
    if (mode !== "append" && random.chance(0.4))
      this.fixed.unshift({ ...this.newColumn(random.pick(database.keyTypes)), required: true });
    this.keys = mode === "append" ? [] : this.fixed.map(({ name }) => name);
    this.hasDeferrableKey = mode !== "append" && database.dialect === "postgresql" && random.chance(0.25);
    this.columns = random.several(2, 7, () => this.newColumn(random.pick(types)));
  }

  get allColumns(): Column[] {
    return [...this.fixed, ...this.columns];
  }

  newColumn(type: SourceType, name = `c${this.everyColumn.length}`): Column {
    this.everyColumn.push(captured({ name, type }));
    return { name, type };
  }

  async create({ run }: Session): Promise<void> {
    const parts = this.allColumns.map(({ name, type }) => {
      // Debezium can be set to send a column's default for NULL.
      const hasDefault = type.defaults && this.random.chance(0.3);
      return `${name} ${type.sql}${hasDefault ? ` DEFAULT ${type.defaults?.[0]}` : ""}`;
    });
    if (this.keys.length > 0) parts.push(`PRIMARY KEY (${this.keys})${this.hasDeferrableKey ? " DEFERRABLE" : ""}`);
    await run(`CREATE TABLE ${this.name} (${parts.join(", ")})`);
    if (this.database.dialect !== "postgresql") return;
    if (this.keys.length === 0 || this.hasDeferrableKey || this.random.chance(0.25))
      await run(`ALTER TABLE ${this.name} REPLICA IDENTITY FULL`);
  }

  /** An SQL expression. */
  drawValue({ type, required }: Column): string {
    const value = !required && this.random.chance(0.15) ? "NULL" : this.random.pick(type.values);
    return this.database.dialect === "postgresql" ? `(${value})::${type.sql}` : value;
  }

  drawRow(id: number): string[] {
    return this.allColumns.map((column) => (column.name === "id" ? String(id) : this.drawValue(column)));
  }

  /** An id that a row may have. */
  drawId(): number {
    return this.random.integer(1, Math.max(1, this.highestId));
  }

  /** Notes that the rows are about to go, or to come again, without a delete of each. */
  async retireRows(): Promise<void> {
    if (this.mode === "append") this.retiredRows.push(...(await this.rows()));
  }

  rows(): Promise<Row[]> {
    const cells = this.allColumns.map(({ name, type }) => `${this.database.read(name, type)} AS ${name}`);
    return this.database.sessions[0].rows(`SELECT ${cells} FROM ${this.name}`);
  }

  async capture(): Promise<CapturedTable> {
    const { shortName: name, mode, keys, everyColumn, retiredRows, doubtfulClauses, writes } = this;
    const columns = this.allColumns.map(captured);
    return { name, mode, keys, columns, everyColumn, rows: await this.rows(), retiredRows, doubtfulClauses, writes };
  }
}

function captured({ name, type: { sql, family, exceedsDelta } }: Column): CapturedColumn {
  return { name, sql, family, exceedsDelta };
}
