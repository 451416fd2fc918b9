// Sends rows to the server with COPY.
import { setImmediate } from "node:timers/promises";
import pTimeout from "p-timeout";
import type { CopyRow } from "../../../model/copy.js";
import { COPY_HEADER } from "./binary-rows.js";
import type { Session } from "./session.js";
import { statement } from "./sql.js";
import type { PgTable } from "./table.js";
import type { RowWriter } from "./values.js";

const STAGED = "pg_temp.stagemerge_rows";
const COPY_MS = 500;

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
  const { columns } = table;
  await session.run(statement("create-staged", { columns: columns.map((one) => `${one.staged} ${one.sqlType}`) }));
  const names = [...columns.map(({ staged }) => staged), ...flags];
  await send(session, statement("copy", { table: STAGED, columns: names, freeze: "false" }), rows);
}

/**
 * Streams the rows, so that the server works on one page while the next is made. A COPY is ended after a moment and
 * another begun, since a long one could not be kept alive while the rows are slow to come, nor be given a time limit.
 */
async function send(session: Session, copy: string, rows: Rows): Promise<void> {
  const chunks = chunksOf(rows);
  let next = chunks.next();
  /** An error of the rows ends the COPY in good order. It is thrown below, as it is. */
  async function* forAMoment(): AsyncIterable<Buffer> {
    yield COPY_HEADER;
    const end = performance.now() + COPY_MS;
    for (let left = COPY_MS; left > 0; left = end - performance.now()) {
      const chunk = await pTimeout(next, { milliseconds: left }).catch(() => undefined);
      if (!chunk || chunk.done) return;
      next = chunks.next();
      next.catch(() => {});
      yield chunk.value;
    }
  }
  try {
    while (!(await session.watch(next)).done) await session.copy(copy, forAMoment());
  } finally {
    // It is not awaited, since the rows may be what hangs.
    chunks.return().catch(() => {});
  }
}

async function* chunksOf({ pages, writer }: Rows): AsyncGenerator<Buffer, void> {
  for await (const page of pages) {
    if (page.length > 0) yield writer.write(page);
    // Pages that come from memory would otherwise keep the socket, and all else, from having a turn.
    await setImmediate();
  }
}
