import { on } from "node:events";
import type { Socket } from "node:net";
import pTimeout from "p-timeout";
import { WebSocket } from "ws";
import { codeOf, StagemergeError } from "../../model/errors.js";
import { type Endpoint, networkError, outage, Refusal, statusError } from "./endpoint.js";

/** With this many messages unread, the socket is paused, and TCP holds the server back. */
const READ_AHEAD = 4;
const MAX_MESSAGE_MB = 100;

/** One WebSocket to a stream. */
export class Connection {
  private readonly socket: WebSocket;
  private readonly inbox: AsyncIterator<Buffer[]>;
  private wire: Socket | undefined;
  private ending: StagemergeError | undefined;
  /** Settles when the server has accepted the connection, or with why it has not. */
  readonly opened: Promise<StagemergeError | undefined>;

  constructor(
    private readonly endpoint: Endpoint,
    begin: string,
  ) {
    const url = new URL(endpoint.url);
    url.search += `${url.search ? "&" : ""}begin=${encodeURIComponent(begin)}`;
    this.socket = new WebSocket(url, {
      ...endpoint.request,
      handshakeTimeout: endpoint.timeout,
      maxPayload: MAX_MESSAGE_MB * 2 ** 20,
      // Bad bytes make a bad record; here they would only end the connection, again and again.
      skipUTF8Validation: true,
    });
    this.socket.on("upgrade", (response) => (this.wire = response.socket));
    this.socket.on("unexpected-response", (_, { statusCode = 0 }) => this.close(statusError(endpoint, statusCode)));
    this.socket.on("error", (error) => (this.ending ??= this.describe(error)));
    this.socket.on("close", (code, reason) => {
      this.ending ??= new Refusal("transient", `${endpoint.shown} closed the connection: ${code} ${reason}`.trim());
    });
    this.inbox = on(this.socket, "message", { close: ["close"], highWaterMark: READ_AHEAD, lowWaterMark: 2 });
    this.opened = new Promise((resolve) => {
      this.socket.on("open", () => resolve(undefined)).on("close", () => resolve(this.ending));
    });
  }

  /** Ends only when `signal` aborts; any other end of the connection is thrown. */
  async *messages(signal: AbortSignal): AsyncIterable<Buffer> {
    const close = (): void => this.close();
    signal.addEventListener("abort", close);
    try {
      while (!signal.aborted) {
        const message = await this.next();
        if (message) yield message;
        else if (!signal.aborted) throw this.ending;
      }
    } finally {
      signal.removeEventListener("abort", close);
      close();
    }
  }

  close(cause?: StagemergeError): void {
    this.ending ??= cause;
    this.socket.terminate();
  }

  /** Silence counts only here, while a message is awaited: a paused socket hears nothing. */
  private async next(): Promise<Buffer | undefined> {
    const { shown, timeout } = this.endpoint;
    const arrival = this.inbox.next().then(
      ({ value }) => value?.[0] as Buffer | undefined,
      () => undefined,
    );
    for (let heard: number | undefined; ; ) {
      const message = await pTimeout(arrival, { milliseconds: timeout / 2, fallback: () => "silence" as const });
      if (message !== "silence") return message;
      if (!this.wire) continue;
      // If the event loop was busy, the answer may be waiting behind this timer.
      await new Promise(setImmediate);
      if (heard === this.wire.bytesRead) this.close(outage(`${shown} has gone silent, and does not answer a ping`));
      else this.socket.ping();
      heard = this.wire.bytesRead;
    }
  }

  private describe(error: Error): StagemergeError {
    if (codeOf(error) !== "WS_ERR_UNSUPPORTED_MESSAGE_LENGTH") return networkError(this.endpoint, error);
    return new StagemergeError("config", `${this.endpoint.shown} sent a message of over ${MAX_MESSAGE_MB} MB`, {
      fix: "Lower the stream's `bufferSize`.",
    });
  }
}
