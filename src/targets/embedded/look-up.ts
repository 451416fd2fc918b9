import { existsSync } from "node:fs";
import type { Cell } from "../../model/column.js";
import type { LookupRequest } from "../../model/engine.js";
import { resultRows } from "../../storage/duckdb/cells.js";
import { render } from "../../storage/duckdb/sql-text.js";
import { candidateFiles, type StagedRows, sameKey, scanStaged } from "./staged-rows.js";
import type { TableVersion } from "./table-version.js";

/** Reads the rows that have the staged keys. Undefined if a file of that version has been vacuumed. */
export async function lookUpRows(
  table: TableVersion,
  { keys, columns }: LookupRequest,
  staged: StagedRows,
): Promise<Cell[][] | undefined> {
  const files = candidateFiles(table, staged, keys);
  if (!files.flatMap((file) => table.log.pathsOf(file)).every(existsSync)) return undefined;
  const sql = render("look-up", {
    columns: columns.map(({ name }) => `old.${table.column(name).alias}`),
    old: await table.scan(files),
    keys: scanStaged(table, staged),
    sameKey: sameKey(table, keys),
  });
  return table.database.withConnection(async (connection) => {
    const rows: Cell[][] = [];
    for await (const row of resultRows(await connection.run(sql))) rows.push(row);
    return rows;
  });
}
