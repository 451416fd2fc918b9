import type { MergeRequest, OtherRows } from "../../model/engine.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { readDeletedRows, writeDeletedRows } from "../../storage/delta/deletion-vectors.js";
import { allowsDeletionVectors } from "../../storage/delta/features.js";
import type { RowSet } from "../../storage/delta/row-set.js";
import { sortedBy } from "../../storage/delta/skipping.js";
import { type Counts, discard, type Edit } from "../../storage/delta/transaction.js";
import { literal, render } from "../../storage/duckdb/sql-text.js";
import { allEnded } from "./all-ended.js";
import { type RowQuery, writeDataFiles } from "./data-writer.js";
import {
  bytesOfRows,
  estimatedBytes,
  type FileGroup,
  filesToCompact,
  groupWithRoom,
  isWorthKeeping,
  pack,
} from "./file-sizes.js";
import { candidateFiles, type StagedRows, sameKey, scanStaged } from "./staged-rows.js";
import type { TableColumn, TableVersion } from "./table-version.js";

const DELETED = { name: "deleted", alias: "deleted", sqlType: "BOOLEAN" };
const ABSENT = { name: "absent", alias: "absent", sqlType: "VARCHAR" };

/** How many rows of a data file the merge changes. */
interface TouchedFile {
  /** The file's index among the candidates. */
  file: number;
  updated: bigint;
  deleted: bigint;
}

interface Inserts {
  count: number;
  bytes: number;
}

/**
 * Writes anew the data files that hold a changed row, with the inserted rows after them. Where the table allows it, a
 * file that keeps most of its rows stays, and its changed rows are only marked in its deletion vector.
 */
export function prepareMerge(table: TableVersion, request: MergeRequest, staged: StagedRows): Promise<Edit> {
  const { database } = table;
  return database.withScratchTable((changes) =>
    database.withScratchTable((matches) => new Merge(table, request, staged, { changes, matches }).prepare()),
  );
}

class Merge {
  private readonly keys: TableColumn[];
  /** The data files that the merge may change. */
  private readonly candidates: AddFile[];
  /** Where each of the table's columns stands in the staged files. */
  private readonly stagedIndex: Map<TableColumn, number>;
  private readonly partial: Set<TableColumn>;
  /** What all of the merge's templates share. */
  private readonly parts: { changes: string; matches: string; sameKey: string };

  constructor(
    private readonly table: TableVersion,
    private readonly request: MergeRequest,
    private readonly staged: StagedRows,
    scratch: { changes: string; matches: string },
  ) {
    this.keys = request.keys.map(({ name }) => table.column(name));
    this.candidates = request.others ? table.files : candidateFiles(table, staged, request.keys);
    this.stagedIndex = new Map(staged.columns.map(({ name }, index) => [table.column(name), index]));
    this.partial = new Set(request.partialColumns.map((name) => table.column(name)));
    this.parts = { ...scratch, sameKey: sameKey(table, request.keys) };
  }

  async prepare(): Promise<Edit> {
    const { table, request } = this;
    const [matched] = await allEnded([this.matchChanges(), this.loadChanges()]);
    const hits = [...matched, ...(request.others ? await this.matchOthers(request.others) : [])];
    const inserts = await this.measureInserts();
    const counts: Counts = {
      inserted: inserts.count,
      updated: hits.reduce((sum, hit) => sum + Number(hit.updated), 0),
      deleted: hits.reduce((sum, hit) => sum + Number(hit.deleted), 0),
    };
    const compacted = new Set(filesToCompact(table.state));
    const marked = hits.filter((hit) => !compacted.has(this.fileOf(hit)) && this.takesVector(hit));
    const touched = hits.filter((hit) => !marked.includes(hit)).map((hit) => this.fileOf(hit));
    const rewritten = [...new Set([...touched, ...compacted])];
    const removed = [...rewritten, ...marked.map((hit) => this.fileOf(hit))];

    const queries = await this.newRows(rewritten, marked, inserts);
    const writes = [writeDataFiles(table, table.columns, this.keys, queries), this.markRows(marked)];
    try {
      return { operation: "MERGE", added: (await allEnded(writes)).flat(), removed, counts };
    } catch (error) {
      const written = await Promise.all(writes.map((write) => write.catch(() => [])));
      await discard(table.log, { added: written.flat(), removed });
      throw error;
    }
  }

  private fileOf({ file }: TouchedFile): AddFile {
    return this.candidates[file] as AddFile;
  }

  /** A truncate changes nearly all rows, so it writes files anew. */
  private takesVector(hit: TouchedFile): boolean {
    if (this.request.others || !allowsDeletionVectors(this.table.state)) return false;
    return isWorthKeeping(this.fileOf(hit), Number(hit.updated + hit.deleted));
  }

  /** Adds the changed rows to the deletion vectors of their files. */
  private async markRows(marked: TouchedFile[]): Promise<AddFile[]> {
    if (marked.length === 0) return [];
    const { database, log } = this.table;
    const files = marked.map((hit) => this.fileOf(hit));
    const sets = await readDeletedRows(log.tableFolder, files);
    const deleted = new Map(files.map((file, index) => [file, sets[index] as RowSet]));
    const sql = render("matched-rows", { ...this.parts, files: this.placesOf(files) });
    for (const { file, rows } of await database.run<{ file: number; rows: string }>(sql)) {
      const set = deleted.get(this.candidates[file] as AddFile) as RowSet;
      for (const row of JSON.parse(rows) as number[]) set.add(row);
    }
    return writeDeletedRows(log.tableFolder, deleted);
  }

  /** Loads the changes into DuckDB, as each rewritten file reads them. Pure inserts are read once, from their files. */
  private async loadChanges(): Promise<void> {
    const staged = scanStaged(this.table, this.staged, [DELETED, ABSENT]);
    if (this.candidates.length === 0) this.parts.changes = `(${staged})`;
    else await this.table.database.run(render("load-changes", { ...this.parts, staged }));
  }

  private async matchChanges(): Promise<TouchedFile[]> {
    const { table } = this;
    const old = await table.scan(this.candidates, this.keys);
    const changedKeys = scanStaged(table, this.staged, [DELETED], this.keys);
    await table.database.run(render("match-changes", { ...this.parts, old, changedKeys }));
    return table.database.run<TouchedFile>(render("count-matches", this.parts));
  }

  private async matchOthers(others: OtherRows): Promise<TouchedFile[]> {
    const { table } = this;
    const affected = this.truncation()?.affected ?? "true";
    const sql = render("count-others", { ...this.parts, old: await table.scan(this.candidates), affected });
    const rows = await table.database.run<{ file: number; count: bigint }>(sql);
    return rows.map(({ file, count }) =>
      others.action === "delete" ? { file, updated: 0n, deleted: count } : { file, updated: count, deleted: 0n },
    );
  }

  private async measureInserts(): Promise<Inserts> {
    const lengths = [...this.stagedIndex.keys()].flatMap(({ alias, type }) =>
      type === "string" ? `sum(strlen(${alias}))` : type === "binary" ? `sum(octet_length(${alias}))` : [],
    );
    const columns = ["count(*) AS count", `list_sum([0, ${lengths.join(", ")}]) AS bytes`];
    const sql = render("inserted-rows", { ...this.parts, columns });
    const [row] = await this.table.database.run<{ count: bigint; bytes: bigint }>(sql);
    const count = Number(row?.count);
    return { count, bytes: estimatedBytes(count, this.table.columns.length, Number(row?.bytes)) };
  }

  /** The rows of the rewritten files, then the new values of the marked rows, then the inserts, packed into files. */
  private async newRows(rewritten: AddFile[], marked: TouchedFile[], inserts: Inserts): Promise<RowQuery[]> {
    const { state } = this.table;
    const groups = pack(state, this.keys[0] ? sortedBy(rewritten, this.keys[0].name) : rewritten);
    const updatedIn = new Map<FileGroup, AddFile[]>();
    for (const hit of marked.filter(({ updated }) => updated > 0n)) {
      const group = groupWithRoom(groups, bytesOfRows(state, this.fileOf(hit), Number(hit.updated)));
      updatedIn.set(group, [...(updatedIn.get(group) ?? []), this.fileOf(hit)]);
    }
    const withInserts = inserts.count > 0 ? groupWithRoom(groups, inserts.bytes) : undefined;
    return Promise.all(
      groups.map(async (group) => {
        const updated = updatedIn.get(group);
        const queries = [
          ...(group.files.length > 0 ? [await this.mergedRows(group.files, "all")] : []),
          ...(updated ? [await this.mergedRows(updated, "updated")] : []),
          ...(group === withInserts ? [this.insertedRows()] : []),
        ];
        return { sql: queries.join("UNION ALL\n"), bytes: group.bytes };
      }),
    );
  }

  private insertedRows(): string {
    const columns = this.table.columns.map((column) =>
      this.stagedIndex.has(column) ? column.alias : `NULL::${column.sqlType} AS ${column.alias}`,
    );
    return render("inserted-rows", { ...this.parts, columns });
  }

  /** The rows of some data files as the merge leaves them. */
  private async mergedRows(files: AddFile[], which: "all" | "updated"): Promise<string> {
    const { table, request } = this;
    const parts = { ...this.parts, files: this.placesOf(files) };
    if (!request.others && this.partial.size === 0 && this.stagedIndex.size === table.columns.length) {
      const columns = table.columns.map(({ alias }) => alias);
      const updated = render("updated-rows", { ...parts, columns: columns.map((alias) => `change.${alias}`) });
      if (which === "updated") return updated;
      return `${render("unchanged-rows", { ...parts, columns, old: await table.scan(files) })}UNION ALL\n${updated}`;
    }
    return render("merged-rows", {
      ...parts,
      old: await table.scan(files),
      columns: table.columns.map((column) => `${this.mergedValue(column)} AS ${column.alias}`),
      dropOthers: String(which === "updated" || request.others?.action === "delete"),
    });
  }

  /** A small file that is only being compacted may not be a candidate. Its place is then -1, which no match has. */
  private placesOf(files: AddFile[]): string[] {
    return files.map((file) => String(this.candidates.indexOf(file)));
  }

  private mergedValue(column: TableColumn): string {
    const cases: string[] = [];
    const truncation = this.truncation();
    if (truncation?.column === column) {
      cases.push(`WHEN change.deleted IS NULL AND (${truncation.affected}) THEN ${truncation.value}`);
    }
    const index = this.stagedIndex.get(column);
    if (index !== undefined) {
      const isPresent = this.partial.has(column) ? ` AND change.absent[${index + 1}] IS DISTINCT FROM '1'` : "";
      cases.push(`WHEN change.deleted IS NOT NULL${isPresent} THEN change.${column.alias}`);
    }
    return cases.length > 0 ? `CASE ${cases.join(" ")} ELSE old.${column.alias} END` : `old.${column.alias}`;
  }

  /** What a truncate sets, and in which rows, where it does not delete them. */
  private truncation(): { column: TableColumn; value: string; affected: string } | undefined {
    const { others } = this.request;
    if (!others || others.action === "delete") return undefined;
    const column = this.table.column(others.column);
    if (others.action === "flag") return { column, value: "true", affected: `old.${column.alias} IS NOT TRUE` };
    const typed = (time: string): string => `${literal(time)}::${column.sqlType}`;
    const conditions = ["IS NULL", ...(others.replaces ?? []).map((time) => `= ${typed(time)}`)];
    const affected = conditions.map((condition) => `old.${column.alias} ${condition}`).join(" OR ");
    return { column, value: typed(others.at), affected };
  }
}
