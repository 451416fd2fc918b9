import pg from "pg";
import { codeOf, messageOf, SOCKET_ERRORS } from "../model/errors.js";

/** The SQLSTATEs of lost connections, lacking resources, shutdown, recovery conflicts, and lock or idle timeouts. */
const OUTAGE_STATES = /^(08|53|57P0[1-35]|40|55P03|25P03)/;
/** How the driver says that it has no password to send. */
const NO_PASSWORD = /client password must be a (non-empty )?string/;
const CONNECT_TIMEOUT_MS = 20_000;

/** The driver reports a connection that has ended with an error that has no code. */
class ConnectionLost extends Error {}

/** A connection on which every value comes as the server's own text. */
export interface PostgresConnection {
  client: pg.Client;
  /** Throws an error of the client again, in a form that `isPostgresOutage` can judge. */
  fail(cause: unknown): never;
}

/** Whether the same call may work later. */
export function isPostgresOutage(error: unknown): boolean {
  const states = error instanceof pg.DatabaseError ? OUTAGE_STATES : SOCKET_ERRORS;
  return error instanceof ConnectionLost || states.test(codeOf(error) ?? "");
}

/** Connects, and runs the `session` statements. A `password` wins over the one in the URL. */
export async function connectPostgres(
  url: URL,
  { password, session, ...config }: Omit<pg.ClientConfig, "password"> & { password?: string; session?: string },
): Promise<PostgresConnection> {
  const address = new URL(url);
  if (password !== undefined) address.searchParams.set("password", password);
  const client = new pg.Client({
    connectionString: address.href,
    application_name: "stagemerge",
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    types: { getTypeParser: () => String },
    ...config,
  });
  let isLost = false;
  client.on("error", () => {
    isLost = true;
  });
  const fail = (cause: unknown): never => {
    const { message } = cause as Error;
    const hasEnded = !codeOf(cause) && /^(Connection terminated|timeout expired)/.test(message);
    throw isLost || hasEnded ? new ConnectionLost(message, { cause }) : cause;
  };
  try {
    await client.connect();
    if (session) await client.query(session);
  } catch (error) {
    await client.end();
    fail(NO_PASSWORD.test(messageOf(error)) ? new Error("the server asks for a password, and none is given") : error);
  }
  return { client, fail };
}
