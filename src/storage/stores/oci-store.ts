import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import type { Range } from "oci-common";
import { StagemergeError } from "../../model/errors.js";
import type { OciSettings } from "../../settings/oci-settings.js";
import type { Timing } from "../http/timing.js";
import { type BucketUrl, parseBucketUrl } from "../oci/bucket-url.js";
import { ChecksumMismatch, isRefusal, Refusal } from "../oci/errors.js";
import { mayExpire } from "../oci/lifecycle.js";
import type { ObjectStorage, Sdk } from "../oci/object-storage.js";
import { type BucketObject, type BucketStore, FIRST_PAGE, FULL_PAGE, lastByte } from "./bucket-store.js";
import { type MultipartUpload, uploadFile } from "./upload-file.js";

const CONTENT_TYPE = "application/octet-stream";

/** Reads the credentials, and sends nothing to the bucket yet. */
export async function openOciStore(url: string, settings: OciSettings, timing?: Timing): Promise<OciStore> {
  const location = parseBucketUrl(url);
  const { ObjectStorage } = await import("../oci/object-storage.js");
  return new OciStore(location, await ObjectStorage.open(settings, timing));
}

/** A store under a prefix of an OCI Object Storage bucket. */
export class OciStore implements BucketStore {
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

  putFile(path: string, file: string): Promise<void> {
    return uploadFile(file, { putWhole: (bytes) => this.put(path, bytes), begin: () => this.beginUpload(path) });
  }

  getRange(path: string, start: number, length: number): Promise<Buffer | undefined> {
    const request = { ...this.object(path), range: { startByte: start, endByte: lastByte(start, length) } as Range };
    return this.service.call(`read ${this.locate(path)}`, async (sdk) => {
      try {
        const reply = await sdk((client) => client.getObject(request)).catch(absentOn("ObjectNotFound"));
        return reply && (await buffer(reply.value as AsyncIterable<Uint8Array>)).subarray(0, length);
      } catch (error) {
        if (error instanceof Refusal && error.status === 416) return Buffer.alloc(0);
        throw error;
      }
    });
  }

  get(path: string): Promise<Buffer | undefined> {
    return this.service.call(`read ${this.locate(path)}`, async (sdk) => {
      const chunks = await this.download(sdk, path);
      return chunks && buffer(chunks);
    });
  }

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
    for await (const { path } of this.listObjects(folder)) yield path;
  }

  async *listObjects(folder: string): AsyncIterable<BucketObject> {
    // The SDK does not escape query values.
    const prefix = encodeURIComponent(folder === "" ? this.prefix : `${this.prefix}${folder}/`);
    let start = "";
    do {
      const limit = start ? FULL_PAGE : FIRST_PAGE;
      const request = { ...this.bucket, prefix, start, limit, fields: "name,size,etag,timeModified" };
      const { listObjects: page } = await this.service.call(`list ${this.locate(folder)}`, (sdk) =>
        sdk((client) => client.listObjects(request)),
      );
      for (const { name, size = 0, etag = "", timeModified } of page.objects) {
        // The SDK's type says Date, but it leaves the text as it came.
        const modified = new Date(timeModified ?? Number.NaN).getTime();
        // The console and Spark mark a folder with an empty object.
        if (!name.endsWith("/")) yield { path: name.slice(this.prefix.length), size, modified, etag };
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

  private async beginUpload(path: string): Promise<MultipartUpload> {
    const call: Sdk = (request) => this.service.call(`write ${this.locate(path)}`, (sdk) => sdk(request));
    const createMultipartUploadDetails = { object: this.prefix + path, contentType: CONTENT_TYPE };
    const begun = await call((client) =>
      client.createMultipartUpload({ ...this.bucket, createMultipartUploadDetails }),
    );
    const upload = { ...this.object(path), uploadId: encodeURIComponent(begun.multipartUpload.uploadId) };
    return {
      async putPart(uploadPartNum, bytes) {
        const part = { ...upload, uploadPartNum, uploadPartBody: bytes, ...describe(bytes) };
        return (await call((client) => client.uploadPart(part))).eTag;
      },
      async finish(etags) {
        const partsToCommit = etags.map((etag, index) => ({ etag, partNum: index + 1 }));
        await call((client) =>
          client.commitMultipartUpload({ ...upload, commitMultipartUploadDetails: { partsToCommit } }),
        );
      },
      async abort() {
        await call((client) => client.abortMultipartUpload(upload));
      },
    };
  }

  private object(path: string): { namespaceName: string; bucketName: string; objectName: string } {
    return { ...this.bucket, objectName: this.prefix + path };
  }
}

function uploadOf(bytes: Uint8Array): { putObjectBody: Uint8Array; contentType: string } {
  return { putObjectBody: bytes, contentType: CONTENT_TYPE, ...describe(bytes) };
}

function describe(bytes: Uint8Array): { contentLength: number; contentMD5: string } {
  return { contentLength: bytes.length, contentMD5: createHash("md5").update(bytes).digest("base64") };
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
