import type { Store, StoredObject } from "../../model/store.js";

export interface BucketObject extends StoredObject {
  /** Changes whenever the object's content does. */
  etag: string;
}

/** A store in a bucket, with what a watched folder and the doctor need besides. */
export interface BucketStore extends Store {
  listObjects(folder: string): AsyncIterable<BucketObject>;
  /** Streams an object of any size. An error after the first byte is not retried. */
  stream(path: string): AsyncIterable<Buffer>;
  /** The names of the bucket's lifecycle rules that may delete or archive this store's objects. */
  expiryRules(): Promise<string[]>;
}

/** A listing's first page is small, because callers often want only the first name. */
export const FIRST_PAGE = 16;
export const FULL_PAGE = 1000;

/** The end of the HTTP range for `getRange`. A range cannot be empty, so the reply may have one byte too many. */
export function lastByte(start: number, length: number): number {
  return start + Math.max(length, 1) - 1;
}
