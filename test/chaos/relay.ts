import { once } from "node:events";
import { createServer, request as forward, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** Told of each request, as `METHOD OBJECT` or for S3 `METHOD /BUCKET/KEY`, before and after it takes effect. The request waits for it. */
export type Watcher = (moment: "before" | "after", request: string) => Promise<"drop" | undefined>;

/** One worker's own way to a bucket's server, so that a fault can strike that worker at a chosen request. */
export async function startRelay(endpoint: string, watch: Watcher): Promise<string> {
  async function relay(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { method, url = "", headers } = request;
    const body = await buffer(request);
    const name = `${method} ${decodeURIComponent(url).replace(/^.*?\/o(\/|\?.*prefix=)/, "")}`;
    if (await watch("before", name)) return response.destroy();
    const [reply] = (await once(forward(endpoint + url, { method, headers }).end(body), "response")) as [
      IncomingMessage,
    ];
    const replyBody = await buffer(reply);
    if (await watch("after", name)) return response.destroy();
    return response.writeHead(reply.statusCode as number, reply.headers).end(replyBody);
  }
  const server = createServer((request, response) => void relay(request, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
