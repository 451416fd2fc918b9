import type { Cell, Column } from "../../../model/column.js";
import { attemptId } from "../../../model/digest.js";
import type { Commit, Fence, MergeRequest, RowFiles } from "../../../model/engine.js";
import type { TableLayout } from "../../../model/layout.js";
import type { Store } from "../../../model/store.js";
import type { TableName } from "../../../model/table-name.js";
import { OWN_SCHEMA } from "../../../settings/own-tables.js";
import type { Settings } from "../../../settings/settings.js";
import { encodeMergeRows, type MergeRow } from "../../../storage/files/row-files.js";
import { listed } from "../../../storage/stores/bulk.js";
import type { Session } from "../../../targets/spark/session.js";
import type { SparkEngine } from "../../../targets/spark/spark-engine.js";
import { identifier, tableIdentifier } from "../../../targets/spark/sql.js";
import { TINY_JOB } from "../../../targets/spark/tuning.js";
import type { Report } from "../report.js";
import { expectEqual } from "./assumption.js";

export const ID: Column = { name: "id", type: "bigint" };
export const NAME: Column = { name: "name", type: "string" };
export const KEYS = [{ name: ID.name, hasNull: false }];

export function put(...cells: (Cell | undefined)[]): MergeRow {
  return { deleted: false, cells };
}

export function remove(id: string): MergeRow {
  return { deleted: true, cells: [id, null] };
}

/** The doctor's own tables in one catalog, and its files in the stage. It remembers all that it must remove. */
export class Scratch {
  readonly tables: TableName[] = [];
  readonly paths: string[] = [];
  readonly main: ScratchTable;
  /** The table through which the first staged file was read, if it was read through one. */
  stageTable: TableName | undefined;
  private readonly id = attemptId();

  constructor(
    readonly engine: SparkEngine,
    readonly store: Store,
    readonly catalog: string,
    readonly settings: Settings,
    readonly report: Report,
  ) {
    this.main = new ScratchTable(this, "");
  }

  nameOf(suffix: string): TableName {
    return `${this.catalog}.${OWN_SCHEMA}.doctor_${this.id}${suffix}`;
  }

  /** A name that is dropped at the end. */
  reserve(suffix: string): TableName {
    if (!this.tables.includes(this.nameOf(suffix))) this.tables.push(this.nameOf(suffix));
    return this.nameOf(suffix);
  }

  /** Writes a file into a folder of its own. */
  async stage(bytes: Uint8Array, columns: Column[], rowCount: number): Promise<RowFiles> {
    const folder = `rows/${attemptId()}`;
    const path = `${folder}/probe.${this.engine.format}`;
    this.paths.push(path);
    await this.store.putIfAbsent(path, bytes);
    return { folder, paths: [path], columns, rowCount };
  }

  async stageRows(rows: MergeRow[], columns = [ID, NAME]): Promise<RowFiles> {
    return this.stage(await encodeMergeRows(this.engine.format, columns, rows), columns, rows.length);
  }

  async query(statement: string): Promise<Cell[][]> {
    return listed((await this.engine.query(statement)).rows);
  }
}

/** A table with the columns `id` and `name`, which knows the rows that it should have. */
export class ScratchTable {
  readonly name: TableName;
  readonly merges: { request: MergeRequest; commit: Commit }[] = [];
  private readonly names = new Map<string, Cell>();
  private fences = 0;

  constructor(
    private readonly scratch: Scratch,
    private readonly suffix: string,
  ) {
    this.name = scratch.nameOf(suffix);
  }

  get sql(): string {
    return tableIdentifier(this.name);
  }

  get expected(): Cell[][] {
    return [...this.names].sort(([a], [b]) => Number(a) - Number(b));
  }

  async create(layout?: TableLayout): Promise<this> {
    await this.scratch.engine.create(this.scratch.reserve(this.suffix), [ID, NAME], layout);
    this.names.clear();
    return this;
  }

  nextFence(): Fence {
    return { appId: "stagemerge-doctor", version: ++this.fences };
  }

  /** As a worker does, it describes the table first. `asIfLarge` keeps the engine from tuning for a tiny one. */
  async merge(
    rows: MergeRow[],
    { asIfLarge, ...more }: Partial<MergeRequest> & { asIfLarge?: true } = {},
  ): Promise<Commit> {
    const { engine } = this.scratch;
    const files = more.files ?? (await this.scratch.stageRows(rows));
    const request = { table: this.name, fence: this.nextFence(), files, keys: KEYS, partialColumns: ["name"], ...more };
    if (asIfLarge) engine.forget(this.name);
    else await engine.describe(this.name);
    const commit = await engine.merge(request);
    this.merges.push({ request, commit });
    if (more.others) this.names.clear();
    for (const { deleted, cells } of rows) {
      const [id, name] = cells as [string, Cell | undefined];
      if (deleted) this.names.delete(id);
      else if (name !== undefined) this.names.set(id, name);
    }
    return commit;
  }

  inSession<Result>(task: string, work: (session: Session) => Promise<Result>): Promise<Result> {
    return this.scratch.engine.sessions.use(task, work, TINY_JOB);
  }

  select(columns: string[], rest = "ORDER BY 1"): Promise<Cell[][]> {
    const statement = `SELECT ${columns.map(identifier).join(", ")} FROM ${this.sql} ${rest}`;
    return this.inSession(`read ${this.name}`, (session) => session.rows(statement));
  }

  async expectRows(when: string, nameColumn = NAME.name): Promise<void> {
    expectEqual(`The rows ${when}`, await this.select([ID.name, nameColumn]), this.expected);
  }
}
