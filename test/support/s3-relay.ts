import { once } from "node:events";
import { Agent, createServer, type IncomingMessage, type ServerResponse, request as send } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { s3Client, s3Environment } from "./s3-server.js";

export interface RelayedRequest {
  method: string;
  /** The object's key, decoded and without the bucket. Empty for a call on the bucket, such as a listing. */
  path: string;
  query: URLSearchParams;
  /** The `Range` header. */
  range: string | undefined;
  isCreateOnly: boolean;
  /** Bytes of the request's body, and of the reply's. */
  bytesUp: number;
  bytesDown: number;
  /** Undefined until a reply has begun. */
  status?: number;
}

const REFUSALS = {
  error: [500, "InternalError"],
  throttle: [503, "SlowDown"],
  conflict: [409, "ConditionalRequestConflict"],
  denied: [403, "AccessDenied"],
} as const;

/** `lost-reply`, `cut-body` and `stalled-body` strike after the request has taken effect, and the others before. */
export type S3Fault = keyof typeof REFUSALS | "reset" | "stall" | "lost-reply" | "cut-body" | "stalled-body";

/** An HTTP relay on loopback in front of an S3 server, which delays, counts and spoils requests. */
export class S3Relay {
  /** Added to each request. */
  delayMs = 0;
  /** Makes the server look like one that ignores `If-None-Match`. */
  dropsIfNoneMatch = false;
  /** Chooses a fault for each request, if it likes. A promise holds the request back until it settles. */
  faultFor: (request: RelayedRequest) => S3Fault | undefined | Promise<S3Fault | undefined> = () => undefined;
  /** The requests since the last `take`, in the order of their arrival. */
  readonly requests: RelayedRequest[] = [];
  /** How many connections clients have opened. */
  connections = 0;

  private readonly agent = new Agent({ keepAlive: true });
  private readonly server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    this.relay(request, response).catch(() => response.destroy());
  }).on("connection", () => this.connections++);

  private constructor(private readonly target: string) {}

  static async start(target: { endpoint: string }, delayMs = 0): Promise<S3Relay> {
    const relay = Object.assign(new S3Relay(target.endpoint), { delayMs });
    await once(relay.server.listen(0, "127.0.0.1"), "listening");
    return relay;
  }

  get endpoint(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** The variables with which the AWS SDK goes through this relay, as the writer. */
  get env(): Record<string, string> {
    return s3Environment(this.endpoint);
  }

  /** The next requests meet these faults, one each. */
  failNext(...faults: (S3Fault | undefined)[]): void {
    this.faultFor = () => faults.shift();
  }

  /** Gives the requests so far, and forgets them. */
  take(): RelayedRequest[] {
    return this.requests.splice(0);
  }

  async stop(): Promise<void> {
    const closed = once(this.server.close(), "close");
    this.server.closeAllConnections();
    this.agent.destroy();
    await closed;
  }

  private async relay(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await buffer(request);
    const seen = describe(request, body);
    this.requests.push(seen);
    if (this.delayMs > 0) await sleep(this.delayMs);
    const fault = await this.faultFor(seen);
    if (fault === "stall") return;
    if (fault === "reset") return void response.destroy();
    if (fault && fault in REFUSALS) {
      const [status, code] = REFUSALS[fault as keyof typeof REFUSALS];
      seen.status = status;
      return void response.writeHead(status).end(`<Error><Code>${code}</Code><Message>${code}</Message></Error>`);
    }

    const reply = await this.forward(request, body);
    seen.status = reply.statusCode;
    if (fault === undefined) {
      reply.on("data", (chunk: Buffer) => {
        seen.bytesDown += chunk.length;
      });
      reply.on("error", () => response.destroy());
      response.on("close", () => reply.destroy());
      return void reply.pipe(response.writeHead(reply.statusCode as number, reply.headers));
    }
    const content = await buffer(reply);
    if (fault === "lost-reply" || content.length === 0) return void response.destroy();
    seen.bytesDown = content.length >> 1;
    response.writeHead(reply.statusCode as number, reply.headers);
    response.write(content.subarray(0, seen.bytesDown), () => fault === "cut-body" && response.destroy());
  }

  /** The `Host` header stays as it is, since the signature covers it. */
  private async forward(request: IncomingMessage, body: Buffer): Promise<IncomingMessage> {
    const { method, url } = request;
    const isDropped = this.dropsIfNoneMatch && "if-none-match" in request.headers;
    const headers = isDropped ? await withoutIfNoneMatch(request, this.target) : request.headers;
    const outgoing = send(this.target, { method, path: url, headers, agent: this.agent });
    outgoing.on("error", () => {});
    return ((await once(outgoing.end(body), "response")) as [IncomingMessage])[0];
  }
}

export function totals(requests: RelayedRequest[]): { requests: number; bytesUp: number; bytesDown: number } {
  const sum = (field: "bytesUp" | "bytesDown"): number => requests.reduce((total, one) => total + one[field], 0);
  return { requests: requests.length, bytesUp: sum("bytesUp"), bytesDown: sum("bytesDown") };
}

function describe({ method = "", url = "", headers }: IncomingMessage, body: Buffer): RelayedRequest {
  const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
  return {
    method,
    path: decodeURIComponent(pathname.split("/").slice(2).join("/")),
    query: searchParams,
    range: headers.range,
    isCreateOnly: headers["if-none-match"] === "*",
    bytesUp: body.length,
    bytesDown: 0,
  };
}

/** The signature covers that header, so the request is signed anew, as the writer. */
async function withoutIfNoneMatch(
  { method = "", url = "", headers }: IncomingMessage,
  endpoint: string,
): Promise<Record<string, string>> {
  const { "if-none-match": _, authorization: __, ...kept } = headers as Record<string, string>;
  const [path = "", search] = url.split("?");
  const query = Object.fromEntries(new URLSearchParams(search));
  const request = { method, protocol: "http:", hostname: "127.0.0.1", path, query, headers: kept };
  const signer = await s3Client(endpoint, "writer").config.signer();
  return (await signer.sign(request)).headers;
}
