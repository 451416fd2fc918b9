import { resolve } from "node:path";
import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";
import type { DataStreamSettings } from "../../settings/data-stream-settings.js";
import { readCertificates } from "../../settings/read-file.js";
import type { Settings } from "../../settings/settings.js";

/** Where a stream is, and what every request to it carries. */
export interface Endpoint {
  url: URL;
  /** The URL as messages show it: without the query, which may hold a proxy's token. */
  shown: string;
  request: { ca?: Buffer; auth?: string };
  timeout: number;
}

const UNTRUSTED = /CERT|UNABLE_TO_VERIFY/;

export function streamSettingsOf({ source }: Settings): DataStreamSettings {
  if (source.dataStream) return source.dataStream;
  throw new StagemergeError("config", "No data stream is configured", { fix: "Set `source.dataStream`." });
}

export async function endpointOf(settings: Settings): Promise<Endpoint> {
  const { url: whole, host, port = 443, stream = "", user, password, ca, timeout } = streamSettingsOf(settings);
  const url = new URL(whole ?? `wss://${host}:${port}/services/v2/stream/${encodeURIComponent(stream)}`);
  const request = {
    ca: ca === undefined ? undefined : await readCertificates(resolve(settings.folder, ca)),
    auth: user === undefined ? undefined : `${user}:${password}`,
  };
  return { url, shown: url.origin + url.pathname, request, timeout };
}

/** The server was reached, but would not send from the requested position. Its reasons are not documented. */
export class Refusal extends StagemergeError {}

export function statusError({ shown, request }: Endpoint, status: number): StagemergeError {
  const answer = `${shown} answers HTTP ${status}`;
  if (status === 401 || status === 403) {
    const cause = request.auth ? "the user or password is wrong, or the user may not read it" : "it needs a password";
    return new StagemergeError("config", `${answer}: ${cause}`, {
      fix: "Check `user` and `password` in `source.dataStream`. They are sent by Basic authentication.",
    });
  }
  if (status === 404) {
    return new Refusal("config", `${answer}: there is no such stream`, {
      fix: "Check the stream's name and letter case, and that the port is the Distribution Service's.",
    });
  }
  if ([408, 429, 502, 503, 504].includes(status)) return outage(answer);
  return new Refusal(status >= 500 ? "transient" : "config", answer, {
    fix: "Check the URL against the stream's AsyncAPI document, and see the Distribution Service's log.",
  });
}

export function networkError({ shown }: Endpoint, cause: unknown): StagemergeError {
  const code = codeOf(cause) ?? "";
  if (UNTRUSTED.test(code)) {
    return new StagemergeError("config", `The certificate of ${shown} is not trusted: ${messageOf(cause)}`, {
      fix: "Give `source.dataStream.ca` the PEM file of the authority that signed it, and use a host name that it lists.",
      cause,
    });
  }
  if (code === "EPROTO" || code === "ERR_SSL_WRONG_VERSION_NUMBER") {
    return new StagemergeError("config", `${shown} does not speak TLS`, {
      fix: "Check the port. For a deployment without TLS, give a whole `url` that starts with ws://.",
      cause,
    });
  }
  return outage(`Cannot read ${shown}: ${messageOf(cause) || code}`);
}

export function outage(message: string): StagemergeError {
  return new StagemergeError("transient", message, { fix: "Check that the Distribution Service is up and in reach." });
}
