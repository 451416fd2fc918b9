import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Cell, Column } from "../../../src/model/column.js";
import type { Commit, Engine, KeyColumn, MergeRequest } from "../../../src/model/engine.js";
import type { Store } from "../../../src/model/store.js";
import type { Action, DeletionVector } from "../../../src/storage/delta/actions.js";
import { encodeKeys, encodeMergeRows, type MergeRow } from "../../../src/storage/files/row-files.js";
import { FolderLake } from "../../../src/storage/lake/folder-lake.js";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { type EmbeddedOptions, openEmbeddedEngine } from "../../../src/targets/embedded/embedded-engine.js";
import { scratchFolder } from "../../support/scratch.js";

export const TABLE = "bronze.shop.item";

export const ITEM: Column[] = [
  { name: "id", type: "bigint" },
  { name: "name", type: "string" },
];

export const put = (...cells: (Cell | undefined)[]): MergeRow => ({ deleted: false, cells });
export const drop = (...cells: Cell[]): MergeRow => ({ deleted: true, cells });

export async function rowsOf(engine: Engine, sql: string): Promise<Cell[][]> {
  const rows: Cell[][] = [];
  for await (const row of (await engine.query(sql)).rows) rows.push(row);
  return rows;
}

/** An embedded engine and one table of it, whose key is its first column. */
export class Lake {
  readonly folder: string;
  readonly logFolder: string;
  private fences = 0;

  private constructor(
    readonly engine: Engine,
    readonly root: string,
    private readonly store: Store,
  ) {
    this.folder = join(root, ...TABLE.split("."));
    this.logFolder = join(this.folder, "_delta_log");
  }

  static async open(root = scratchFolder(), options: Partial<EmbeddedOptions> = {}): Promise<Lake> {
    const { store = new FolderStore(join(root, "stage")) } = options;
    const engine = await openEmbeddedEngine({ lake: new FolderLake(root), ...options, store });
    onTestFinished(() => engine.close());
    return new Lake(engine, root, store);
  }

  static async with(columns: Column[], rows: MergeRow[], options: Partial<EmbeddedOptions> = {}): Promise<Lake> {
    const lake = await Lake.open(scratchFolder(), options);
    await lake.engine.create(TABLE, columns);
    await lake.merge(columns, rows);
    return lake;
  }

  async merge(columns: Column[], rows: MergeRow[], more: Partial<MergeRequest> = {}): Promise<Commit> {
    return this.engine.merge({
      table: TABLE,
      fence: this.nextFence(),
      files: await this.stage(await encodeMergeRows("parquet", columns, rows), columns, rows.length),
      keys: [{ name: columns[0]?.name as string, hasNull: rows.some(({ cells }) => cells[0] === null) }],
      partialColumns: columns
        .filter((_, i) => rows.some(({ cells }) => cells[i] === undefined))
        .map(({ name }) => name),
      ...more,
    });
  }

  /** Merges one row, giving its key as the bounds, so that files are passed over wherever their statistics allow. */
  mergeOne(columns: Column[], row: MergeRow): Promise<Commit> {
    const key = row.cells[0] as string;
    const keys: KeyColumn[] = [{ name: columns[0]?.name as string, hasNull: false, range: { low: key, high: key } }];
    return this.merge(columns, [row], { keys });
  }

  async lookUp(columns: Column[], version: number, key: Cell): Promise<Cell[][] | undefined> {
    const keyColumns = columns.slice(0, 1);
    const files = await this.stage(await encodeKeys("parquet", keyColumns, [[key]]), keyColumns, 1);
    const keys = keyColumns.map(({ name }) => ({ name, hasNull: key === null }));
    return this.engine.lookUp({ table: TABLE, version, files, keys, columns });
  }

  nextFence(): { appId: string; version: number } {
    return { appId: "test", version: ++this.fences };
  }

  rows(): Promise<Cell[][]> {
    return rowsOf(this.engine, `SELECT * FROM ${TABLE} ORDER BY 1`);
  }

  dataFiles(): string[] {
    return readdirSync(this.folder).filter((name) => name.endsWith(".parquet"));
  }

  vectorFiles(): string[] {
    return readdirSync(this.folder).filter((name) => name.endsWith(".bin"));
  }

  /** The deletion vectors that a commit adds. */
  vectors(version: number): DeletionVector[] {
    return this.actions(version).flatMap(({ add }) => add?.deletionVector ?? []);
  }

  actions(version: number): Action[] {
    const lines = readFileSync(this.commitPath(version), "utf8").trim().split("\n");
    return lines.map((line) => JSON.parse(line));
  }

  /** Commits as another writer would. */
  writeCommit(version: number, actions: object[]): void {
    writeFileSync(this.commitPath(version), actions.map((action) => JSON.stringify(action)).join("\n"));
  }

  /** Merges nothing until there is a checkpoint, and removes the commits before it. */
  async checkpointAndTrim(columns: Column[]): Promise<void> {
    for (let merges = 0; merges < 20; merges++) {
      const { version } = await this.merge(columns, []);
      const isCheckpointed = readdirSync(this.logFolder).some((name) =>
        name.endsWith(`0${version}.checkpoint.parquet`),
      );
      if (isCheckpointed) return this.trimLog(version);
    }
    throw new Error("No checkpoint was written");
  }

  trimLog(firstKept: number): void {
    for (const name of readdirSync(this.logFolder)) {
      if (Number.parseInt(name, 10) < firstKept) rmSync(join(this.logFolder, name));
    }
  }

  async stage(bytes: Uint8Array, columns: Column[], rowCount: number): Promise<MergeRequest["files"]> {
    const folder = randomUUID();
    await this.store.putIfAbsent(`${folder}/0.parquet`, bytes);
    return { folder, paths: [`${folder}/0.parquet`], columns, rowCount };
  }

  private commitPath(version: number): string {
    return join(this.logFolder, `${String(version).padStart(20, "0")}.json`);
  }
}
