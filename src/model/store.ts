/** The kinds of file in which rows are staged. */
export type FormatName = "parquet" | "avro";

/** For how many tables small records are read or written at a time. A bucket takes tens of milliseconds for each. */
export const TABLES_AT_ONCE = 32;

export interface StoredObject {
  path: string;
  size: number;
  /** When it was written, in milliseconds since 1970, by the store's clock. */
  modified: number;
}

/**
 * A folder or a bucket that holds a stage or a lake, as objects under `/`-separated paths. Reads and listings see every
 * finished write. A call that fails as `transient` may have taken effect, and is safe to repeat.
 */
export interface Store {
  /**
   * Writes the whole object durably or nothing, and never replaces one.
   * True if the path now holds these bytes (so a repeated call is true again), false if it holds others.
   */
  putIfAbsent(path: string, bytes: Uint8Array): Promise<boolean>;
  /** Like `putIfAbsent`, but it replaces what is there. A reader gets the old object or the new one. */
  put(path: string, bytes: Uint8Array): Promise<void>;
  /** Like `put`, for a file on this machine, which need not fit in memory. */
  putFile(path: string, file: string): Promise<void>;
  /** Returns undefined only if the store is reachable and has no such object. */
  get(path: string): Promise<Buffer | undefined>;
  /** Like `get`, for `length` bytes from `start`. It gives fewer where the object ends. */
  getRange(path: string, start: number, length: number): Promise<Buffer | undefined>;
  /** Lists the paths at any depth below `folder`, in ascending order and lazily: stopping early costs little. */
  list(folder: string): AsyncIterable<string>;
  /** Like `list`, with each object's size and time. */
  listObjects(folder: string): AsyncIterable<StoredObject>;
  /** Does nothing if there is no such object. */
  delete(path: string): Promise<void>;
  /** The URL of `path`: `file:///…`, `oci://bucket@namespace/…` or `s3://bucket/…`. */
  locate(path: string): string;
}
