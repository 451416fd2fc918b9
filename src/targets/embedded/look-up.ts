import type { Cell } from "../../model/column.js";
import type { LookupRequest } from "../../model/engine.js";
import { MissingFile } from "../../storage/delta/paths.js";
import { cellsOf } from "../../storage/duckdb/cells.js";
import { render } from "../../storage/duckdb/sql-text.js";
import { candidateFiles } from "./candidate-files.js";
import { type StagedRows, sameKey, scanStaged } from "./staged-rows.js";
import type { TableVersion } from "./table-version.js";

/** Reads the rows that have the staged keys. Undefined if a file of that version has been vacuumed. */
export async function lookUpRows(
  table: TableVersion,
  { keys, columns }: LookupRequest,
  staged: StagedRows,
): Promise<Cell[][] | undefined> {
  const files = await candidateFiles(table, staged, keys);
  const wanted = columns.map(({ name }) => table.column(name));
  const read = [...new Set([...wanted, ...keys.map(({ name }) => table.column(name))])];
  try {
    return await table.scanning(async (scanner) => {
      const parts = { columns: wanted.map(({ alias }) => `old.${alias}`), old: await scanner.rows(files, read) };
      return cellsOf(
        table.database,
        render("look-up", { ...parts, keys: scanStaged(table, staged), sameKey: sameKey(table, keys) }),
      );
    });
  } catch (error) {
    if (error instanceof MissingFile) return undefined;
    throw error;
  }
}
