import type { Image, Operation } from "../../model/change.js";

export interface FeedOptions {
  /** Patterns as in `map`, each with the columns to keep, or `"*"`. The first match counts. By default, everything. */
  tables?: Record<string, string[] | "*">;
  /** The `checkpoint` of the last transaction that was dealt with. By default the feed starts at the oldest record. */
  after?: unknown;
  /** The most text that unfinished transactions may hold together, in characters. By default 64 Mi. */
  maxSize?: number;
  signal?: AbortSignal;
}

export interface FeedChange {
  /** As the source names it: `SHOP.ITEM`. */
  table: string;
  operation: Operation;
  /** A column that the source did not send has no member. A number that JavaScript would alter is an `ExactNumber`. */
  before?: Image;
  after?: Image;
  ddl?: string;
}

export interface Transaction {
  id: string | undefined;
  committedAt: Date | undefined;
  /** In the source's order. Never empty. */
  changes: FeedChange[];
  /** Plain JSON. Store it together with the transaction's effects, and pass it as `after` to go on. */
  checkpoint: unknown;
}
