import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Cell, Column } from "../../src/model/column.js";
import type { Commit, Engine, Fence, MergeRequest, RowFiles } from "../../src/model/engine.js";
import type { Store } from "../../src/model/store.js";
import type { TableName } from "../../src/model/table-name.js";
import { withSharedDatabase } from "../../src/storage/duckdb/shared-database.js";
import { literal, render } from "../../src/storage/duckdb/sql-text.js";
import { encodeKeys, encodeMergeRows, type MergeRow } from "../../src/storage/files/row-files.js";
import { FolderStore } from "../../src/storage/stores/folder-store.js";
import { scratchFolder } from "./scratch.js";

export const ID: Column = { name: "id", type: "bigint" };
export const NAME: Column = { name: "name", type: "string" };
export const NOTE: Column = { name: "note", type: "string" };

/** `folder` is an empty one for the engine's own use. */
export type EngineFactory = (context: { store: Store; folder: string }) => Engine | Promise<Engine>;

type MergeOptions = Partial<Pick<MergeRequest, "fence" | "keys" | "others">> & {
  columns?: Column[];
  rowsPerFile?: number;
};

/** Makes tables on an engine that is closed when the test ends. One without columns is named but not created. */
export function tableMaker(open: EngineFactory): (columns?: Column[]) => Promise<TestTable> {
  return async (columns) => {
    const folder = scratchFolder();
    const store = new FolderStore(join(folder, "my stage [é] {1} 50%20 #'$"));
    const engine = await open({ store, folder });
    onTestFinished(() => engine.close());
    const table = new TestTable(engine, store, `spark_catalog.contract.t_${randomUUID().slice(0, 8)}`, columns ?? []);
    if (columns) await engine.create(table.name, columns);
    return table;
  };
}

export function put(...cells: (Cell | undefined)[]): MergeRow {
  return { deleted: false, cells };
}

export function remove(...cells: Cell[]): MergeRow {
  return { deleted: true, cells };
}

export async function queryRows(engine: Engine, sql: string): Promise<Cell[][]> {
  const rows: Cell[][] = [];
  for await (const row of (await engine.query(sql)).rows) rows.push(row);
  return rows;
}

/** Stages files and makes requests as the worker would. The key is the first column, unless a call says otherwise. */
export class TestTable {
  private fenceVersion = 0;

  constructor(
    readonly engine: Engine,
    readonly store: Store,
    readonly name: TableName,
    readonly columns: Column[],
  ) {}

  nextFence(): Fence {
    return { appId: "test", version: ++this.fenceVersion };
  }

  async request(rows: MergeRow[], options: MergeOptions = {}): Promise<MergeRequest> {
    const { columns = this.columns, rowsPerFile = rows.length, fence = this.nextFence(), others } = options;
    const parts: Uint8Array[] = [];
    for (let start = 0; start < rows.length; start += rowsPerFile) {
      parts.push(await encodeMergeRows(this.engine.format, columns, rows.slice(start, start + rowsPerFile)));
    }
    const isPartial = (_: Column, index: number) => rows.some((row) => !row.deleted && row.cells[index] === undefined);
    return {
      table: this.name,
      fence,
      files: await this.stage(parts, columns, rows.length),
      keys: options.keys ?? columns.slice(0, 1).map(({ name }) => ({ name, hasNull: false })),
      partialColumns: columns.filter(isPartial).map(({ name }) => name),
      others,
    };
  }

  async merge(rows: MergeRow[], options?: MergeOptions): Promise<Commit> {
    return this.engine.merge(await this.request(rows, options));
  }

  /** Merges the rows of a DuckDB query, whose columns are the table's, as an initial load hands them over. */
  async mergeDataFile(rows: string, keys: MergeRequest["keys"]): Promise<Commit> {
    const path = join(scratchFolder(), "rows.parquet");
    const sql = render("write-data-file", { columns: "*", rows, path: literal(path) });
    const [written] = await withSharedDatabase((database) => database.run<{ count: bigint }>(sql));
    const files = {
      ...(await this.stage([readFileSync(path)], this.columns, Number(written?.count))),
      areDataFiles: true,
    };
    return this.engine.merge({ table: this.name, fence: this.nextFence(), files, keys, partialColumns: [] });
  }

  async lookUp(version: number, keys: Cell[][], columns: Column[]): Promise<Cell[][] | undefined> {
    const keyColumns = this.columns.slice(0, 1);
    const files = await this.stage([await encodeKeys(this.engine.format, keyColumns, keys)], keyColumns, keys.length);
    const hasNull = keys.flat().includes(null);
    return this.engine.lookUp({
      table: this.name,
      version,
      files,
      keys: keyColumns.map(({ name }) => ({ name, hasNull })),
      columns,
    });
  }

  /** In the order of the first column, NULL last. */
  rows(): Promise<Cell[][]> {
    return queryRows(this.engine, `SELECT * FROM ${this.name} ORDER BY 1 NULLS LAST`);
  }

  private async stage(parts: Uint8Array[], columns: Column[], rowCount: number): Promise<RowFiles> {
    const folder = `rows/${randomUUID()}`;
    const paths = parts.map((_, index) => `${folder}/${index}.${this.engine.format}`);
    await Promise.all(parts.map((bytes, index) => this.store.putIfAbsent(paths[index] as string, bytes)));
    return { folder, paths, columns, rowCount };
  }
}
