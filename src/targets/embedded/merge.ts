import { allEnded } from "../../model/all-ended.js";
import type { MergeRequest } from "../../model/engine.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { allowsDeletionVectors, hasChangeFeed } from "../../storage/delta/features.js";
import type { Edit } from "../../storage/delta/transaction.js";
import { render } from "../../storage/duckdb/sql-text.js";
import { candidateFiles } from "./candidate-files.js";
import { copyDataFile } from "./copy-data-file.js";
import { allWritten, imageValue, type RowQuery, writeDataFiles } from "./data-writer.js";
import {
  bytesOfRows,
  estimatedBytes,
  type FileGroup,
  filesToCompact,
  groupWithRoom,
  pack,
  packChanged,
  searchParts,
} from "./file-sizes.js";
import { inParallel } from "./in-parallel.js";
import { countsOf, Matches, markOrRewrite, type TouchedFile } from "./matches.js";
import { prepareReplacement } from "./replace-rows.js";
import type { Scanner } from "./scanner.js";
import { ABSENT, DELETED, hasWholeRows, type StagedRows, sameKey, scanStaged } from "./staged-rows.js";
import type { TableColumn, TableVersion } from "./table-version.js";
import { type TruncationSql, truncationSql } from "./truncation.js";

interface Inserts {
  count: number;
  bytes: number;
}

/**
 * Writes anew the data files that hold a changed row, with the inserted rows after them. Where the table allows it, a
 * file that keeps most of its rows stays, and its changed rows are only marked in its deletion vector.
 */
export async function prepareMerge(table: TableVersion, request: MergeRequest, staged: StagedRows): Promise<Edit> {
  const replacement = await prepareReplacement(table, request, staged);
  if (replacement) return replacement;
  const { database } = table;
  const candidates = request.others ? table.files : await candidateFiles(table, staged, request.keys);
  return database.withScratchTable((changes) =>
    database.withScratchTable((matches) =>
      new Merge(table, request, staged, candidates, { changes, matches }).prepare(),
    ),
  );
}

function filesOf(hits: TouchedFile[]): AddFile[] {
  return hits.map(({ file }) => file);
}

class Merge {
  private readonly keys: TableColumn[];
  private readonly matches: Matches;
  /** Where each of the table's columns stands in the staged files. */
  private readonly stagedIndex: Map<TableColumn, number>;
  private readonly partial: Set<TableColumn>;
  private readonly truncation: TruncationSql;
  /** What all of the merge's templates share. */
  private readonly parts: { changes: string; matches: string; sameKey: string };
  private matched?: Promise<TouchedFile[]>;

  constructor(
    private readonly table: TableVersion,
    private readonly request: MergeRequest,
    private readonly staged: StagedRows,
    candidates: AddFile[],
    scratch: { changes: string; matches: string },
  ) {
    this.keys = request.keys.map(({ name }) => table.column(name));
    this.matches = new Matches(table, scratch.matches, candidates);
    this.stagedIndex = new Map(staged.columns.map(({ name }, index) => [table.column(name), index]));
    this.partial = new Set(request.partialColumns.map((name) => table.column(name)));
    this.truncation = truncationSql(table, request.others);
    this.parts = { ...scratch, sameKey: sameKey(table, request.keys) };
  }

  async prepare(): Promise<Edit> {
    const { table, request } = this;
    const appended = await this.append();
    if (appended) return appended;
    const [matched] = await allEnded([this.matchChanges(), this.loadChanges()]);
    const hits = [...matched, ...(request.others ? await this.matchOthers() : [])];
    const inserts = await this.measureInserts();
    const counts = countsOf(hits, inserts.count);
    // A truncate changes nearly all rows, so it writes files anew.
    const { marked, rewritten } = markOrRewrite(
      table.state,
      hits,
      allowsDeletionVectors(table.state) && !request.others,
    );
    const removed = [...rewritten, ...filesOf(marked)];

    const queries = this.newRows(rewritten, marked, inserts);
    const kind = { columns: table.columns, keys: this.keys };
    // Where a commit only adds files, the feed shows their rows as inserts.
    const changes = hasChangeFeed(table.state) && removed.length > 0 ? this.changedRows(hits, inserts) : [];
    const [written, withVectors, changeFiles] = await allWritten(
      table,
      removed,
      writeDataFiles(table, kind, queries),
      this.matches.markDeleted(filesOf(marked)),
      writeDataFiles(table, { ...kind, isChangeData: true }, changes),
    );
    return { operation: "MERGE", added: [...written, ...withVectors], removed, changeFiles, counts };
  }

  /** Takes a staged data file into the table as it is, if none of its keys is there yet. */
  private async append(): Promise<Edit | undefined> {
    const { table, staged, request } = this;
    if (!staged.areDataFiles || request.others || filesToCompact(table.state).length > 0) return undefined;
    if (this.matches.candidates.length > 0 && (await this.matchChanges()).length > 0) return undefined;
    const file = await copyDataFile(table, this.keys, staged);
    const counts = { inserted: staged.rowCount, updated: 0, deleted: 0 };
    return file && { operation: "MERGE", added: [file], removed: [], counts };
  }

  /** Loads the changes into DuckDB, as each rewritten file reads them. Pure inserts are read once, from their files. */
  private async loadChanges(): Promise<void> {
    const staged = scanStaged(this.table, this.staged, [DELETED, ABSENT]);
    if (this.matches.candidates.length === 0) this.parts.changes = `(${staged})`;
    else await this.table.database.run(render("load-changes", { ...this.parts, staged }));
  }

  private matchChanges(): Promise<TouchedFile[]> {
    const changedKeys = scanStaged(this.table, this.staged, [DELETED], this.keys);
    this.matched ??= this.matches.find(this.keys, { ...this.parts, changedKeys });
    return this.matched;
  }

  private async matchOthers(): Promise<TouchedFile[]> {
    const { table, matches, truncation } = this;
    const columns = [...new Set([...this.keys, ...truncation.reads])];
    const parts = { ...this.parts, affected: truncation.affected, deletes: String(!truncation.sets) };
    const count = (files: AddFile[]): Promise<TouchedFile[]> =>
      table.scanning(async (scanner) =>
        matches.count(render("count-others", { ...parts, old: await scanner.rows(files, columns) }), files),
      );
    return (await inParallel(searchParts(matches.candidates), count)).flat();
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
  private newRows(rewritten: AddFile[], marked: TouchedFile[], inserts: Inserts): RowQuery[] {
    const { state } = this.table;
    const groups = pack(state, rewritten, this.keys[0]?.stored.name);
    const updatedIn = new Map<FileGroup, AddFile[]>();
    for (const hit of marked.filter(({ updated }) => updated > 0)) {
      const group = groupWithRoom(groups, bytesOfRows(state, hit.file, hit.updated));
      updatedIn.set(group, [...(updatedIn.get(group) ?? []), hit.file]);
    }
    const withInserts = inserts.count > 0 ? groupWithRoom(groups, inserts.bytes) : undefined;
    return groups.map((group) => ({
      bytes: group.bytes,
      sql: async (scanner) => {
        const updated = updatedIn.get(group);
        const queries = [
          ...(group.files.length > 0 ? [await this.mergedRows(scanner, group.files, "all")] : []),
          ...(updated ? [await this.mergedRows(scanner, updated, "updated")] : []),
          ...(group === withInserts ? [this.insertedRows()] : []),
        ];
        return queries.join("UNION ALL\n");
      },
    }));
  }

  /** The rows of the change data feed: those that are deleted, those that are updated before and after, and the inserts. */
  private changedRows(hits: TouchedFile[], inserts: Inserts): RowQuery[] {
    const { table, truncation } = this;
    const changed = new Map<AddFile, number>();
    for (const { file, updated, deleted } of hits) changed.set(file, (changed.get(file) ?? 0) + updated + deleted);
    const groups = packChanged(table.state, changed);
    const withInserts = inserts.count > 0 ? groupWithRoom(groups, inserts.bytes) : undefined;
    const parts = {
      ...this.parts,
      columns: table.columns.map((column) => imageValue(column, `old.${column.alias}`, this.mergedValue(column))),
      dropOthers: truncation.deletes,
      affected: truncation.affected,
    };
    const changedIn = async (scanner: Scanner, files: AddFile[]): Promise<string> =>
      render("changed-rows", { ...parts, files: this.matches.placesOf(files), old: await scanner.rows(files) });
    return groups.map((group) => ({
      bytes: group.bytes,
      sql: async (scanner) =>
        [
          ...(group.files.length > 0 ? [await changedIn(scanner, group.files)] : []),
          ...(group === withInserts ? [`SELECT *, 'insert' AS change_type FROM (${this.insertedRows()})`] : []),
        ].join("UNION ALL\n"),
    }));
  }

  private insertedRows(): string {
    const columns = this.table.columns.map((column) =>
      this.stagedIndex.has(column) ? column.alias : `NULL::${column.sqlType} AS ${column.alias}`,
    );
    return render("inserted-rows", { ...this.parts, columns });
  }

  /** The rows of some data files as the merge leaves them. */
  private async mergedRows(scanner: Scanner, files: AddFile[], which: "all" | "updated"): Promise<string> {
    const { table, request } = this;
    const parts = { ...this.parts, files: this.matches.placesOf(files) };
    if (hasWholeRows(table, request)) {
      const columns = table.columns.map(({ alias }) => alias);
      const updated = render("updated-rows", { ...parts, columns: columns.map((alias) => `change.${alias}`) });
      if (which === "updated") return updated;
      return `${render("unchanged-rows", { ...parts, columns, old: await scanner.rows(files) })}UNION ALL\n${updated}`;
    }
    return render("merged-rows", {
      ...parts,
      old: await scanner.rows(files),
      columns: table.columns.map((column) => `${this.mergedValue(column)} AS ${column.alias}`),
      dropOthers: which === "updated" ? "true" : this.truncation.deletes,
    });
  }

  private mergedValue(column: TableColumn): string {
    const cases: string[] = [];
    const { affected, sets } = this.truncation;
    if (sets?.column === column) cases.push(`WHEN change.deleted IS NULL AND (${affected}) THEN ${sets.value}`);
    const index = this.stagedIndex.get(column);
    if (index !== undefined) {
      const isPresent = this.partial.has(column) ? ` AND change.absent[${index + 1}] IS DISTINCT FROM '1'` : "";
      cases.push(`WHEN change.deleted IS NOT NULL${isPresent} THEN change.${column.alias}`);
    }
    return cases.length > 0 ? `CASE ${cases.join(" ")} ELSE old.${column.alias} END` : `old.${column.alias}`;
  }
}
