import { once } from "node:events";
import { type Agent, type ClientRequest, type IncomingMessage, request as plainRequest } from "node:http";
import { request as tlsRequest } from "node:https";
import { buffer } from "node:stream/consumers";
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

/**
 * Sends one request, and fails if the server is ever silent for `silenceMs`. `fetch` has no such limit,
 * and would unpack an object that is stored with a content encoding. The body of a reply to a GET must be read.
 */
export async function exchange({ url, body, ...options }: Outgoing, silenceMs: number): Promise<Response> {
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
  const chunks = chunksOf(request, reply, silenceMs);
  const content = options.method === "GET" ? chunks : await buffer(chunks);
  const init = { status: reply.statusCode, headers: reply.headers as Record<string, string> };
  return new Response(reply.statusCode === 204 ? null : content, init);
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
