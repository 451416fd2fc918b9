import type { KeyObject } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Bucket, json, type Reply, refusal } from "./object-storage-bucket.js";
import { Uploads } from "./object-storage-uploads.js";
import { createOciIdentity, type OciIdentity, signatureFault } from "./oci-identity.js";

export interface SeenRequest {
  operation:
    | "put"
    | "get"
    | "delete"
    | "list"
    | "lifecycle"
    | "begin-upload"
    | "put-part"
    | "commit-upload"
    | "abort-upload";
  /** The object's name, or a listing's prefix. */
  name: string;
  /** The `Range` header, where there is one. */
  range?: string;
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

const ROUTE = /^\/n\/([^/]+)\/b\/([^/]+)\/([lou])(?:\/(.+))?$/;

/** By the method, and the path after the bucket. */
const OPERATIONS: Record<string, SeenRequest["operation"]> = {
  "PUT o/name": "put",
  "GET o/name": "get",
  "DELETE o/name": "delete",
  "GET o": "list",
  "GET l": "lifecycle",
  "POST u": "begin-upload",
  "PUT u/name": "put-part",
  "POST u/name": "commit-upload",
  "DELETE u/name": "abort-upload",
};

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
  readonly uploads: Uploads;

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
    this.uploads = new Uploads(this.objects);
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
    const unsigned = signatureFault(request, this.keys, request.method === "POST" ? body : undefined);
    if (unsigned) return send(response, refusal(401, "NotAuthenticated", unsigned));
    const { pathname, searchParams } = new URL(request.url ?? "", "http://127.0.0.1");
    const [, namespace, bucket, kind, object] = ROUTE.exec(pathname) ?? [];
    const operation = OPERATIONS[`${request.method} ${kind}${object ? "/name" : ""}`];
    if (!operation) return send(response, refusal(404, "NotFound"));
    const name = object ? decodeURIComponent(object) : (searchParams.get("prefix") ?? "");
    const { range } = request.headers;
    const seen: SeenRequest = { operation, name, ...(range && { range }) };
    this.requests.push(seen);
    if (namespace !== this.namespace || bucket !== this.bucket) return send(response, refusal(404, "BucketNotFound"));

    const rules = this.lifecycleRules;
    const operations = {
      put: () => this.objects.put(name, body, request.headers),
      get: () => this.objects.get(name, range),
      delete: () => this.objects.delete(name),
      list: () => this.objects.list(searchParams),
      "begin-upload": () => this.uploads.begin(body),
      "put-part": () => this.uploads.putPart(name, searchParams, body, request.headers),
      "commit-upload": () => this.uploads.commit(name, searchParams, body),
      "abort-upload": () => this.uploads.abort(name, searchParams),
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
