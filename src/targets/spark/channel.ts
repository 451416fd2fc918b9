import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";
import type { Endpoint } from "../../settings/jdbc-url.js";

/** Carries Thrift messages, one exchange at a time. It connects on first use. */
export interface Channel {
  exchange(request: Buffer): Promise<Buffer>;
  /** Also ends an exchange that is under way. */
  close(): void;
}

/** Signs one request, and returns the headers to send with it. */
export type Signer = (request: {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body: Buffer;
}) => Promise<Record<string, string>>;

export interface ChannelOptions {
  endpoint: Endpoint;
  signer?: Signer;
  /** PEM certificates to trust in place of Node's. */
  ca?: string | Buffer;
  /** Whether a session has opened with these settings before. If so, a refusal may be temporary. */
  hasWorked?: () => boolean;
}

/** The server answered, and did not let the user in. */
export class RefusedLogin extends StagemergeError {}

/** OpenSSL's and Node's codes for a certificate that fails its check. */
const UNTRUSTED = /CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$/;

export function channelError({ identity }: Endpoint, cause: unknown): StagemergeError {
  if (cause instanceof StagemergeError) return cause;
  if (UNTRUSTED.test(codeOf(cause) ?? "")) {
    return new StagemergeError("config", `The certificate of ${identity} is not trusted: ${messageOf(cause)}`, {
      fix: "Check the host in `engine.url`. If a private authority signed the certificate, name its PEM file in NODE_EXTRA_CA_CERTS.",
      cause,
    });
  }
  return new StagemergeError("transient", `No answer from ${identity}: ${messageOf(cause) || codeOf(cause)}`, {
    fix: "Check that the cluster is running, and that `engine.url` has its host, port, transportMode and ssl.",
    cause,
  });
}
