import common, { type HttpRequest } from "oci-common";
import { ObjectStorageClient } from "oci-objectstorage/lib/client.js";
import { StagemergeError } from "../../model/errors.js";
import { pause, retryPolicy } from "../../model/retry.js";
import type { OciSettings } from "../../settings/oci-settings.js";
import { exchange, wholeBody } from "../http/exchange.js";
import { proxyFor, TunnelAgent } from "../http/proxy.js";
import { RETRIES, TIMING, type Timing } from "../http/timing.js";
import { type Credentials, loadCredentials } from "./credentials.js";
import { explain, isRequestError, isWorthRetrying, Refusal } from "./errors.js";
import { signedHeaders } from "./signer.js";

/** Makes one call of the SDK, without retries. Fails with a `RequestError`. */
export type Sdk = <T>(call: (client: ObjectStorageClient) => Promise<T>) => Promise<T>;

/** Properties of the SDK's client, which works out a region's endpoint itself. */
type Address = { endpoint: string } | { regionId: string };

const LONGEST_RETRY_AFTER_MS = 30_000;

/** Runs calls of the OCI SDK with our own signing, time limits and retries, in place of the SDK's. */
export class ObjectStorage {
  private hasWorked = false;
  private tunnel: TunnelAgent | undefined;

  private constructor(
    private readonly credentials: Credentials,
    private readonly address: Address,
    private readonly timing: Timing,
  ) {}

  static async open(settings: OciSettings, timing = TIMING): Promise<ObjectStorage> {
    const credentials = await loadCredentials(settings);
    return new ObjectStorage(credentials, addressOf(settings.endpoint, credentials.region), timing);
  }

  /** `operation` may run several times. `action` completes the words "Cannot ..." if it fails. */
  async call<T>(action: string, operation: (sdk: Sdk) => Promise<T>): Promise<T> {
    try {
      const withRetry = retryPolicy(RETRIES, shouldRetry, this.timing.firstPauseMs);
      const result = await withRetry(() => operation((call) => this.send(call)));
      this.hasWorked = true;
      return result;
    } catch (error) {
      throw this.explain(action, error);
    }
  }

  explain(action: string, error: unknown): unknown {
    return isRequestError(error) ? explain(error, action, this.hasWorked) : error;
  }

  /** Failures go straight to the caller: the SDK would print each, an expected 404 too, and lose its details. */
  private send<T>(call: (client: ObjectStorageClient) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const send = (request: HttpRequest): Promise<Response> =>
        new Promise((succeed) => this.signAndSend(request).then(succeed, reject));
      const circuitBreaker = new common.CircuitBreaker({ disableClientCircuitBreaker: true });
      const client = new ObjectStorageClient({ httpClient: { send } }, { circuitBreaker });
      call(Object.assign(client, this.address)).then(resolve, reject);
    });
  }

  private async signAndSend({ method, uri, headers, body }: HttpRequest): Promise<Response> {
    const request = { method, url: new URL(uri), headers: Object.fromEntries(headers) };
    // Object Storage wants a POST's body signed, and an upload's not.
    const signedBody = method === "POST" ? Buffer.from(body) : undefined;
    const signed = signedHeaders({ ...request, body: signedBody }, await this.credentials.signingKey());
    const { silenceMs } = this.timing;
    const proxy = proxyFor(request.url);
    if (proxy) this.tunnel ??= new TunnelAgent(proxy, { timeoutMs: silenceMs });
    const reply = await exchange({ ...request, headers: signed, body, agent: proxy && this.tunnel }, silenceMs);
    // The SDK would print this one as it parses it.
    delete reply.headers["content-range"];
    const content = method === "GET" ? reply.body : await wholeBody(reply.body);
    const response = new Response(reply.status === 204 ? null : content, reply);
    if (!response.ok) throw await Refusal.from(response);
    return response;
  }
}

/** Decides whether a failed call is tried again, after waiting as long as the server's Retry-After asks. */
async function shouldRetry(error: Error): Promise<boolean> {
  if (error instanceof Refusal) await pause(Math.min(error.retryAfterMs, LONGEST_RETRY_AFTER_MS));
  return isRequestError(error) && isWorthRetrying(error);
}

function addressOf(endpoint: string | undefined, region: string | undefined): Address {
  if (endpoint !== undefined) {
    const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
    if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return { endpoint: url.origin };
    throw new StagemergeError("config", "The Object Storage endpoint is not just a scheme, a host and a port", {
      fix: "Write it as https://objectstorage.REGION.oraclecloud.com, or leave it out.",
    });
  }
  if (!region || !/^[a-z0-9-]+$/i.test(region)) {
    throw new StagemergeError("config", region ? `"${region}" is not an OCI region` : "No OCI region is set", {
      fix: "Give the bucket's region, such as eu-frankfurt-1, in the OCI profile or the settings.",
    });
  }
  return { regionId: region.toLowerCase() };
}
