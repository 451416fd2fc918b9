import { once } from "node:events";
import { type Agent, type ClientRequest, type IncomingMessage, request as plainRequest } from "node:http";
import { request as tlsRequest } from "node:https";
import { codeOf, messageOf } from "../../model/errors.js";

/** No whole reply came, so the request may or may not have taken effect. */
export class ConnectionError extends Error {
  readonly code: string | undefined;

  constructor(cause: unknown) {
    super(messageOf(cause) || codeOf(cause));
    this.code = codeOf(cause);
  }
}

export interface Outgoing {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body?: Uint8Array;
  agent?: Agent;
}

export interface Incoming {
  status: number;
  headers: Record<string, string>;
  /** It must be read, or the connection is not used again. */
  body: AsyncIterable<Buffer>;
}

/**
 * Sends one request, and fails if the server is ever silent for `silenceMs`. `fetch` has no such limit,
 * and would unpack an object that is stored with a content encoding.
 */
export async function exchange({ url, body, ...options }: Outgoing, silenceMs: number): Promise<Incoming> {
  const request = (url.protocol === "https:" ? tlsRequest : plainRequest)(url, { ...options, timeout: silenceMs });
  let reply: IncomingMessage | undefined;
  request.on("timeout", () => (reply ?? request).destroy(new Error(`no answer for ${silenceMs / 1000} s`)));
  // Once the reply has begun, its body reports the same error.
  request.on("error", () => {});
  try {
    [reply] = (await once(request.end(body), "response")) as [IncomingMessage];
  } catch (error) {
    throw new ConnectionError(error);
  }
  const headers = reply.headers as Record<string, string>;
  return { status: reply.statusCode as number, headers, body: chunksOf(request, reply, silenceMs) };
}

async function* chunksOf(request: ClientRequest, reply: IncomingMessage, silenceMs: number): AsyncIterable<Buffer> {
  try {
    for await (const chunk of reply) {
      // A reader that takes its time is not a silent server.
      request.setTimeout(0);
      yield chunk;
      request.setTimeout(silenceMs);
    }
  } catch (error) {
    throw new ConnectionError(error);
  }
}

/** Reads a body to its end, without the copies into and out of a Blob that `buffer` of node:stream/consumers makes. */
export async function wholeBody(body: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of body) chunks.push(chunk);
  return Buffer.concat(chunks);
}
