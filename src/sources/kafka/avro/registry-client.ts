import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https, { type RequestOptions } from "node:https";
import { buffer } from "node:stream/consumers";
import { codeOf, isKind, messageOf, StagemergeError } from "../../../model/errors.js";
import type { RegistrySettings } from "../../../settings/kafka-settings.js";
import { readTlsFiles } from "../../../settings/read-file.js";
import { proxyFor, TunnelAgent } from "../../../storage/http/proxy.js";
import { parsedOrUndefined } from "../../parsed-json.js";
import { TLS_FAILURE } from "../errors.js";

const SETTING = "source.kafka.schemaRegistry";
const TIMEOUT_MILLIS = 15_000;

/** The registry's own codes for a missing subject, version and schema. Any other 404 comes from a wrong path. */
const NOT_REGISTERED = new Set<unknown>([40401, 40402, 40403]);

/** Asks a registry that has Confluent's REST API. An outage is a `transient` error, and a refusal a `config` error. */
export class RegistryClient {
  private constructor(
    private readonly urls: string[],
    private readonly options: RequestOptions,
  ) {}

  /** Relative paths start from `folder`. */
  static async open({ url, username, password, tls = {} }: RegistrySettings, folder: string): Promise<RegistryClient> {
    return new RegistryClient(url, {
      ...(await readTlsFiles(tls, folder, `${SETTING}.tls`)),
      auth: username === undefined ? undefined : `${username}:${password}`,
      headers: { accept: "application/vnd.schemaregistry.v1+json, application/json" },
    });
  }

  get shown(): string {
    return `the schema registry at ${this.urls.join(", ")}`;
  }

  /** The answer's JSON, or undefined if the registry does not have what was asked for. The URLs are tried in turn. */
  async get(path: string, signal?: AbortSignal): Promise<unknown> {
    for (const url of this.urls.slice(0, -1)) {
      try {
        return await this.getFrom(url, path, signal);
      } catch (error) {
        if (!isKind(error, "transient")) throw error;
      }
    }
    return this.getFrom(this.urls.at(-1) as string, path, signal);
  }

  private async getFrom(base: string, path: string, signal?: AbortSignal): Promise<unknown> {
    const { status, body } = await this.request(new URL(base + path), signal).catch((cause: unknown) =>
      Promise.reject(networkError(base, cause)),
    );
    const json = parsedOrUndefined(body);
    if (status === 200 && json !== undefined) return json;
    if (status === 404 && NOT_REGISTERED.has(Object(json).error_code)) return undefined;
    throw statusError(base, status);
  }

  private async request(url: URL, signal?: AbortSignal): Promise<{ status: number; body: string }> {
    const proxy = proxyFor(url);
    // Schemas are asked for seldom, so no connection is kept.
    const agent = proxy ? new TunnelAgent(proxy, { timeoutMs: TIMEOUT_MILLIS, ca: this.options.ca as Buffer }) : false;
    const request = (url.protocol === "https:" ? https : http).get(url, { ...this.options, agent, signal });
    const timer = setTimeout(() => request.destroy(new Error("it does not answer")), TIMEOUT_MILLIS);
    try {
      // An error after the headers also ends the body's stream, and is thrown from there.
      const [response] = (await once(request.on("error", noop), "response")) as [IncomingMessage];
      return { status: response.statusCode as number, body: String(await buffer(response)) };
    } finally {
      clearTimeout(timer);
      if (agent) agent.destroy();
    }
  }
}

function noop(): void {}

function statusError(url: string, status: number): StagemergeError {
  const answer = `The schema registry at ${url} answers HTTP ${status}`;
  if (status === 408 || status === 429 || status >= 500) return outage(answer);
  if (status === 401 || status === 403) {
    return new StagemergeError("config", answer, {
      fix: `Check \`username\` and \`password\` in \`${SETTING}\`, and that the user may read the topics' subjects.`,
    });
  }
  return new StagemergeError("config", `${answer}, but not as a registry does`, {
    fix: `Check \`${SETTING}.url\`. Apicurio's ends in /apis/ccompat/v7.`,
  });
}

function networkError(url: string, cause: unknown): StagemergeError {
  if (cause instanceof StagemergeError) return cause;
  const code = codeOf(cause) ?? "";
  const message = `Cannot read the schema registry at ${url}: ${messageOf(cause).trim() || code}`;
  if (!TLS_FAILURE.test(code) && code !== "EPROTO") return outage(message);
  return new StagemergeError("config", message, {
    fix: `Check that it speaks HTTPS there, and name its authority, and any client certificate, in \`${SETTING}.tls\`.`,
  });
}

function outage(message: string): StagemergeError {
  return new StagemergeError("transient", message, { fix: `Check that the registry is up, and \`${SETTING}.url\`.` });
}
