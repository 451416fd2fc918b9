import oracledb from "oracledb";
import { codeOf } from "../../model/errors.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";

const OUTAGES = [
  // The driver: a connection that is refused, lost or timed out; a service or a host name that is not there just now.
  /^NJS-(003|040|123|50[0134]|51[01389]|521|530)$/,
  // The same from the client libraries of thick mode.
  /^ORA-(0311[34]|03135|03156|1215[24]|12170|125(05|1[468]|2[0168]|37|4[1357]|64|7[01])|12757)$/,
  // An instance or a pluggable database that starts or stops, or has no session to spare.
  /^ORA-(00018|00020|01033|01034|01089|01090|01109)$/,
  // Undo that was overwritten, or a table that was altered, moved or truncated under the statement.
  /^ORA-(01466|01555|08103)$/,
];

const FIXES: [codes: RegExp, fix: string][] = [
  [
    /^(NJS-(116|138|533)|ORA-12660)$/,
    "Thin mode has no native network encryption, no 10G passwords and no Oracle before 12.1. Install Oracle Instant Client, and set `source.database.thick: true`.",
  ],
  [
    /^(DPI-1047|NJS-045)$/,
    "Install Oracle Instant Client. On Linux, put its folder in LD_LIBRARY_PATH or ldconfig; elsewhere, set `source.database.thick` to that folder.",
  ],
  [
    /^(NJS-(50[56]|51[67]|520|529)|ORA-(28759|29024))$/,
    "Check the URL's service or alias. Where a wallet is needed, unpack it, and set `source.database.wallet` to its folder and `walletPassword` to its password.",
  ],
  [/^NJS-123$/, "If the statement needs longer, raise `source.database.callTimeout`."],
];

/** Probes find a dead peer, and keep a firewall from dropping a session that waits for a long statement. */
const PROBE_MINUTES = 1;

export function isOutage(error: unknown): boolean {
  return OUTAGES.some((codes) => codes.test(codeOf(error) ?? ""));
}

export function fixFor(error: unknown): string | undefined {
  return FIXES.find(([codes]) => codes.test(codeOf(error) ?? ""))?.[1];
}

export async function openConnection(url: URL, settings: DatabaseSettings): Promise<oracledb.Connection> {
  const { password, wallet, walletPassword, thick, callTimeout } = settings;
  // Thick mode holds for the whole process, so it is started only once.
  if (thick && oracledb.thin)
    oracledb.initOracleClient({ libDir: thick === true ? undefined : thick, configDir: wallet });
  const connection = await oracledb.getConnection({
    user: decodeURIComponent(url.username),
    password: password ?? decodeURIComponent(url.password),
    connectString: connectString(url, settings),
    configDir: wallet,
    walletLocation: wallet,
    walletPassword,
    expireTime: PROBE_MINUTES,
  });
  connection.callTimeout = callTimeout;
  return connection;
}

/** A URL with neither port nor service names an entry of tnsnames.ora. */
function connectString(url: URL, { thick, wallet }: DatabaseSettings): string {
  const query = decodeURIComponent(url.search.slice(1));
  if (!url.port && url.pathname.length <= 1 && !query) return url.host;
  // Thick mode reads these parameters only from the connect string.
  const added = thick ? [`expire_time=${PROBE_MINUTES}`, ...(wallet ? [`wallet_location="${wallet}"`] : [])] : [];
  const isGiven = (parameter: string): boolean => query.toLowerCase().includes(parameter.replace(/=.*/, "="));
  const parameters = [query, ...added.filter((parameter) => !isGiven(parameter))].filter(Boolean).join("&");
  const protocol = url.protocol === "oracle+tcps:" ? "tcps://" : "";
  return `${protocol}${url.host}${url.pathname}${parameters && `?${parameters}`}`;
}
