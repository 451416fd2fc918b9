import { createHash, sign } from "node:crypto";
import type { OciSettings } from "../../settings/oci-settings.js";
import { type Credentials, loadCredentials, type SigningKey } from "./credentials.js";

export interface UnsignedRequest {
  method: string;
  url: URL;
  headers: Record<string, string>;
  /** The body is left out where the signature must not cover it, as in Object Storage's uploads. */
  body?: Buffer;
}

/** Signs a request, and returns all headers to send. Call it for each attempt, since a signature lasts five minutes. */
export type Signer = (request: UnsignedRequest) => Promise<Record<string, string>>;

/** Credentials are read at the first request, and again at the next if that fails. */
export function ociSigner(settings: OciSettings): Signer {
  let credentials: Promise<Credentials> | undefined;
  return async (request) => {
    credentials ??= loadCredentials(settings).catch((error: unknown) => {
      credentials = undefined;
      throw error;
    });
    return signedHeaders(request, await (await credentials).signingKey());
  };
}

/** OCI's request signature, version 1. The SDK's own signer cannot sign a binary body. */
export function signedHeaders(request: UnsignedRequest, { keyId, privateKey }: SigningKey): Record<string, string> {
  const { method, url, body } = request;
  const given = Object.fromEntries(new Headers(request.headers));
  const date = new Date().toUTCString();
  const ofBody = body && /^(POST|PUT|PATCH)$/i.test(method) ? bodyHeaders(body, given["content-type"]) : {};
  const target = `${method.toLowerCase()} ${url.pathname}${url.search}`;
  const covered = Object.entries({ date, "(request-target)": target, host: url.host, ...ofBody });

  const text = covered.map(([name, value]) => `${name}: ${value}`).join("\n");
  const signature = sign("sha256", Buffer.from(text), privateKey).toString("base64");
  const names = covered.map(([name]) => name).join(" ");
  const authorization = `Signature version="1",keyId="${keyId}",algorithm="rsa-sha256",headers="${names}",signature="${signature}"`;
  return { ...given, date, host: url.host, ...ofBody, authorization };
}

function bodyHeaders(body: Buffer, contentType = "application/json"): Record<string, string> {
  return {
    "content-length": String(body.length),
    "content-type": contentType,
    "x-content-sha256": createHash("sha256").update(body).digest("base64"),
  };
}
