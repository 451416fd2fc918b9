import { readFile } from "node:fs/promises";
import { connect, type Socket } from "node:net";
import mysql from "mysql2";
import { codeOf, SOCKET_ERRORS } from "../../model/errors.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import { type MysqlTls, tlsOf } from "./mysql-url.js";

const OUTAGES = new Set([
  // No connection, thread or memory to spare.
  ...[1037, 1040, 1041, 1135, 1203, 1226],
  // A server that stops or is offline, and a connection that is lost, killed or idle for too long.
  ...[1053, 1152, 1158, 1159, 1160, 1161, 1927, 3032, 4031],
  // A statement that was killed, that waited for a lock, or whose table was altered under it.
  ...[1205, 1213, 1317, 1412],
  // A node of a Galera cluster that is not ready.
  1047,
]);

const FIXES: [codes: RegExp, fix: string][] = [
  [/^HANDSHAKE_NO_SSL_SUPPORT$/, "Turn on TLS at the server, or take `ssl-mode` out of the URL."],
  [
    /^(HANDSHAKE_SSL_ERROR|ERR_TLS_CERT_ALTNAME_INVALID|ENOENT)$/,
    "Name the file of the server's certificate authority in the URL, as in ?ssl-ca=/path/ca.pem, and use the host name that its certificate has.",
  ],
  [/^(3024|1969)$/, "Lower `source.database.chunkRows`, or raise the server's time limit for this user's statements."],
];

/** A connection that has ended, for whatever reason. */
export class ConnectionLost extends Error {}

export interface MysqlConnection {
  client: mysql.Connection;
  /** The driver's own `destroy` waits until the server has sent the rest of a result. */
  socket: Socket;
}

export function errorNumberOf(error: unknown): number {
  return (error as { errno?: number } | undefined)?.errno ?? 0;
}

export function isOutage(error: unknown): boolean {
  const code = codeOf(error) ?? "";
  const isCutHandshake = code === "HANDSHAKE_SSL_ERROR" && /ECONNRESET|socket disconnected/.test(String(error));
  const isLost = error instanceof ConnectionLost || code === "PROTOCOL_CONNECTION_LOST" || isCutHandshake;
  return isLost || SOCKET_ERRORS.test(code) || OUTAGES.has(errorNumberOf(error));
}

export function fixFor(error: unknown): string | undefined {
  return FIXES.find(([codes]) => codes.test(codeOf(error) ?? "") || codes.test(String(errorNumberOf(error))))?.[1];
}

export async function openConnection(url: URL, settings: DatabaseSettings): Promise<MysqlConnection> {
  const tls = tlsOf(url);
  return openWith(url, settings, tls).catch((error: unknown) => {
    if (tls.mode !== "preferred" || codeOf(error) !== "HANDSHAKE_NO_SSL_SUPPORT") throw error;
    return openWith(url, settings, { mode: "disabled" });
  });
}

async function openWith(url: URL, settings: DatabaseSettings, { mode, caFile }: MysqlTls): Promise<MysqlConnection> {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const ssl = {
    ca: caFile === undefined ? undefined : await readFile(caFile),
    rejectUnauthorized: mode.startsWith("verify"),
    verifyIdentity: mode === "verify_identity",
  };
  const login = {
    user: decodeURIComponent(url.username),
    password: settings.password ?? decodeURIComponent(url.password),
    database: decodeURIComponent(url.pathname.slice(1)) || undefined,
  };
  const port = Number(url.port || 3306);
  const socket = connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 });
  // The driver gives TLS no name where the host is an IP address, and Node would then accept a certificate of localhost.
  Object.assign(socket, { _host: host });
  const client = mysql.createConnection({
    ...login,
    host,
    stream: socket,
    ssl: mode === "disabled" ? undefined : ssl,
    charset: "utf8mb4_general_ci",
    // With LOCAL INFILE, a server could ask for any file of this machine.
    flags: ["-LOCAL_FILES"],
    connectTimeout: 20_000,
    connectAttributes: { program_name: "stagemerge" },
  });
  try {
    await new Promise((resolve, reject) => client.on("error", reject).once("connect", resolve));
    return { client, socket };
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
