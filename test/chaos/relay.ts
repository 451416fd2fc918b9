import { once } from "node:events";
import { createServer, request as forward, type IncomingMessage, type ServerResponse } from "node:http";
import { type AddressInfo, connect, createServer as createTcpServer, type Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export type Moment = "before" | "after";

/** Told of each request, as `METHOD OBJECT` or for S3 `METHOD /BUCKET/KEY`, before and after it takes effect. The request waits for it. */
export type Watcher = (moment: Moment, request: string) => Promise<"drop" | undefined>;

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

/**
 * The workers' way to a database's port. They share it, since a copy is known by its address, and the login `seat_NAME`
 * tells them apart. A request is `LABEL BYTES`, and counts as having taken effect once the server next answers.
 */
export async function startDatabaseRelay(
  label: string,
  port: number,
  watcherOf: (seat: string) => Watcher,
): Promise<number> {
  function relay(client: Socket): void {
    const database = connect({ port, host: "127.0.0.1", noDelay: true });
    let watch: Watcher | undefined;
    let unanswered = label;
    const onRequest = (bytes: Buffer) => {
      const text = bytes.toString("latin1");
      const seat = watch ? undefined : /seat_(\w)/.exec(text)?.[1];
      if (seat) watch = watcherOf(seat);
      unanswered += ` ${text}`;
      return watch?.("before", `${label} ${text}`);
    };
    const onReply = () => {
      const request = unanswered;
      unanswered = label;
      return watch?.("after", request);
    };
    void pass(client, database, onRequest);
    void pass(database, client, onReply);
  }
  const server = createTcpServer({ noDelay: true }, relay);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** Passes bytes on in order, until a side closes or `check` drops them. */
async function pass(from: Socket, to: Socket, check: (bytes: Buffer) => ReturnType<Watcher> | undefined) {
  to.on("error", () => {});
  try {
    for await (const bytes of from) {
      if (await check(bytes)) break;
      await new Promise((resolve) => to.write(bytes, resolve));
    }
  } catch {
    // A process that is killed resets its connections.
  }
  to.destroy();
}
