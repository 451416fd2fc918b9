import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";
import { StagemergeError } from "../../model/errors.js";
import { KEEP_ALIVE, proxyFor, TunnelAgent } from "../../storage/http/proxy.js";
import { type Channel, type ChannelOptions, RefusedLogin } from "./channel.js";

const TUNNEL_TIMEOUT_MS = 30_000;

/** HiveServer2's HTTP mode, which AIDP's gateway speaks too: one POST for each message. */
export class HttpChannel implements Channel {
  private readonly url: URL;
  private readonly agent: http.Agent;
  private readonly cookies = new Map<string, string>();
  private readonly closing = new AbortController();

  constructor(private readonly options: ChannelOptions) {
    const { tls, host, port, httpPath } = options.endpoint;
    this.url = new URL(`${tls ? "https" : "http"}://${host}:${port}${httpPath}`);
    const { ca } = options;
    const proxy = proxyFor(this.url);
    if (proxy) this.agent = new TunnelAgent(proxy, { timeoutMs: TUNNEL_TIMEOUT_MS, ca });
    else if (tls) this.agent = new https.Agent({ ...KEEP_ALIVE, ca, rejectUnauthorized: true });
    else this.agent = new http.Agent(KEEP_ALIVE);
  }

  async exchange(body: Buffer): Promise<Buffer> {
    const headers = await this.headersFor(body);
    this.closing.signal.throwIfAborted();
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const { request } = this.options.endpoint.tls ? https : http;
      request(this.url, { method: "POST", headers, agent: this.agent }, resolve).on("error", reject).end(body);
    });
    const reply = await buffer(response);
    if (response.statusCode !== 200) throw this.refusal(response.statusCode ?? 0);
    for (const header of response.headers["set-cookie"] ?? []) {
      const [cookie = ""] = header.split(";");
      this.cookies.set(cookie.slice(0, cookie.indexOf("=")), cookie);
    }
    return reply;
  }

  close(): void {
    this.closing.abort();
    this.agent.destroy();
  }

  private async headersFor(body: Buffer): Promise<Record<string, string>> {
    const { endpoint, signer } = this.options;
    const headers = {
      "content-type": "application/x-thrift",
      "content-length": String(body.length),
      ...(this.cookies.size > 0 && { cookie: [...this.cookies.values()].join("; ") }),
    };
    if (endpoint.aidp && signer)
      return { ...headers, ...(await signer({ method: "POST", url: this.url, headers, body })) };
    const login = Buffer.from(`${endpoint.user}:${endpoint.password}`).toString("base64");
    return { ...headers, authorization: `Basic ${login}` };
  }

  /** The error for an HTTP status. It leaves out the body, in which a server may echo credentials. */
  private refusal(status: number): StagemergeError {
    const { identity, aidp } = this.options.endpoint;
    const message = `${identity} answered ${status} ${http.STATUS_CODES[status] ?? ""}`.trimEnd();
    const cause = { status };
    if (status >= 500 || [408, 409, 429].includes(status)) {
      return new StagemergeError("transient", message, {
        cause,
        fix: "Check that the cluster is running; a start takes minutes.",
      });
    }
    const login = aidp
      ? "Check the OCI profile's key, that its user may use the cluster, and that this machine's clock is right to 5 minutes."
      : "Check user and password in `engine.url`.";
    // A gateway also answers so while a token is renewed, a policy spreads or a cluster restarts.
    const isTransient = [401, 403, 404].includes(status) && this.options.hasWorked?.();
    const kind = isTransient ? "transient" : "config";
    if (status === 401 || status === 403) return new RefusedLogin(kind, message, { fix: login, cause });
    return new StagemergeError(kind, message, { fix: "Check the host and httpPath in `engine.url`.", cause });
  }
}
