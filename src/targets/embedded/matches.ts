import { allEnded } from "../../model/all-ended.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { readDeletedRows, writeDeletedRows } from "../../storage/delta/deletion-vectors.js";
import type { LogState } from "../../storage/delta/log-state.js";
import type { RowSet } from "../../storage/delta/row-set.js";
import type { Counts } from "../../storage/delta/transaction.js";
import { render } from "../../storage/duckdb/sql-text.js";
import { filesToCompact, isWorthKeeping, searchParts } from "./file-sizes.js";
import { inParallel } from "./in-parallel.js";
import type { TableColumn, TableVersion } from "./table-version.js";

/** How many rows of a data file a merge changes. */
export interface TouchedFile {
  file: AddFile;
  updated: number;
  deleted: number;
}

interface MatchedRows {
  /** The numbers of a file's rows that have a changed key, even if they were deleted before. */
  rows: number[];
  deleted: RowSet;
}

interface MatchSql {
  /** A query for the keys and `deleted`. */
  changedKeys: string;
  sameKey: string;
}

export function countsOf(hits: TouchedFile[], inserted: number): Counts {
  return {
    inserted,
    updated: hits.reduce((sum, hit) => sum + hit.updated, 0),
    deleted: hits.reduce((sum, hit) => sum + hit.deleted, 0),
  };
}

/** Chooses which touched files only get a deletion vector. The others are written anew, with any that are due for compaction. */
export function markOrRewrite(
  state: LogState,
  hits: TouchedFile[],
  mayMark: boolean,
): { marked: TouchedFile[]; rewritten: AddFile[] } {
  const rewritten = new Set(filesToCompact(state));
  for (const { file, updated, deleted } of hits)
    if (!mayMark || !isWorthKeeping(file, updated + deleted)) rewritten.add(file);
  return { marked: hits.filter(({ file }) => !rewritten.has(file)), rewritten: [...rewritten] };
}

/** A scratch table of the rows that have a changed key. It knows a data file by its place among the `candidates`. */
export class Matches {
  private readonly places: Map<AddFile, number>;
  private deleted?: Promise<RowSet[]>;
  private matched?: Map<AddFile, MatchedRows>;

  constructor(
    private readonly table: TableVersion,
    private readonly name: string,
    readonly candidates: AddFile[],
  ) {
    this.places = new Map(candidates.map((file, place) => [file, place]));
  }

  /** Fills the scratch table, and reads the deletion vectors meanwhile. */
  async find(keys: TableColumn[], sql: MatchSql): Promise<TouchedFile[]> {
    await allEnded([this.fill(keys, sql), this.deletedRows()]);
    if (this.candidates.some((file) => file.deletionVector)) await this.dropDeleted();
    return this.count(render("count-matches", { matches: this.name }));
  }

  private async fill(keys: TableColumn[], sql: MatchSql): Promise<void> {
    const { table, name } = this;
    const { database } = table;
    const match = (statement: string, files: AddFile[]): Promise<unknown> =>
      table.scanning(async (scanner) => {
        const parts = {
          firstFile: this.places.get(files[0] as AddFile) ?? 0,
          old: await scanner.withDeleted(files, keys),
        };
        return database.run(`${statement} ${render("match-changes", { ...sql, ...parts })}`);
      });
    const parts = searchParts(this.candidates);
    await match(`CREATE TABLE ${name} AS`, parts.length > 1 ? [] : this.candidates);
    if (parts.length > 1) await inParallel(parts, (files) => match(`INSERT INTO ${name}`, files));
  }

  /** Runs a statement that counts the `updated` and `deleted` rows of each `file` among `files`. */
  async count(sql: string, files = this.candidates): Promise<TouchedFile[]> {
    const rows = await this.table.database.run<{ file: number; updated: bigint; deleted: bigint }>(sql);
    return rows.map(({ file, updated, deleted }) => ({
      file: files[file] as AddFile,
      updated: Number(updated),
      deleted: Number(deleted),
    }));
  }

  /** A small file that is only being compacted may not be a candidate. Its place is then -1, which no match has. */
  placesOf(files: AddFile[]): string[] {
    return files.map((file) => String(this.places.get(file) ?? -1));
  }

  /** Adds the matched rows of these files to their deletion vectors, and returns the files with the new vectors. */
  async markDeleted(files: AddFile[]): Promise<AddFile[]> {
    if (files.length === 0) return [];
    const matched = await this.matchedRows();
    const marked = files.map((file) => {
      const { rows, deleted } = matched.get(file) as MatchedRows;
      for (const row of rows) deleted.add(row);
      return [file, deleted] as const;
    });
    return writeDeletedRows(this.table.log.store, new Map(marked));
  }

  /** Drops the matches that a deletion vector has. Looking them up here spares DuckDB a test of every row. */
  private async dropDeleted(): Promise<void> {
    const dropped = [...(await this.matchedRows())].flatMap(([file, { rows, deleted }]) => {
      const first = (this.places.get(file) as number) * 2 ** 32;
      return rows.filter((row) => deleted.has(row)).map((row) => first + row);
    });
    if (dropped.length === 0) return;
    await this.table.database.run(render("drop-matches", { matches: this.name }), { rows: JSON.stringify(dropped) });
  }

  private async matchedRows(): Promise<Map<AddFile, MatchedRows>> {
    if (this.matched) return this.matched;
    const { database } = this.table;
    const found = await database.run<{ file: number; rows: string }>(render("matched-rows", { matches: this.name }));
    const sets = await this.deletedRows();
    this.matched = new Map(
      found.map(({ file, rows }) => [
        this.candidates[file] as AddFile,
        { rows: JSON.parse(rows), deleted: sets[file] as RowSet },
      ]),
    );
    return this.matched;
  }

  private deletedRows(): Promise<RowSet[]> {
    this.deleted ??= readDeletedRows(this.table.log.store, this.candidates);
    return this.deleted;
  }
}
