import type { SourceRecord } from "./source.js";

/** Follows the reading of one source, to tell a source that sends nothing from one that is not being read. */
export interface ReadingWatch {
  /** Passes on a source's groups of records. `signal` is the one that ends their reading. */
  follow<Group extends SourceRecord[]>(groups: AsyncIterable<Group>, signal: AbortSignal): AsyncIterable<Group>;
  /** For a sign of life that is no record. */
  hear(): void;
}
