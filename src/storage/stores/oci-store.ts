import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { StagemergeError } from "../../model/errors.js";
import type { Store, StoredObject } from "../../model/store.js";
import type { OciSettings } from "../../settings/oci-settings.js";
import { type BucketUrl, parseBucketUrl } from "../oci/bucket-url.js";
import { ChecksumMismatch, isRefusal } from "../oci/errors.js";
import { mayExpire } from "../oci/lifecycle.js";
import type { ObjectStorage, Sdk, Timing } from "../oci/object-storage.js";

export interface ObjectDetails {
  path: string;
  size: number;
  /** The MD5 in Base64. For an object uploaded in parts, it is a hash of their hashes, then `-` and their number. */
  md5: string | undefined;
  /** Changes whenever the object is written. */
  etag: string | undefined;
}

/** A listing's first page is small, because callers often want only the first name. */
const FIRST_PAGE = 16;
const FULL_PAGE = 1000;

/** Reads the credentials, and sends nothing to the bucket yet. */
export async function openOciStore(url: string, settings: OciSettings, timing?: Timing): Promise<OciStore> {
  const location = parseBucketUrl(url);
  const { ObjectStorage } = await import("../oci/object-storage.js");
  return new OciStore(location, await ObjectStorage.open(settings, timing));
}

/** A store under a prefix of an OCI Object Storage bucket. */
export class OciStore implements Store {
  private readonly bucket: Omit<BucketUrl, "prefix">;
  private readonly prefix: string;

  constructor(
    { prefix, ...bucket }: BucketUrl,
    private readonly service: ObjectStorage,
  ) {
    this.bucket = bucket;
    this.prefix = prefix;
  }

  putIfAbsent(path: string, bytes: Uint8Array): Promise<boolean> {
    const upload = uploadOf(bytes);
    return this.service.call(`write ${this.locate(path)}`, async (sdk) => {
      try {
        await sdk((client) => client.putObject({ ...this.object(path), ...upload, ifNoneMatch: "*" }));
        return true;
      } catch (error) {
        if (!isRefusal(error, "IfNoneMatchFailed")) throw error;
        // What is there may be our own write, whose reply was lost.
        const existing = await this.download(sdk, path);
        if (!existing) throw new StagemergeError("transient", `${this.locate(path)} was removed while being written`);
        return (await buffer(existing)).equals(bytes);
      }
    });
  }

  async put(path: string, bytes: Uint8Array): Promise<void> {
    await this.service.call(`write ${this.locate(path)}`, (sdk) =>
      sdk((client) => client.putObject({ ...this.object(path), ...uploadOf(bytes) })),
    );
  }

  async putFile(path: string, file: string): Promise<void> {
    await this.put(path, await readFile(file));
  }

  async getRange(path: string, start: number, length: number): Promise<Buffer | undefined> {
    return (await this.get(path))?.subarray(start, start + length);
  }

  async *listObjects(folder: string): AsyncIterable<StoredObject> {
    for await (const { path, size } of this.listDetailed(folder)) yield { path, size, modified: Date.now() };
  }

  get(path: string): Promise<Buffer | undefined> {
    return this.service.call(`read ${this.locate(path)}`, async (sdk) => {
      const chunks = await this.download(sdk, path);
      return chunks && buffer(chunks);
    });
  }

  /** Streams an object of any size. An error after the first byte is not retried; the MD5 is checked after the last. */
  async *stream(path: string): AsyncIterable<Buffer> {
    const action = `read ${this.locate(path)}`;
    const chunks = await this.service.call(action, (sdk) => this.download(sdk, path));
    if (!chunks) throw new StagemergeError("transient", `Cannot ${action}: there is no such object`);
    try {
      yield* chunks;
    } catch (error) {
      throw this.service.explain(action, error);
    }
  }

  async *list(folder: string): AsyncIterable<string> {
    for await (const { path } of this.listDetailed(folder)) yield path;
  }

  /** Like `list`. The folder `""` is the whole prefix. */
  async *listDetailed(folder: string): AsyncIterable<ObjectDetails> {
    // The SDK does not escape query values.
    const prefix = encodeURIComponent(folder === "" ? this.prefix : `${this.prefix}${folder}/`);
    let start = "";
    do {
      const limit = start ? FULL_PAGE : FIRST_PAGE;
      const request = { ...this.bucket, prefix, start, limit, fields: "name,size,md5,etag" };
      const { listObjects: page } = await this.service.call(`list ${this.locate(folder)}`, (sdk) =>
        sdk((client) => client.listObjects(request)),
      );
      for (const { name, size = 0, md5, etag } of page.objects) {
        // The console and Spark mark a folder with an empty object.
        if (!name.endsWith("/")) yield { path: name.slice(this.prefix.length), size, md5, etag };
      }
      start = encodeURIComponent(page.nextStartWith ?? "");
    } while (start);
  }

  async delete(path: string): Promise<void> {
    await this.service.call(`delete ${this.locate(path)}`, (sdk) =>
      sdk((client) => client.deleteObject(this.object(path))).catch(absentOn("ObjectNotFound")),
    );
  }

  locate(path: string): string {
    return `oci://${this.bucket.bucketName}@${this.bucket.namespaceName}/${this.prefix}${path}`;
  }

  /** The names of the bucket's lifecycle rules that may delete or archive this store's objects. */
  async expiryRules(): Promise<string[]> {
    const reply = await this.service.call(`read the lifecycle rules of bucket ${this.bucket.bucketName}`, (sdk) =>
      sdk((client) => client.getObjectLifecyclePolicy(this.bucket)).catch(absentOn("LifecyclePolicyNotFound")),
    );
    const rules = reply?.objectLifecyclePolicy.items ?? [];
    return rules.filter((rule) => mayExpire(rule, this.prefix)).map(({ name }) => name);
  }

  private async download(sdk: Sdk, path: string): Promise<AsyncIterable<Buffer> | undefined> {
    const reply = await sdk((client) => client.getObject(this.object(path))).catch(absentOn("ObjectNotFound"));
    return reply && checked(reply.value as AsyncIterable<Uint8Array>, reply.contentMd5);
  }

  private object(path: string): { namespaceName: string; bucketName: string; objectName: string } {
    return { ...this.bucket, objectName: this.prefix + path };
  }
}

function uploadOf(bytes: Uint8Array): {
  putObjectBody: Uint8Array;
  contentLength: number;
  contentType: string;
  contentMD5: string;
} {
  const contentMD5 = createHash("md5").update(bytes).digest("base64");
  return { putObjectBody: bytes, contentLength: bytes.length, contentType: "application/octet-stream", contentMD5 };
}

/** Turns "not found" into undefined. It goes by the code, since a missing bucket or a missing right is a 404 too. */
function absentOn(code: string): (error: unknown) => undefined {
  return (error) => {
    if (!isRefusal(error, code)) throw error;
  };
}

/** Verifies the chunks against the object's MD5. An object that was uploaded in parts has none. */
async function* checked(chunks: AsyncIterable<Uint8Array>, md5: string | undefined): AsyncIterable<Buffer> {
  const hash = createHash("md5");
  for await (const chunk of chunks) {
    hash.update(chunk);
    yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
  }
  if (md5 && hash.digest("base64") !== md5) throw new ChecksumMismatch();
}
