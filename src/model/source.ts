import type { Change } from "./change.js";
import type { StagemergeError } from "./errors.js";
import type { BatchEntry, KeptEntries, Manifest } from "./manifest.js";
import type { StagedChange } from "./staged-change.js";
import type { Store } from "./store.js";
import type { TableName } from "./table-name.js";

/** One record of a source, decoded. A heartbeat or a tombstone has neither changes nor a fault. */
export interface SourceRecord {
  /** Where a user finds it: `FILE:LINE`, or topic, partition and offset. */
  place: string;
  /** As it was read, for the discards. */
  text: string;
  changes: Change[];
  /** Why it could not be decoded. The message has no place and quotes no column value. */
  fault?: StagemergeError;
}

/** Whether nothing but the order in which it is read says where a record belongs. */
export function goesByArrival({ changes }: SourceRecord, { order }: { order: string }): boolean {
  return changes.some(({ position }) => order === "arrival" || position?.order === undefined);
}

/** A small JSON object that is committed with a manifest and then copied to `path`, where retention leaves it. */
export interface SidecarFile {
  path: string;
  body: unknown;
}

/** How far a source has been read. It is stored in the manifest, so it must hold no secrets. */
export interface Progress {
  checkpoint?: unknown;
  notes?: SidecarFile[];
}

/** Delivers records at least once. It may read ahead, but only what was taken counts as progress. */
export interface Source<Delivered extends SourceRecord = SourceRecord> {
  /** The name under which its checkpoint is kept. Of two readers with one name, only one can commit. */
  readonly name: string;
  /** Its readers each get other records, so all of them may commit. It has no checkpoint. */
  readonly shared?: boolean;
  /** Goes on after `checkpoint`. Ends when the source is exhausted, and soon after `signal` aborts. */
  read(checkpoint: unknown, signal: AbortSignal): AsyncIterable<Delivered[]>;
  /** Called for each record, in order, once it is in the open batch. */
  take(record: Delivered): void;
  /** What the records taken since the last call amount to; undefined if there is nothing worth a manifest. */
  progress(): Progress | undefined;
  /** Called when that progress is durable, before any other record is taken. */
  acknowledge?(): Promise<void>;
  /** True if it can deliver no more until it is acknowledged, so that the batch is rolled early. */
  isFull?(): boolean;
  /** Called last, after the final acknowledgement or a failure. */
  close?(): Promise<void>;
}

/** What a source may know of the stage. */
export interface StageView<Route> {
  readonly store: Store;
  newest(): Promise<Manifest>;
  search(): BatchSearch<Route>;
}

/** Finds changes in the kept batches, for a source whose positions do not say whether a change is staged. */
export interface BatchSearch<Route> {
  /** `newest` is the table's newest batch. */
  kept(table: TableName, newest: number): Promise<KeptEntries>;
  /** The staged change that this one is a repeat of; `gone` if the batch's file is no longer there. */
  findOriginal(entry: BatchEntry, change: Change, route: Route): Promise<StagedChange | "gone" | undefined>;
}
