import pg from "pg";
import copyStreams from "pg-copy-streams";
import type { Cell } from "../../model/column.js";
import { codeOf } from "../../model/errors.js";
import { quoted, sqlFile } from "../../model/sql-template.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import { connectPostgres, isPostgresOutage } from "../../storage/postgresql.js";
import { PLAIN_ARRAY } from "./dictionary.js";
import { type Driver, RefusedParameter, ROWS_PER_FETCH, type Session } from "./driver.js";

const DATA_EXCEPTION = /^22/;

const ROW_SECURITY_FIX =
  "Its policies could hide rows. Let the user read them all, with `ALTER ROLE user BYPASSRLS`, or skip the table in `map`.";

/** The session turns row security off, which makes a read fail where a policy would apply. */
function isOfRowSecurity(error: unknown): boolean {
  return error instanceof pg.DatabaseError && error.routine === "check_enable_rls";
}

export const postgresql: Driver = {
  connect,
  isOutage: isPostgresOutage,
  fixFor: (error) => (isOfRowSecurity(error) ? ROW_SECURITY_FIX : undefined),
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

async function connect(url: URL, { password }: DatabaseSettings, snapshot?: string): Promise<Session> {
  const { client, fail } = await connectPostgres(url, { password, session: sqlFile("source/postgresql-session") });
  const run = (text: string, values?: Cell[]): Promise<Cell[][]> =>
    client.query({ text, values, rowMode: "array" }).then(({ rows }) => rows, fail);
  const begin = snapshot
    ? `BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT ${pg.escapeLiteral(snapshot)}`
    : "BEGIN";
  /** Set during a COPY, and for good if that is not read to its end. */
  let isAbandoned = false;
  return {
    async *rows(sql, parameters) {
      await run(begin);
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
        await run(`${begin}; SET LOCAL statement_timeout = 0`);
        // An error may still come once the reader has left.
        yield* client.query(copyStreams.to(`COPY (${sql}) TO STDOUT`)).on("error", () => {});
        await run("ROLLBACK");
        isAbandoned = false;
      } catch (cause) {
        fail(cause);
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
