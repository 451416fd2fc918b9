// A merge of whole rows needs none of the old values. So with deletion vectors, its new rows can be written and uploaded
// while the old ones are still being looked for. That pays once they fill a file of their own.
import type { MergeRequest } from "../../model/engine.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { allowsDeletionVectors, hasChangeFeed } from "../../storage/delta/features.js";
import { liveRowCount } from "../../storage/delta/skipping.js";
import { type Counts, discard, type Edit } from "../../storage/delta/transaction.js";
import { pathLiteral, render } from "../../storage/duckdb/sql-text.js";
import { candidateFiles } from "./candidate-files.js";
import { allWritten, type RowQuery, writeDataFiles } from "./data-writer.js";
import { estimatedBytes, pack, SMALL_FILE_BYTES } from "./file-sizes.js";
import { countsOf, Matches, markOrRewrite } from "./matches.js";
import { DELETED, hasWholeRows, type StagedRows, sameKey, scanStaged } from "./staged-rows.js";
import type { TableVersion } from "./table-version.js";

/** Undefined if the merge is not of this kind. */
export async function prepareReplacement(
  table: TableVersion,
  request: MergeRequest,
  staged: StagedRows,
): Promise<Edit | undefined> {
  const { state, columns, database } = table;
  if (!hasWholeRows(table, request) || staged.areDataFiles) return undefined;
  if (!allowsDeletionVectors(state) || hasChangeFeed(state)) return undefined;
  if (estimatedBytes(staged.rowCount, columns.length, 0) < SMALL_FILE_BYTES) return undefined;

  const bytes = await stagedBytes(table, staged);
  const kind = { columns, keys: request.keys.map(({ name }) => table.column(name)) };
  const newRows = `FROM (${scanStaged(table, staged, [DELETED])}) WHERE NOT deleted`;
  const writing = writeDataFiles(table, kind, [{ bytes, sql: async () => newRows }]);
  const removing = database.withScratchTable((matches) => removeOldRows(table, request, staged, matches));
  const [written] = await allWritten(
    table,
    table.files,
    writing,
    removing.then(({ added }) => added),
  );
  const { added, removed, counts } = await removing;
  const edit: Edit = { operation: "MERGE", added: [...written, ...added], removed, counts };
  const rowCount = written.reduce((sum, file) => sum + (liveRowCount(file) ?? 0), 0);
  if (rowCount === counts.inserted + counts.updated) return edit;
  // The table has some key twice, and each of those rows must get the new values.
  return void (await discard(table.log, edit));
}

async function stagedBytes({ database }: TableVersion, { paths, rowCount, columns }: StagedRows): Promise<number> {
  const sql = render("file-bytes", { path: `[${paths.map(pathLiteral).join(", ")}]` });
  const [measured] = await database.run<{ bytes: bigint }>(sql);
  return estimatedBytes(rowCount, columns.length, Number(measured?.bytes));
}

/** Takes the rows of all changed keys out of the table's files. */
async function removeOldRows(
  table: TableVersion,
  request: MergeRequest,
  staged: StagedRows,
  scratch: string,
): Promise<{ added: AddFile[]; removed: AddFile[]; counts: Counts }> {
  const keys = request.keys.map(({ name }) => table.column(name));
  const matches = new Matches(table, scratch, await candidateFiles(table, staged, request.keys));
  const changedKeys = scanStaged(table, staged, [DELETED], keys);
  const parts = { matches: scratch, sameKey: sameKey(table, request.keys) };
  const hits = await matches.find(keys, { ...parts, changedKeys });
  const { marked, rewritten } = markOrRewrite(table.state, hits, true);
  const withVectors = marked.map(({ file }) => file);
  const removed = [...rewritten, ...withVectors];

  const columns = table.columns.map(({ alias }) => alias);
  const keptRows = pack(table.state, rewritten, keys[0]?.stored.name).map(
    ({ files, bytes }): RowQuery => ({
      bytes,
      sql: async (scanner) =>
        render("unchanged-rows", { ...parts, columns, files: matches.placesOf(files), old: await scanner.rows(files) }),
    }),
  );
  const inserts = render("inserted-rows", { ...parts, changes: `(${changedKeys})`, columns: "count(*) AS count" });
  const [inserted] = await table.database.run<{ count: bigint }>(inserts);
  const added = await allWritten(
    table,
    removed,
    writeDataFiles(table, { columns: table.columns, keys }, keptRows),
    matches.markDeleted(withVectors),
  );
  return { added: added.flat(), removed, counts: countsOf(hits, Number(inserted?.count)) };
}
