import { type ErrorKind, StagemergeError } from "../../model/errors.js";
import { ConnectionFault } from "./http.js";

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

export type Fault = Refusal | ConnectionFault | ChecksumMismatch;

const PASSING_STATUSES = [408, 429, 500, 502, 503, 504];
const PASSING_CODES = ["IncorrectState", "ConcurrentObjectUpdate", "UnmatchedContentMD5"];
const FULL_CODES = ["QuotaExceeded", "LimitExceeded", "StorageLimitExceeded"];

export function isFault(error: unknown): error is Fault {
  return error instanceof Refusal || error instanceof ConnectionFault || error instanceof ChecksumMismatch;
}

export function isRefusal(error: unknown, code: string): boolean {
  return error instanceof Refusal && error.code === code;
}

/** BucketNotFound is among them because Object Storage is known to give it now and then for a bucket that exists. */
export function isWorthRetrying(fault: Fault): boolean {
  return !(fault instanceof Refusal) || isPassing(fault) || fault.code === "BucketNotFound";
}

/** `hasWorked` says that the same settings have served before, and so are not simply wrong. */
export function explain(fault: Fault, action: string, hasWorked: boolean): StagemergeError {
  const [kind, fix] = diagnose(fault, hasWorked ? "transient" : "store");
  return new StagemergeError(kind, `Cannot ${action}: ${fault.message}`, { fix, cause: fault });
}

function diagnose(fault: Fault, settingsKind: ErrorKind): [kind: ErrorKind, fix: string] {
  if (fault instanceof ChecksumMismatch)
    return ["damaged", "Restore the object, or check what lies between here and OCI."];
  if (fault instanceof ConnectionFault) {
    if (/CERT|UNABLE_TO_VERIFY/.test(fault.code ?? "")) {
      return [settingsKind, "Check the endpoint, or name your network's certificate authority in NODE_EXTRA_CA_CERTS."];
    }
    return ["transient", "Check the network, and the region or endpoint."];
  }
  if (isPassing(fault)) return ["transient", "Try again later."];
  if (FULL_CODES.includes(fault.code ?? "")) return ["transient", "Free some space, or have the quota raised."];
  if (fault.status === 401) {
    return [
      settingsKind,
      "Check the profile's key and fingerprint and this machine's clock, or renew the session token.",
    ];
  }
  if (fault.code === "BucketNotFound") {
    return [settingsKind, "Check the bucket, namespace and region, and that a policy lets you manage objects there."];
  }
  return ["store", "Check the policies and retention rules of the bucket."];
}

function isPassing({ status, code = "" }: Refusal): boolean {
  return PASSING_STATUSES.includes(status) || PASSING_CODES.includes(code);
}
