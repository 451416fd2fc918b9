import type { DuckDBConnection } from "@duckdb/node-api";
import { rowValues } from "./columns.js";
import { literal, withDuckDb } from "./duckdb.js";
import { History, type Workload } from "./history.js";

/** Writes each batch as GoldenGate JSON lines, with full images. */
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

async function planBatch(db: DuckDBConnection, history: History, size: number): Promise<void> {
  await db.run("CREATE OR REPLACE TABLE planned (pos INT, tab INT, op VARCHAR, id INT, version_before INT)");
  const appender = await db.createAppender("planned");
  for (let count = 0; count < size; count++) {
    const { position, table, operation, id, versionBefore } = history.next();
    appender.appendInteger(position);
    appender.appendInteger(table);
    appender.appendVarchar(operation);
    appender.appendInteger(id);
    appender.appendInteger(versionBefore);
    appender.endRow();
  }
  appender.closeSync();
}

/** Transactions have ten changes, a millisecond apart. */
function recordSql(workload: Workload): string {
  const committed = "make_timestamp(1772356500000000 + (pos - 1) // 10 * 1000::BIGINT)";
  return `concat(
    '{"table":"SHOP.ORDERS_', tab, '","op_type":"', op,
    '","op_ts":"', strftime(${committed}, '%Y-%m-%d %H:%M:%S.%f'),
    '","current_ts":"', strftime(${committed} + INTERVAL 2 SECOND, '%Y-%m-%dT%H:%M:%S.%f'),
    '","pos":"', lpad(pos::VARCHAR, 20, '0'), '","primary_keys":["ID"]',
    CASE WHEN op <> 'I' THEN ',"before":' || ${imageSql(workload, "version_before")} END,
    CASE WHEN op <> 'D' THEN ',"after":' || ${imageSql(workload, "pos")} END, '}')`;
}

function imageSql({ columns, seed }: Workload, version: string): string {
  const members = rowValues(columns, seed, version).map(({ name, type, sql }) => {
    if (type === "timestamp") return `'"${name}":"' || strftime(${sql}, '%Y-%m-%d %H:%M:%S.%f') || '"'`;
    return `'"${name}":' || ${type === "string" ? `coalesce('"' || ${sql} || '"', 'null')` : `${sql}::VARCHAR`}`;
  });
  return `'{' || concat_ws(',', ${members.join(", ")}) || '}'`;
}
