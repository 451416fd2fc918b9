import { randomUUID } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { type Bucket, bodyFault, json, md5Of, type Reply, refusal } from "./object-storage-bucket.js";

interface Part {
  body: Buffer;
  md5: string;
  etag: string;
}

const SMALLEST_PART = 10 * 2 ** 20;
const MOST_PARTS = 10_000;
const NO_SUCH_UPLOAD = refusal(404, "NoSuchUpload");

/** Object Storage's multipart uploads. Parts are kept in memory until they are committed. */
export class Uploads {
  /** By the upload's id and the object's name. */
  private readonly open = new Map<string, Map<number, Part>>();

  constructor(private readonly bucket: Bucket) {}

  get unfinished(): number {
    return this.open.size;
  }

  begin(details: Buffer): Reply {
    const { object } = JSON.parse(String(details));
    const uploadId = randomUUID();
    this.open.set(`${uploadId} ${object}`, new Map());
    return json(200, { object, uploadId, timeCreated: new Date().toISOString() });
  }

  putPart(name: string, query: URLSearchParams, body: Buffer, headers: IncomingHttpHeaders): Reply {
    const parts = this.open.get(keyOf(name, query));
    if (!parts) return NO_SUCH_UPLOAD;
    const number = Number(query.get("uploadPartNum"));
    if (!(number >= 1 && number <= MOST_PARTS)) return refusal(400, "InvalidUploadPart");
    const part = { body, md5: md5Of(body), etag: randomUUID() };
    const fault = bodyFault(part.md5, headers);
    if (fault) return fault;
    parts.set(number, part);
    return { status: 200, headers: { etag: part.etag, "opc-content-md5": part.md5 } };
  }

  commit(name: string, query: URLSearchParams, details: Buffer): Reply {
    const uploaded = this.open.get(keyOf(name, query));
    if (!uploaded) return NO_SUCH_UPLOAD;
    const named: { partNum: number; etag: string }[] = JSON.parse(String(details)).partsToCommit;
    if (named.some(({ partNum, etag }) => uploaded.get(partNum)?.etag !== etag))
      return refusal(400, "InvalidUploadPart");
    const parts = named.sort((a, b) => a.partNum - b.partNum).map(({ partNum }) => uploaded.get(partNum) as Part);
    if (parts.slice(0, -1).some(({ body }) => body.length < SMALLEST_PART)) return refusal(400, "InvalidUploadPart");
    const md5 = `${md5Of(Buffer.concat(parts.map((part) => Buffer.from(part.md5, "base64"))))}-${parts.length}`;
    const etag = this.bucket.store(name, Buffer.concat(parts.map(({ body }) => body)), md5);
    this.open.delete(keyOf(name, query));
    return { status: 200, headers: { etag, "opc-multipart-md5": md5 } };
  }

  abort(name: string, query: URLSearchParams): Reply {
    return this.open.delete(keyOf(name, query)) ? { status: 204 } : NO_SUCH_UPLOAD;
  }
}

function keyOf(name: string, query: URLSearchParams): string {
  return `${query.get("uploadId")} ${name}`;
}
