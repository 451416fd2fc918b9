import { type ErrorKind, messageOf, StagemergeError } from "../../model/errors.js";
import { ConnectionError } from "../http/exchange.js";

/** What the SDK adds to an error once a reply has come. */
interface SdkError extends Error {
  Code?: string;
  $metadata?: { httpStatusCode?: number; requestId?: string };
  $response?: { headers?: Record<string, string> };
}

/** The server answered, and not with success. The SDK's own error is not kept, since it can hold the session token. */
export class Refusal extends Error {
  readonly code: string | undefined;
  /** The bucket's region, where the server names it. */
  readonly region: string | undefined;

  constructor(
    readonly status: number,
    { Code, message, $metadata, $response }: SdkError,
  ) {
    // Without a code, the body is not S3's, and the message is the XML parser's.
    const said = Code ? [Code, `(${message})`] : status < 300 ? ["with a body that is not S3's"] : [];
    super([`HTTP ${status}`, ...said, ...($metadata?.requestId ? [`[request ${$metadata.requestId}]`] : [])].join(" "));
    this.code = Code;
    this.region = $response?.headers?.["x-amz-bucket-region"];
  }
}

/** The SDK found no keys to sign with. */
export class NoCredentials extends Error {
  constructor(cause: unknown) {
    // A profile's `credential_process` may have a secret among its arguments or in its output.
    const reason = messageOf(cause).replace(/^Command failed.*/s, "the profile's credential_process failed");
    super(`there are no AWS credentials: ${reason}`);
  }
}

export type RequestError = Refusal | ConnectionError | NoCredentials;

export const FIX_ENDPOINT = "Check that AWS_ENDPOINT_URL names the server's S3 port.";
export const FIX_CREATE_ONLY =
  "Use a server that honours `If-None-Match: *` on PutObject, with no proxy or gateway between that drops it.";

const TRANSIENT_STATUSES = [408, 429, 500, 502, 503, 504];
const TRANSIENT_CODES = [
  ...["ConditionalRequestConflict", "OperationAborted", "InternalError", "SlowDown", "RequestTimeout"],
  ...["IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch"],
];
const KEY_CODES = [
  "InvalidAccessKeyId",
  "SignatureDoesNotMatch",
  "ExpiredToken",
  "InvalidToken",
  "TokenRefreshRequired",
];
const REGION_CODES = ["PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"];

/** Undefined for an error that did not come from the server or the way to it. */
export function asRequestError(error: unknown): RequestError | undefined {
  if (error instanceof Refusal || error instanceof ConnectionError || error instanceof NoCredentials) return error;
  const status = (error as SdkError | undefined)?.$metadata?.httpStatusCode;
  return status === undefined ? undefined : new Refusal(status, error as SdkError);
}

/** Whether the server refused with one of these codes or statuses. */
export function isRefusal(error: unknown, ...reasons: (string | number)[]): boolean {
  const refusal = asRequestError(error);
  return refusal instanceof Refusal && (reasons.includes(refusal.status) || reasons.includes(refusal.code ?? ""));
}

/** After RequestTimeTooSkewed, the SDK signs with the server's time. */
export function isWorthRetrying(error: unknown): boolean {
  return error instanceof ConnectionError || isTransient(error) || isRefusal(error, "RequestTimeTooSkewed");
}

/** Builds the error that the user sees. `hasWorked` means that these settings have worked before, so are not wrong. */
export function explain(error: RequestError, action: string, hasWorked: boolean): StagemergeError {
  const [kind, fix] = diagnose(error, hasWorked ? "transient" : "config");
  return new StagemergeError(kind, `Cannot ${action}: ${error.message}`, { fix, cause: error });
}

function diagnose(error: RequestError, settingsKind: ErrorKind): [kind: ErrorKind, fix: string] {
  if (error instanceof NoCredentials) {
    return [
      settingsKind,
      "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give this machine a role.",
    ];
  }
  if (error instanceof ConnectionError) {
    if (/CERT|UNABLE_TO_VERIFY|EPROTO/.test(error.code ?? "")) {
      return [
        settingsKind,
        "Check AWS_ENDPOINT_URL, or name your network's certificate authority in NODE_EXTRA_CA_CERTS.",
      ];
    }
    return ["transient", "Check the network, and AWS_REGION or AWS_ENDPOINT_URL."];
  }
  if (isTransient(error)) return ["transient", "Try again later."];
  // The reply to the last step of an upload was lost, or a lifecycle rule has aborted it.
  if (isRefusal(error, "NoSuchUpload")) return ["transient", "Try again."];
  if (isRefusal(error, 507, "QuotaExceeded")) return ["transient", "Free some space, or have the quota raised."];
  if (isRefusal(error, 401, "RequestTimeTooSkewed", ...KEY_CODES)) {
    return [settingsKind, "Check the access key, its secret and this machine's clock, or renew the session token."];
  }
  if (isRefusal(error, 301, 307, ...REGION_CODES)) {
    return [settingsKind, `Set AWS_REGION to ${error.region ?? "the bucket's region"}.`];
  }
  if (isRefusal(error, "NoSuchBucket", "InvalidBucketName")) {
    return ["store", "Create the bucket, or check its name and AWS_ENDPOINT_URL."];
  }
  if (error.code === undefined) return [settingsKind, FIX_ENDPOINT];
  if (error.status === 501) return ["store", FIX_CREATE_ONLY];
  if (error.status === 403) {
    const rights = "s3:GetObject, s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload";
    return [
      "store",
      `Allow s3:ListBucket on the bucket, and ${rights} under the prefix. Reading needs only the first two.`,
    ];
  }
  return ["store", "Check the bucket's policy, lifecycle rules, encryption and Object Lock."];
}

function isTransient(error: unknown): boolean {
  return isRefusal(error, ...TRANSIENT_STATUSES, ...TRANSIENT_CODES);
}
