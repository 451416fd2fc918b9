import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { type AddressInfo, isIP, isIPv6 } from "node:net";
import { messageOf, StagemergeError } from "../../model/errors.js";
import type { MonitorSettings } from "../../settings/monitor-settings.js";
import { SCRIPT } from "./page/script.js";
import { STYLE } from "./page/style.js";

export interface Reply {
  status: number;
  body: string;
  /** Plain text by default. */
  type?: string;
}

export type Routes = Record<string, (query: URLSearchParams) => Reply | Promise<Reply>>;

interface MonitorServer {
  url: string;
  close(): Promise<void>;
}

const DEFAULT_PORT = 9464;
const ANY_FREE_PORT = 0;

const HEADERS = {
  allow: "GET, HEAD",
  "cache-control": "no-store",
  "content-security-policy": [
    "default-src 'none'",
    `style-src ${hashOf(STYLE)}`,
    `script-src ${hashOf(SCRIPT)}`,
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
  ].join("; "),
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** Serves the routes. A port that the user chose must be free; if the default port is taken, any other is used. */
export async function serve(routes: Routes, settings: MonitorSettings, port?: number): Promise<MonitorServer> {
  const { host } = settings;
  const names = ["localhost", host.toLowerCase(), ...settings.allowedHosts];
  const server = createServer(async (request, response) => {
    const reply = await answer(request, routes, names).catch(
      (error): Reply => ({ status: 500, body: messageOf(error) }),
    );
    response.writeHead(reply.status, { ...HEADERS, "content-type": reply.type ?? "text/plain; charset=utf-8" });
    response.end(reply.body);
  });
  const listen = (on: number): Promise<unknown> => once(server.listen(on, host), "listening");
  try {
    if (port !== undefined) await listen(port);
    else await listen(DEFAULT_PORT).catch(() => listen(ANY_FREE_PORT));
  } catch (cause) {
    throw new StagemergeError("config", `Cannot serve the status page and metrics: ${messageOf(cause)}`, {
      fix: "Give `monitor.host` an address of this machine, and `monitor.port` a free port or off.",
      cause,
    });
  }
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/`,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

async function answer({ method, url = "", headers }: IncomingMessage, routes: Routes, names: string[]): Promise<Reply> {
  if (!isOurHost(headers.host ?? "", names))
    return { status: 403, body: "To reach this worker by that host name, add it to monitor.allowedHosts.\n" };
  if (method !== "GET" && method !== "HEAD") return { status: 405, body: "This server only reads.\n" };
  const [asked = ""] = url.split("?");
  const route = Object.entries(routes).find(([path]) => path === asked)?.[1];
  return route
    ? route(new URLSearchParams(url.slice(asked.length)))
    : { status: 404, body: `Try ${Object.keys(routes).join(", ")}\n` };
}

/** Guards against DNS rebinding, where a web site points its own name at this address. A bare IP cannot be rebound. */
function isOurHost(header: string, names: string[]): boolean {
  const name = header.toLowerCase().replace(/:\d+$/, "");
  return names.includes(name) || isIP(name.replace(/^\[(.*)\]$/, "$1")) !== 0;
}

/** The content security policy admits the page's own style and script by their hashes, and no others. */
function hashOf(text: string): string {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}
