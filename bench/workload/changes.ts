import type { DuckDBConnection } from "@duckdb/node-api";
import { rowValues } from "./columns.js";
import { literal, withDuckDb } from "./duckdb.js";
import { changeCount, History, type Workload } from "./history.js";
import { recordSql } from "./records.js";

/** Writes each batch as JSON lines. */
export function writeChanges(workload: Workload, fileOf: (batch: number) => string): Promise<History> {
  return withDuckDb(async (db) => {
    const history = new History(workload);
    for (const [batch, size] of workload.batches.entries()) {
      await planBatch(db, history, size);
      await db.run(`COPY (SELECT ${recordSql(workload)} FROM planned) TO ${literal(fileOf(batch))}
        (FORMAT csv, HEADER false, QUOTE '', ESCAPE '')`);
    }
    return history;
  });
}

/** Writes the changes of all batches as CSV: the position, the operation, and the row as the change leaves it. */
export function writeChangedRows(workload: Workload, file: string): Promise<void> {
  return withDuckDb(async (db) => {
    await planBatch(db, new History(workload), changeCount(workload));
    const values = rowValues(workload, "id", "pos").map(({ sql }) => sql);
    await db.run(`COPY (SELECT pos, op, ${values} FROM planned) TO ${literal(file)} (FORMAT csv, HEADER false)`);
  });
}

async function planBatch(db: DuckDBConnection, history: History, size: number): Promise<void> {
  await db.run(
    "CREATE OR REPLACE TABLE planned (pos INT, tab INT, op VARCHAR, id INT, id_before INT, version_before INT)",
  );
  const appender = await db.createAppender("planned");
  for (let count = 0; count < size; count++) {
    const { position, table, operation, id, idBefore, versionBefore } = history.next();
    appender.appendInteger(position);
    appender.appendInteger(table);
    appender.appendVarchar(operation);
    appender.appendInteger(id);
    appender.appendInteger(idBefore);
    appender.appendInteger(versionBefore);
    appender.endRow();
  }
  appender.closeSync();
}
