import { on } from "node:events";
import type { Socket } from "node:net";
import pTimeout from "p-timeout";
import { WebSocket } from "ws";
import { codeOf, StagemergeError } from "../../model/errors.js";
import { type Endpoint, networkError, outage, Refusal, statusError } from "./endpoint.js";

/** With this many messages unread, the socket is paused, and TCP holds the server back. */
const READ_AHEAD = 4;
const MAX_MESSAGE_MB = 100;

/** One WebSocket to a stream, with back-pressure and a check that the server is still alive. */
export class Connection {
  private readonly socket: WebSocket;
  private readonly inbox: AsyncIterator<Buffer[]>;
  private tcp: Socket | undefined;
  private closeCause: StagemergeError | undefined;
  /** Resolves to undefined when the server accepts the connection, and otherwise to the error. */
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
      // Invalid UTF-8 must become a bad record. Checked here, it would only end the connection, again and again.
      skipUTF8Validation: true,
    });
    this.socket.on("upgrade", (response) => (this.tcp = response.socket));
    this.socket.on("unexpected-response", (_, { statusCode = 0 }) => this.close(statusError(endpoint, statusCode)));
    this.socket.on("error", (error) => (this.closeCause ??= this.describe(error)));
    this.socket.on("close", (code, reason) => {
      this.closeCause ??= new Refusal("transient", `${endpoint.shown} closed the connection: ${code} ${reason}`.trim());
    });
    this.inbox = on(this.socket, "message", { close: ["close"], highWaterMark: READ_AHEAD, lowWaterMark: 2 });
    this.opened = new Promise((resolve) => {
      this.socket.on("open", () => resolve(undefined)).on("close", () => resolve(this.closeCause));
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
        else if (!signal.aborted) throw this.closeCause;
      }
    } finally {
      signal.removeEventListener("abort", close);
      close();
    }
  }

  close(cause?: StagemergeError): void {
    this.closeCause ??= cause;
    this.socket.terminate();
  }

  /** The timeout runs only while a message is awaited, because a paused socket receives nothing. */
  private async next(): Promise<Buffer | undefined> {
    const { shown, timeout } = this.endpoint;
    const pending = this.inbox.next().then(
      ({ value }) => value?.[0] as Buffer | undefined,
      () => undefined,
    );
    for (let bytesAtPing: number | undefined; ; ) {
      const message = await pTimeout(pending, { milliseconds: timeout / 2, fallback: () => "silence" as const });
      if (message !== "silence") return message;
      if (!this.tcp) continue;
      // If the event loop was busy, the answer may be waiting behind this timer.
      await new Promise(setImmediate);
      if (bytesAtPing === this.tcp.bytesRead)
        this.close(outage(`${shown} has gone silent, and does not answer a ping`));
      else this.socket.ping();
      bytesAtPing = this.tcp.bytesRead;
    }
  }

  private describe(error: Error): StagemergeError {
    if (codeOf(error) !== "WS_ERR_UNSUPPORTED_MESSAGE_LENGTH") return networkError(this.endpoint, error);
    return new StagemergeError("config", `${this.endpoint.shown} sent a message of over ${MAX_MESSAGE_MB} MB`, {
      fix: "Lower the stream's `bufferSize`.",
    });
  }
}
