import { Agent as PlainAgent } from "node:http";
import { Agent as TlsAgent } from "node:https";
import { Readable } from "node:stream";
import { buildQueryString, type HttpRequest, HttpResponse } from "@smithy/core/protocols";
import { exchange, wholeBody } from "../http/exchange.js";
import { KEEP_ALIVE, proxyFor, TunnelAgent } from "../http/proxy.js";

/** Eight for each of 16 merges, and well below a process's usual limit of open files. */
const POOL = { ...KEEP_ALIVE, maxSockets: 128 };

/**
 * Sends the SDK's requests. Its own handler knows no proxy, and takes a reader that pauses for a silent server.
 */
export class RequestHandler {
  private readonly plain = new PlainAgent(POOL);
  private readonly tls = new TlsAgent(POOL);
  private tunnel: TunnelAgent | undefined;

  constructor(private readonly silenceMs: number) {}

  async handle(request: HttpRequest): Promise<{ response: HttpResponse }> {
    const { method, protocol, hostname, port, path, query, body } = request;
    const url = new URL(`${protocol}//${hostname}${port ? `:${port}` : ""}${path}`);
    url.search = buildQueryString(query);
    const outgoing = { method, url, headers: request.headers, body, agent: this.agentFor(url) };
    const { status, headers, body: chunks } = await exchange(outgoing, this.silenceMs);
    // Other replies are read here, or the SDK would report a cut one as badly formed.
    const isObject = query["x-id"] === "GetObject" && status < 300;
    const content = isObject ? Readable.from(chunks, { highWaterMark: 1 }) : await wholeBody(chunks);
    return { response: new HttpResponse({ statusCode: status, headers, body: content }) };
  }

  private agentFor(url: URL): PlainAgent {
    const proxy = proxyFor(url);
    if (!proxy) return url.protocol === "https:" ? this.tls : this.plain;
    this.tunnel ??= new TunnelAgent(proxy, { timeoutMs: this.silenceMs });
    return this.tunnel;
  }
}
