import type { KeyObject } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Bucket, json, type Reply, refusal } from "./object-storage-bucket.js";
import { createOciIdentity, type OciIdentity, signatureFault } from "./oci-identity.js";

export interface SeenRequest {
  operation: "put" | "get" | "delete" | "list" | "lifecycle";
  /** The object's name, or a listing's prefix. */
  name: string;
}

/** `lost-reply`, `stalled-body`, `cut-body` and `flipped-bit` strike after the operation has taken effect. */
export type StorageFault =
  | "error"
  | "throttle"
  | "full"
  | "bucket-not-found"
  | "reset"
  | "stall"
  | "lost-reply"
  | "stalled-body"
  | "cut-body"
  | "flipped-bit";

const REFUSALS: Partial<Record<StorageFault, Reply>> = {
  error: refusal(503, "ServiceUnavailable"),
  throttle: { ...refusal(429, "TooManyRequests"), headers: { "retry-after": "1" } },
  full: refusal(400, "QuotaExceeded"),
  "bucket-not-found": refusal(404, "BucketNotFound"),
};

export const NAMESPACE = "testspace";

const ROUTE = /^\/n\/([^/]+)\/b\/([^/]+)\/(?:(l)|o(?:\/(.+))?)$/;

/** Stands in for OCI Object Storage on loopback. It has one bucket, whose objects are the files in `folder`. */
export class ObjectStorageServer {
  readonly namespace = NAMESPACE;
  /** The bucket, as `oci://bucket@namespace`. */
  readonly url: string;
  readonly folder: string;
  readonly identity: OciIdentity;
  /** The accepted public keys, by key id. */
  readonly keys = new Map<string, KeyObject>();
  /** Every request with a good signature. */
  readonly requests: SeenRequest[] = [];
  /** Chooses a fault for each request, if it likes. */
  faultFor: (request: SeenRequest) => StorageFault | undefined = () => undefined;
  lifecycleRules: object[] | undefined;

  private readonly objects: Bucket;
  private readonly server = createServer((request, response) => {
    this.serve(request, response).catch((error) => send(response, refusal(500, "InternalServerError", String(error))));
  });

  private constructor(
    root: string,
    readonly bucket: string,
  ) {
    this.url = `oci://${bucket}@${NAMESPACE}`;
    this.folder = join(root, this.bucket);
    this.objects = new Bucket(this.folder);
    this.identity = createOciIdentity(root);
    this.keys.set(this.identity.keyId, this.identity.publicKey);
  }

  /** `root` gets the bucket's folder, and a key and a config file that the server accepts. */
  static async start(root: string, bucket = "stage"): Promise<ObjectStorageServer> {
    const storage = new ObjectStorageServer(root, bucket);
    await once(storage.server.listen(0, "127.0.0.1"), "listening");
    return storage;
  }

  /** The OCI settings that reach this server. */
  get settings(): { configFile: string; endpoint: string } {
    const { port } = this.server.address() as AddressInfo;
    return { configFile: this.identity.configFile, endpoint: `http://127.0.0.1:${port}` };
  }

  /** The next requests meet these faults, one each. */
  failNext(...faults: StorageFault[]): void {
    this.faultFor = () => faults.shift();
  }

  async stop(): Promise<void> {
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.server.closeAllConnections();
    await closed;
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await buffer(request);
    const unsigned = signatureFault(request, this.keys);
    if (unsigned) return send(response, refusal(401, "NotAuthenticated", unsigned));
    const { pathname, searchParams } = new URL(request.url ?? "", "http://127.0.0.1");
    const [, namespace, bucket, lifecycle, object] = ROUTE.exec(pathname) ?? [];
    const operation = object ? request.method?.toLowerCase() : lifecycle ? "lifecycle" : "list";
    const name = object ? decodeURIComponent(object) : (searchParams.get("prefix") ?? "");
    const seen = { operation, name } as SeenRequest;
    this.requests.push(seen);
    if (namespace !== this.namespace || bucket !== this.bucket) return send(response, refusal(404, "BucketNotFound"));

    const rules = this.lifecycleRules;
    const operations = {
      put: () => this.objects.put(name, body, request.headers),
      get: () => this.objects.get(name),
      delete: () => this.objects.delete(name),
      list: () => this.objects.list(searchParams),
      lifecycle: () => (rules ? json(200, { items: rules }) : refusal(404, "LifecyclePolicyNotFound")),
    };
    answer(response, operations[seen.operation], this.faultFor(seen));
  }
}

function answer(response: ServerResponse, operate: () => Reply, fault: StorageFault | undefined): void {
  if (fault === "stall") return;
  const reply = fault === "reset" ? undefined : ((fault && REFUSALS[fault]) ?? operate());
  if (!reply || fault === "lost-reply") response.destroy();
  else if (reply.body?.length && (fault === "stalled-body" || fault === "cut-body")) {
    response.writeHead(reply.status, { ...reply.headers, "content-length": reply.body.length });
    response.write(reply.body.subarray(0, reply.body.length / 2), () => fault === "cut-body" && response.destroy());
  } else if (reply.body && reply.headers?.["content-md5"] && fault === "flipped-bit") {
    send(response, { ...reply, body: Buffer.from(reply.body.map((byte, index) => (index === 0 ? byte ^ 1 : byte))) });
  } else send(response, reply);
}

function send(response: ServerResponse, { status, headers, body }: Reply): void {
  response.writeHead(status, { ...headers, "content-length": body?.length ?? 0 }).end(body);
}
