// Sends rows to the server with COPY.
import type { CopyRow } from "../../../model/copy.js";
import type { Session } from "./session.js";
import { statement } from "./sql.js";
import type { PgColumn, PgTable } from "./table.js";
import type { RowWriter } from "./values.js";

const STAGED = "pg_temp.stagemerge_rows";
const BYTES_PER_COPY = 2 ** 21;

export interface Rows {
  pages: AsyncIterable<CopyRow[]>;
  writer: RowWriter;
}

/** Fills a table that this transaction has created. Its rows are written frozen, which spares VACUUM a rewrite. */
export async function loadNewTable(session: Session, { name, columns }: PgTable, rows: Rows): Promise<void> {
  const names = columns.map(({ sql }) => sql);
  await send(session, statement("copy", { table: name.sql, columns: names, freeze: "true" }), rows);
}

/** Fills the temporary table that a MERGE reads. */
export async function stageRows(session: Session, table: PgTable, rows: Rows, flags: string[] = []): Promise<void> {
  const { columns, keys } = table;
  await session.run(statement("create-staged", { columns: columns.map((one) => `${one.staged} ${one.sqlType}`) }));
  const names = [...columns.map(({ staged }) => staged), ...flags];
  await send(session, statement("copy", { table: STAGED, columns: names, freeze: "false" }), rows);
  // Without a count of the rows, the planner cannot tell when to use the key's index.
  await session.runLong(`ANALYZE ${STAGED} (${keys.map(({ staged }) => staged).join(", ")})`);
}

/** The values that merge.sql and refill.sql share. `match` compares one key column of `old` and `new`. */
export function mergeValues({ name, columns, keys }: PgTable, match: (key: PgColumn) => string) {
  return {
    table: name.sql,
    sameKey: keys.map(match).join(" AND "),
    columns: columns.map(({ sql }) => sql),
    values: columns.map(({ staged }) => `new.${staged}`),
  };
}

/**
 * The rows go in many short COPYs, each made while the server works on the one before. One long COPY could not be kept
 * alive while the rows are slow to come, nor be given a time limit.
 */
async function send(session: Session, copy: string, { pages, writer }: Rows): Promise<void> {
  let sent = Promise.resolve();
  let chunks: Buffer[] = [];
  let bytes = 0;
  const flush = async (): Promise<void> => {
    await sent;
    if (bytes > 0) sent = session.copy(copy, chunks);
    // Its error comes when it is awaited.
    sent.catch(() => {});
    [chunks, bytes] = [[], 0];
  };
  const sendAll = async (): Promise<void> => {
    for await (const page of pages) {
      const chunk = writer.write(page);
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes >= BYTES_PER_COPY) await flush();
    }
    await flush();
    await sent;
  };
  await session.watch(sendAll());
}
