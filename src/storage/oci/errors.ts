import { type ErrorKind, StagemergeError } from "../../model/errors.js";
import { ConnectionError } from "../http/exchange.js";

/** Object Storage answered, and not with success. */
export class Refusal extends Error {
  private constructor(
    readonly status: number,
    readonly code: string | undefined,
    readonly retryAfterMs: number,
    message: string,
  ) {
    super(message);
  }

  static async from(response: Response): Promise<Refusal> {
    const { code, message } = detailsIn(await response.text());
    const requestId = response.headers.get("opc-request-id");
    const parts = [`HTTP ${response.status}`, code, message && `(${message})`, requestId && `[request ${requestId}]`];
    const retryAfterMs = Number(response.headers.get("retry-after")) * 1000 || 0;
    return new Refusal(response.status, code, retryAfterMs, parts.filter(Boolean).join(" "));
  }
}

/** A proxy's error page is not JSON, and then the status says it all. */
function detailsIn(body: string): { code?: string; message?: string } {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return {};
  }
}

/** The bytes that came are not those that were stored. */
export class ChecksumMismatch extends Error {
  override readonly message = "its bytes do not match its MD5";
}

export type RequestError = Refusal | ConnectionError | ChecksumMismatch;

const TRANSIENT_STATUSES = [408, 429, 500, 502, 503, 504];
const TRANSIENT_CODES = ["IncorrectState", "ConcurrentObjectUpdate", "UnmatchedContentMD5"];
const FULL_CODES = ["QuotaExceeded", "LimitExceeded", "StorageLimitExceeded"];

export function isRequestError(error: unknown): error is RequestError {
  return error instanceof Refusal || error instanceof ConnectionError || error instanceof ChecksumMismatch;
}

export function isRefusal(error: unknown, code: string): boolean {
  return error instanceof Refusal && error.code === code;
}

/** BucketNotFound is retried too, since Object Storage is known to return it now and then for a bucket that exists. */
export function isWorthRetrying(error: RequestError): boolean {
  return !(error instanceof Refusal) || isTransient(error) || error.code === "BucketNotFound";
}

/** Builds the error that the user sees. `hasWorked` means that these settings have worked before, so are not wrong. */
export function explain(error: RequestError, action: string, hasWorked: boolean): StagemergeError {
  const [kind, fix] = diagnose(error, hasWorked ? "transient" : "store");
  return new StagemergeError(kind, `Cannot ${action}: ${error.message}`, { fix, cause: error });
}

function diagnose(error: RequestError, settingsKind: ErrorKind): [kind: ErrorKind, fix: string] {
  if (error instanceof ChecksumMismatch)
    return ["damaged", "Restore the object, or check what lies between here and OCI."];
  if (error instanceof ConnectionError) {
    if (/CERT|UNABLE_TO_VERIFY/.test(error.code ?? "")) {
      return [settingsKind, "Check the endpoint, or name your network's certificate authority in NODE_EXTRA_CA_CERTS."];
    }
    return ["transient", "Check the network, and the region or endpoint."];
  }
  if (isTransient(error)) return ["transient", "Try again later."];
  // The reply to the last step of an upload was lost, or a lifecycle rule has aborted it.
  if (error.code === "NoSuchUpload") return ["transient", "Try again."];
  if (FULL_CODES.includes(error.code ?? "")) return ["transient", "Free some space, or have the quota raised."];
  if (error.status === 401) {
    const fix = "Check the profile's key and fingerprint and this machine's clock, or renew the session token.";
    return [settingsKind, fix];
  }
  if (error.code === "BucketNotFound") {
    return [settingsKind, "Check the bucket, namespace and region, and that a policy lets you manage objects there."];
  }
  return ["store", "Check the policies and retention rules of the bucket."];
}

function isTransient({ status, code = "" }: Refusal): boolean {
  return TRANSIENT_STATUSES.includes(status) || TRANSIENT_CODES.includes(code);
}
