import pg from "pg";
import copyStreams from "pg-copy-streams";
import type { Cell } from "../../model/column.js";
import { codeOf } from "../../model/errors.js";
import { quoted, sqlFile } from "../../model/sql-template.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import { PLAIN_ARRAY } from "./dictionary.js";
import { type Driver, RefusedParameter, ROWS_PER_FETCH, type Session, SOCKET_ERRORS } from "./driver.js";

/** The SQLSTATEs of lost connections, lacking resources, shutdown, recovery conflicts, and lock or idle timeouts. */
const OUTAGE_STATES = /^(08|53|57P0[1-3]|40|55P03|25P03)/;
const DATA_EXCEPTION = /^22/;

/** The driver reports a connection that has ended with an error that has no code. */
class ConnectionLost extends Error {}

export const postgresql: Driver = {
  connect,
  isOutage: (error) =>
    error instanceof ConnectionLost ||
    (error instanceof pg.DatabaseError ? OUTAGE_STATES : SOCKET_ERRORS).test(codeOf(error) ?? ""),
  selected: ({ name, sqlType = "" }) => (PLAIN_ARRAY.test(sqlType) ? `to_json(${quoted(name)})` : quoted(name)),
  parameter: (number) => `$${number}`,
  literal: (text) => (text === null ? "NULL" : pg.escapeLiteral(text)),
  after: (key) =>
    `(${key.map(({ column }) => column).join(", ")}) > (${key.map(({ number, literal }) => literal ?? `$${number}`).join(", ")})`,
  ownRows: (table) =>
    `(t.tableoid = ${pg.escapeLiteral(table)}::regclass OR pg_partition_root(t.tableoid) IS NOT NULL)`,
  rowAddress: { selected: ["t.tableoid", "t.ctid"], sorted: ["t.tableoid", "t.ctid"] },
  hexPrefix: "\\x",
};

async function connect(url: URL, { password }: DatabaseSettings): Promise<Session> {
  const address = new URL(url);
  if (password !== undefined) address.searchParams.set("password", password);
  const client = new pg.Client({
    connectionString: address.href,
    application_name: "stagemerge",
    connectionTimeoutMillis: 20_000,
    keepAlive: true,
    types: { getTypeParser: () => String },
  });
  let lost = false;
  client.on("error", () => {
    lost = true;
  });
  const fail = (cause: Error): never => {
    throw lost ? new ConnectionLost(cause.message, { cause }) : cause;
  };
  const run = (text: string, values?: Cell[]): Promise<Cell[][]> =>
    client.query({ text, values, rowMode: "array" }).then(({ rows }) => rows, fail);
  /** Set during a COPY, and for good if that is not read to its end. */
  let isAbandoned = false;
  try {
    await client.connect();
    await run(sqlFile("source/postgresql-session"));
  } catch (error) {
    await client.end();
    throw error;
  }
  return {
    async *rows(sql, parameters) {
      await run("BEGIN");
      try {
        await run(
          `DECLARE rows NO SCROLL CURSOR FOR ${sql}`,
          parameters.map(({ text }) => text),
        ).catch((cause: Error) => {
          throw DATA_EXCEPTION.test(codeOf(cause) ?? "") ? new RefusedParameter(cause.message, { cause }) : cause;
        });
        const fetch = (): Promise<Cell[][]> => run(`FETCH ${ROWS_PER_FETCH} FROM rows`);
        for (let page = await fetch(); page.length > 0; ) {
          // The server reads the next page while this one is worked on. Its error comes when it is awaited.
          const next = page.length < ROWS_PER_FETCH ? Promise.resolve([]) : fetch();
          next.catch(() => {});
          yield page;
          page = await next;
        }
      } finally {
        // If the connection is gone, so is the transaction.
        await run("ROLLBACK").catch(() => {});
      }
    },
    async *copy(sql) {
      isAbandoned = true;
      try {
        // The statement lasts for as long as its reader takes, which may have to wait for a merge.
        await run("BEGIN; SET LOCAL statement_timeout = 0");
        // An error may still come once the reader has left.
        yield* client.query(copyStreams.to(`COPY (${sql}) TO STDOUT`)).on("error", () => {});
        await run("ROLLBACK");
        isAbandoned = false;
      } catch (cause) {
        fail(cause as Error);
      } finally {
        // Only the end of its connection stops a COPY.
        if (isAbandoned) await client.end();
      }
    },
    get isClosed() {
      return isAbandoned;
    },
    close: () => client.end(),
  };
}
