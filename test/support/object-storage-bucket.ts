import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import type { IncomingHttpHeaders } from "node:http";
import { dirname, join, relative } from "node:path";

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  body?: Buffer;
}

const PAGE_LIMIT = 1000;

export function json(status: number, value: unknown): Reply {
  return { status, headers: { "content-type": "application/json" }, body: Buffer.from(JSON.stringify(value)) };
}

export function refusal(status: number, code: string, message = code): Reply {
  return json(status, { code, message });
}

/** Object Storage's operations on a folder of plain files. Each is synchronous, so racing creators get one winner. */
export class Bucket {
  /** As of the upload, so that changing a file afterwards damages its object. */
  private readonly uploadedMd5 = new Map<string, string>();

  constructor(readonly folder: string) {
    mkdirSync(folder, { recursive: true });
  }

  put(name: string, body: Buffer, headers: IncomingHttpHeaders): Reply {
    const md5 = md5Of(body);
    const fault = bodyFault(md5, headers);
    if (fault) return fault;
    if (headers["if-none-match"] === "*" && this.has(name)) return refusal(412, "IfNoneMatchFailed");
    return { status: 200, headers: { etag: this.store(name, body, md5), "opc-content-md5": md5 } };
  }

  /** Returns the ETag. The `md5` of an object from parts is a hash of their hashes, then `-` and their number. */
  store(name: string, body: Buffer, md5: string): string {
    const draft = `${this.folder}.${randomUUID()}`;
    writeFileSync(draft, body);
    mkdirSync(dirname(this.file(name)), { recursive: true });
    renameSync(draft, this.file(name));
    this.uploadedMd5.set(name, md5);
    return this.describe(name).etag;
  }

  get(name: string, range: string | undefined): Reply {
    if (!this.has(name)) return refusal(404, "ObjectNotFound");
    const { etag, md5 } = this.describe(name);
    const headers = { etag, [md5.includes("-") ? "opc-multipart-md5" : "content-md5"]: md5 };
    const body = readFileSync(this.file(name));
    if (range === undefined) return { status: 200, headers, body };
    const [, first, last] = /^bytes=(\d+)-(\d+)$/.exec(range) ?? [];
    const [start, end] = [Number(first), Math.min(Number(last) + 1, body.length)];
    if (Number.isNaN(start)) return refusal(400, "InvalidParameter", `${range} is not a range`);
    if (start >= end) return refusal(416, "InvalidRange");
    const contentRange = `bytes ${start}-${end - 1}/${body.length}`;
    return { status: 206, headers: { ...headers, "content-range": contentRange }, body: body.subarray(start, end) };
  }

  delete(name: string): Reply {
    if (!this.has(name)) return refusal(404, "ObjectNotFound");
    rmSync(this.file(name));
    this.uploadedMd5.delete(name);
    return { status: 204 };
  }

  list(query: URLSearchParams): Reply {
    const prefix = query.get("prefix") ?? "";
    const start = Buffer.from(query.get("start") ?? "");
    const limit = Math.min(Number(query.get("limit") ?? PAGE_LIMIT), PAGE_LIMIT);
    const names = this.namesBelow(prefix.slice(0, prefix.lastIndexOf("/") + 1))
      .filter((name) => name.startsWith(prefix))
      .map((name) => Buffer.from(name))
      .filter((name) => name.compare(start) >= 0)
      .sort(Buffer.compare)
      .map(String);
    const fields = query.get("fields")?.split(",") ?? [];
    const objects = names.slice(0, limit).map((name) => ({
      name,
      ...Object.fromEntries(Object.entries(this.describe(name)).filter(([field]) => fields.includes(field))),
    }));
    return json(200, { objects, nextStartWith: names[limit] });
  }

  private namesBelow(folder: string): string[] {
    if (!statSync(this.file(folder), { throwIfNoEntry: false })?.isDirectory()) return [];
    return readdirSync(this.file(folder), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => relative(this.folder, join(entry.parentPath, entry.name)));
  }

  private describe(name: string): { size: number; md5: string; etag: string; timeModified: string } {
    const { size, ino, mtimeMs } = statSync(this.file(name));
    const md5 = this.uploadedMd5.get(name) ?? md5Of(readFileSync(this.file(name)));
    return { size, md5, etag: `${ino}-${mtimeMs}`, timeModified: new Date(mtimeMs).toISOString() };
  }

  private has(name: string): boolean {
    return existsSync(this.file(name)) && statSync(this.file(name)).isFile();
  }

  private file(name: string): string {
    if (name.split("/").includes("..")) throw new Error(`${name} would lie outside the bucket's folder`);
    return join(this.folder, name);
  }
}

export function bodyFault(md5: string, headers: IncomingHttpHeaders): Reply | undefined {
  if (headers["content-length"] === undefined) return refusal(411, "ContentLengthRequired");
  return (headers["content-md5"] ?? md5) === md5 ? undefined : refusal(400, "UnmatchedContentMD5");
}

export function md5Of(bytes: Buffer): string {
  return createHash("md5").update(bytes).digest("base64");
}
