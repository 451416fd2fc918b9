import { randomUUID } from "node:crypto";
import {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetBucketLifecycleConfigurationCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
  UploadPartCommand,
} from "@aws-sdk/client-s3";
import { StagemergeError } from "../../model/errors.js";
import { wholeBody } from "../http/exchange.js";
import type { Timing } from "../http/timing.js";
import { parseS3Url, type S3Url } from "../s3/bucket-url.js";
import { FIX_CREATE_ONLY, FIX_ENDPOINT, isRefusal } from "../s3/errors.js";
import { mayExpire } from "../s3/lifecycle.js";
import { S3Service } from "../s3/s3-service.js";
import { type BucketObject, type BucketStore, FIRST_PAGE, FULL_PAGE, lastByte } from "./bucket-store.js";
import { type MultipartUpload, uploadFile } from "./upload-file.js";

const PROBE = ".create-only-probe-";

/** Finds the endpoint and the region, and sends nothing to the bucket yet. */
export async function openS3Store(url: string, timing?: Timing): Promise<S3Store> {
  return new S3Store(parseS3Url(url), await S3Service.open(timing));
}

/** A store under a prefix of an S3 bucket. */
export class S3Store implements BucketStore {
  private readonly bucket: string;
  private readonly prefix: string;
  private createOnlyCheck: Promise<void> | undefined;

  constructor(
    { bucket, prefix }: S3Url,
    private readonly service: S3Service,
  ) {
    this.bucket = bucket;
    this.prefix = prefix;
  }

  async putIfAbsent(path: string, bytes: Uint8Array): Promise<boolean> {
    this.createOnlyCheck ??= this.checkCreateOnly().catch((error: unknown) => {
      this.createOnlyCheck = undefined;
      throw error;
    });
    await this.createOnlyCheck;
    return this.service.call(`write ${this.locate(path)}`, async (client) => {
      if (await this.create(client, path, bytes)) return true;
      // What is there may be our own write, whose reply was lost.
      const existing = await this.download(client, path);
      if (!existing) throw new StagemergeError("transient", `${this.locate(path)} was removed while being written`);
      return (await wholeBody(existing.chunks)).equals(bytes);
    });
  }

  async put(path: string, bytes: Uint8Array): Promise<void> {
    await this.service.call(`write ${this.locate(path)}`, (client) =>
      client.send(new PutObjectCommand({ ...this.object(path), Body: bytes })),
    );
  }

  putFile(path: string, file: string): Promise<void> {
    return uploadFile(file, { putWhole: (bytes) => this.put(path, bytes), begin: () => this.beginUpload(path) });
  }

  get(path: string): Promise<Buffer | undefined> {
    return this.service.call(`read ${this.locate(path)}`, async (client) => {
      const reply = await this.download(client, path);
      return reply && wholeBody(reply.chunks);
    });
  }

  getRange(path: string, start: number, length: number): Promise<Buffer | undefined> {
    return this.service.call(`read ${this.locate(path)}`, async (client) => {
      try {
        const reply = await this.download(client, path, `bytes=${start}-${lastByte(start, length)}`);
        // HTTP lets a server answer with the whole object.
        const from = reply?.isPart ? 0 : start;
        return reply && (await wholeBody(reply.chunks)).subarray(from, from + length);
      } catch (error) {
        if (isRefusal(error, 416)) return Buffer.alloc(0);
        throw error;
      }
    });
  }

  async *stream(path: string): AsyncIterable<Buffer> {
    const action = `read ${this.locate(path)}`;
    const reply = await this.service.call(action, (client) => this.download(client, path));
    if (!reply) throw new StagemergeError("transient", `Cannot ${action}: there is no such object`);
    try {
      yield* reply.chunks;
    } catch (error) {
      throw this.service.explain(action, error);
    }
  }

  async *list(folder: string): AsyncIterable<string> {
    for await (const { path } of this.listObjects(folder)) yield path;
  }

  async *listObjects(folder: string): AsyncIterable<BucketObject> {
    const Prefix = folder === "" ? this.prefix : `${this.prefix}${folder}/`;
    let token: string | undefined;
    do {
      const request = {
        Bucket: this.bucket,
        Prefix,
        ContinuationToken: token,
        MaxKeys: token ? FULL_PAGE : FIRST_PAGE,
      };
      const page = await this.service.call(`list ${this.locate(folder)}`, (client) =>
        client.send(new ListObjectsV2Command(request)),
      );
      // The SDK takes any web page, such as a console's, for an empty listing.
      if (page.IsTruncated === undefined && page.Name === undefined) {
        const message = `Cannot list ${this.locate(folder)}: the reply is not a listing`;
        throw new StagemergeError("config", message, { fix: FIX_ENDPOINT });
      }
      // SeaweedFS gives `a/b` before `a-b`, as it walks its folders.
      const objects = (page.Contents ?? []).sort((a, b) => ((a.Key ?? "") < (b.Key ?? "") ? -1 : 1));
      for (const { Key = "", Size = 0, LastModified, ETag = "" } of objects) {
        // The console and Spark mark a folder with an empty object.
        if (Key.endsWith("/") || Key.includes(PROBE)) continue;
        yield { path: Key.slice(this.prefix.length), size: Size, modified: Number(LastModified), etag: ETag };
      }
      token = page.IsTruncated ? page.NextContinuationToken : undefined;
    } while (token);
  }

  async delete(path: string): Promise<void> {
    await this.service.call(`delete ${this.locate(path)}`, (client) =>
      client.send(new DeleteObjectCommand(this.object(path))).catch(absentOn("NoSuchKey")),
    );
  }

  locate(path: string): string {
    return `s3://${this.bucket}/${this.prefix}${path}`;
  }

  async expiryRules(): Promise<string[]> {
    const reply = await this.service.call(`read the lifecycle rules of bucket ${this.bucket}`, (client) =>
      client
        .send(new GetBucketLifecycleConfigurationCommand({ Bucket: this.bucket }))
        .catch(absentOn("NoSuchLifecycleConfiguration")),
    );
    return (reply?.Rules ?? []).filter((rule) => mayExpire(rule, this.prefix)).map(({ ID }) => ID || "(no name)");
  }

  /** Some servers accept `If-None-Match` and ignore it. So a probe is written twice, and may succeed only once. */
  private async checkCreateOnly(): Promise<void> {
    const path = PROBE + randomUUID();
    const write = (): Promise<boolean> =>
      this.service.call(`write to ${this.locate("")}`, (client) => this.create(client, path, Buffer.from("probe")));
    const isIgnored = (await write()) && (await write());
    await this.delete(path).catch(() => {});
    if (!isIgnored) return;
    const message = `The server of ${this.locate("")} ignores If-None-Match, so one writer could replace another's commit`;
    throw new StagemergeError("store", message, { fix: FIX_CREATE_ONLY });
  }

  /** False if the name is taken. */
  private async create(client: S3Client, path: string, bytes: Uint8Array): Promise<boolean> {
    const command = new PutObjectCommand({ ...this.object(path), Body: bytes, IfNoneMatch: "*" });
    return (await client.send(command).catch(absentOn(412))) !== undefined;
  }

  private async download(
    client: S3Client,
    path: string,
    range?: string,
  ): Promise<{ chunks: AsyncIterable<Buffer>; isPart: boolean } | undefined> {
    const command = new GetObjectCommand({ ...this.object(path), Range: range });
    const reply = await client.send(command).catch(absentOn("NoSuchKey"));
    return reply && { chunks: reply.Body as AsyncIterable<Buffer>, isPart: reply.$metadata.httpStatusCode === 206 };
  }

  private async beginUpload(path: string): Promise<MultipartUpload> {
    const call = <T>(operation: (client: S3Client) => Promise<T>): Promise<T> =>
      this.service.call(`write ${this.locate(path)}`, operation);
    const { UploadId } = await call((client) => client.send(new CreateMultipartUploadCommand(this.object(path))));
    const upload = { ...this.object(path), UploadId };
    return {
      async putPart(PartNumber, Body) {
        return (await call((client) => client.send(new UploadPartCommand({ ...upload, PartNumber, Body })))).ETag ?? "";
      },
      async finish(etags) {
        const Parts = etags.map((ETag, index) => ({ ETag, PartNumber: index + 1 }));
        await call((client) =>
          client.send(new CompleteMultipartUploadCommand({ ...upload, MultipartUpload: { Parts } })),
        );
      },
      async abort() {
        await call((client) => client.send(new AbortMultipartUploadCommand(upload)));
      },
    };
  }

  private object(path: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.prefix + path };
  }
}

/** Turns one refusal into undefined. "Not found" goes by the code, since a missing bucket is a 404 too. */
function absentOn(reason: string | number): (error: unknown) => undefined {
  return (error) => {
    if (!isRefusal(error, reason)) throw error;
  };
}
