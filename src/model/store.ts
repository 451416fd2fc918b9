/** The kinds of file in which rows are staged. */
export type FormatName = "parquet" | "avro";

/**
 * A folder or a bucket that holds the staged batches, as immutable objects under `/`-separated paths. Reads and
 * listings see every finished write. A call that fails as `transient` may have taken effect, and is safe to repeat.
 */
export interface Store {
  /**
   * Writes the whole object durably or nothing, and never replaces one.
   * True if the path now holds these bytes (so a repeated call is true again), false if it holds others.
   */
  putIfAbsent(path: string, bytes: Uint8Array): Promise<boolean>;
  /** Returns undefined only if the store is reachable and has no such object. */
  get(path: string): Promise<Buffer | undefined>;
  /** Lists the paths at any depth below `folder`, in ascending order and lazily: stopping early costs little. */
  list(folder: string): AsyncIterable<string>;
  /** Does nothing if there is no such object. */
  delete(path: string): Promise<void>;
  /** The URL by which an engine reads `path`: `file:///…` or `oci://bucket@namespace/…`. */
  locate(path: string): string;
}
