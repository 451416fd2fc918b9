import type { ClientRequest } from "node:http";
import type { Socket } from "node:net";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { HttpsProxyAgent } from "https-proxy-agent";
import { getProxyForUrl } from "proxy-from-env";
import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";

const VARIABLES = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];

/** The idle time is shorter than a load balancer's, so that no request goes to a socket that it is closing. */
export const KEEP_ALIVE = { keepAlive: true, timeout: 5000 };

/** The proxy that the environment names for an HTTPS URL, if any. */
export function proxyFor(url: URL): URL | undefined {
  if (url.protocol !== "https:" || !getProxyForUrl(url.href)) return undefined;
  const variable = VARIABLES.find((name) => process.env[name]) as string;
  const written = process.env[variable] as string;
  // Like curl, and unlike the library, take a bare host for a plain HTTP proxy.
  const address = written.includes("://") ? written : `http://${written}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  throw new StagemergeError("config", `${variable} is not the URL of an HTTP or HTTPS proxy`, {
    fix: "Write it as http://[USER:PASSWORD@]HOST:PORT, with special characters percent-encoded.",
  });
}

/** Reaches HTTPS servers through a proxy's tunnel, so the proxy sees neither signatures nor data. */
export class TunnelAgent extends HttpsProxyAgent<string> {
  constructor(
    proxy: URL,
    private readonly tunnel: { timeoutMs: number; ca?: string | Buffer },
  ) {
    super(proxy, KEEP_ALIVE);
  }

  override async connect(
    request: ClientRequest,
    to: Parameters<HttpsProxyAgent<string>["connect"]>[1],
  ): Promise<Socket> {
    const { timeoutMs, ca } = this.tunnel;
    // A request's own time limit starts only once it has a socket.
    const waiting = new AbortController();
    const timer = setTimeout(() => waiting.abort(), timeoutMs).unref();
    this.connectOpts = { ...this.connectOpts, signal: waiting.signal };
    let status = 0;
    request.once("proxyConnect", ({ statusCode }) => {
      status = statusCode;
    });
    // Where the server is given by its address, the library would check the certificate against the proxy's name.
    const checks = {
      ca,
      rejectUnauthorized: true,
      checkServerIdentity: (_: string, certificate: PeerCertificate) => checkServerIdentity(to.host ?? "", certificate),
    };
    try {
      const socket = await super.connect(request, { ...to, ...checks });
      if (status === 200) return socket;
      // The library would pass the proxy's refusal off as the server's.
      socket.destroy();
      throw new Error(`it answered ${status}`);
    } catch (error) {
      const cause = waiting.signal.aborted ? `no answer for ${timeoutMs / 1000} s` : messageOf(error) || codeOf(error);
      throw new Error(`the proxy at ${this.proxy.host} opened no tunnel: ${cause}`);
    } finally {
      clearTimeout(timer);
    }
  }
}
