import type { CapturedColumn, CapturedTable, Mode } from "./capture.js";
import type { Row, Session, SourceType, SqlDatabase } from "./database.js";
import { SECRET } from "./leaks.js";
import type { Random } from "./random.js";
import type { Variant } from "./variant.js";

export interface Column {
  name: string;
  type: SourceType;
  required?: boolean;
  formerNames?: string[];
  /** A statement that gave it its type will be skipped, so stagemerge will not know its type either. */
  hasUnknownDefault?: boolean;
}

const SECRET_TYPE: SourceType = { sql: "varchar(20)", family: "text", values: [`'${SECRET} 1'`, `'${SECRET} 2'`] };

/** A table of the source database. It has the integer `id`; if it has a key, that is in it. */
export class SourceTable {
  readonly name: string;
  readonly keys: string[];
  /** All but the key's and `id`. */
  columns: Column[] = [];
  /** The column that the settings exclude, under each name that it has had. */
  readonly excluded: Column[] = [];
  /** The changes of a column's type that are counted. */
  readonly alterations: string[] = [];
  readonly dropped: Column[] = [];
  readonly doubtfulClauses: string[] = [];
  /** No row has a higher `id`. */
  highestId = 0;
  writes = 0;
  /** PostgreSQL checks the key only at the end of a statement, so a row can move onto a key that is still taken. */
  readonly hasDeferrableKey: boolean;
  /** Without a key, an update must bring its old image. An append table keeps none, and an unwrapped record has none. */
  readonly takesUpdates: boolean;
  private readonly fixed: Column[];
  private readonly everyColumn: CapturedColumn[] = [];
  private readonly retiredRows: Row[] = [];

  constructor(
    private readonly database: SqlDatabase,
    /** Those that its columns are drawn from. */
    readonly types: SourceType[],
    private readonly random: Random,
    schema: string,
    private readonly shortName: string,
    readonly mode: Mode,
    { form }: Pick<Variant, "form">,
    hasKey = mode !== "append",
  ) {
    this.name = `${schema}.${shortName}`;
    this.fixed = [{ name: "id", type: { sql: "integer", family: "number", values: [] } }];
    const keyTypes = types.filter(
      ({ sql, values, staysNullable }) =>
        database.keyTypes.includes(sql) && !staysNullable && !values.includes("'infinity'"),
    );
    if (hasKey && random.chance(0.4)) this.fixed.unshift({ ...this.newColumn(random.pick(keyTypes)), required: true });
    this.keys = hasKey ? this.fixed.map(({ name }) => name) : [];
    // An unwrapped update has no old image, which alone tells two rows of one key apart.
    const mayDefer = hasKey && database.dialect === "postgresql" && form !== "unwrapped";
    this.hasDeferrableKey = mayDefer && random.chance(0.25);
    this.takesUpdates = hasKey || (mode !== "append" && form !== "unwrapped");
    this.columns = random.several(2, 7, () => this.newColumn(random.pick(types)));
  }

  get allColumns(): Column[] {
    return [...this.fixed, ...this.updatableColumns];
  }

  get updatableColumns(): Column[] {
    return [...this.columns, ...this.excluded.slice(-1)];
  }

  nameExcludedColumn(name: string): void {
    this.excluded.push({ name, type: SECRET_TYPE });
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
    const columns = [...this.fixed, ...this.columns].map(captured);
    const excluded = this.excluded.map((column) => column.name);
    return {
      name,
      mode,
      keys,
      columns,
      everyColumn,
      rows: await this.rows(),
      retiredRows,
      doubtfulClauses,
      writes,
      excluded,
    };
  }
}

function captured({ name, formerNames, type: { sql, family, exceedsDelta, declared } }: Column): CapturedColumn {
  return { name, formerNames, sql, family, exceedsDelta, declared };
}
