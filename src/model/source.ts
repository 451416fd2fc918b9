import type { Change } from "./change.js";
import type { StagemergeError } from "./errors.js";
import type { EncodedRows } from "./loaded-rows.js";
import type { BatchEntry, KeptEntries, Manifest } from "./manifest.js";
import type { StagedChange } from "./staged-change.js";
import type { Store } from "./store.js";
import type { TableName } from "./table-name.js";
import type { TextSlice } from "./values/text-slice.js";

/** A record's text. Where it was read as UTF-8, it is decoded only if it is needed. */
export type RecordText = string | TextSlice;

/** One decoded record of a source. A heartbeat or a tombstone has neither changes nor a `fault`. */
export interface SourceRecord {
  /** Where a user finds the record: `FILE:LINE`, or topic, partition and offset. */
  place: string;
  /** The record as it was read, which is kept if it is discarded. */
  text: RecordText;
  changes: Change[];
  /** Set if the changes are for only some of the targets that the map gives them. */
  isFor?(target: TableName): boolean;
  /** Why the record could not be decoded. The message has no place and quotes no column value. */
  fault?: StagemergeError;
  marker?: TransactionMarker;
  /** Set by a source that knows that, with this record, it has delivered whole transactions only. */
  boundary?: Boundary;
}

/** Debezium's BEGIN of a transaction or, with the `count` of its changes, its END. */
export interface TransactionMarker {
  id: string;
  count?: number;
  time?: number;
  /** After a restart within the transaction, the connector may count its remaining changes from 1. */
  mayRenumber?: boolean;
}

export interface Boundary {
  /** The source has delivered every commit from before batch `passed` was staged, and before `time` by its own clock. */
  passed?: number;
  time?: number;
}

/** Whether a record is ordered by arrival: it has no sortable position, or the settings say to ignore positions. */
export function goesByArrival({ changes }: SourceRecord, { order }: { order: string }): boolean {
  return order === "arrival" ? changes.length > 0 : changes.some(isUnordered);
}

function isUnordered({ position }: Change): boolean {
  return position?.order === undefined;
}

/** A small JSON file that is committed with a manifest and then copied to `path`, where retention leaves it. */
export interface SidecarFile {
  path: string;
  body: unknown;
}

/** How far a source has been read, and its sidecar files (`notes`). Both are stored, so must hold no secrets. */
export interface Progress {
  checkpoint?: unknown;
  notes?: SidecarFile[];
  /** The rows of an initial load for which the batch's changes stand in. */
  loadedRows?: () => Promise<EncodedRows>;
}

/**
 * An input such as a folder, a queue or a topic, which delivers each record at least once. It may read ahead, but only
 * records that were taken count as progress. For each batch, the pipeline calls `take` for every record, then
 * `progress`, then commits the manifest, and then calls `acknowledge`.
 */
export interface Source<Delivered extends SourceRecord = SourceRecord, End = unknown> {
  /** The name under which the source's checkpoint is kept. Of two readers with one name, only one can commit. */
  readonly name: string;
  /** Each reader gets different records, as from a queue, so all of them may commit. There is no checkpoint. */
  readonly shared?: boolean;
  /**
   * Where the source ends now, for a run that is to catch up. A source that cannot tell leaves it out. The answer
   * outlives this object: after an outage, or a race with another worker, it is given to one that is opened afresh.
   */
  findEnd?(signal: AbortSignal): Promise<End>;
  /**
   * Reads on from `checkpoint`. Ends when the source is exhausted, and soon after `signal` aborts. Given an `end`, it
   * also ends once all before that is delivered, even if nothing more comes, or at once if `checkpoint` is past it.
   * It may deliver more, as to finish a transaction. The last records of a group may be taken only with the next, so a
   * source whose reading depends on what was taken gives an empty group first.
   */
  read(checkpoint: unknown, signal: AbortSignal, end?: End): AsyncIterable<Delivered[]>;
  /** Called for each record, in order, once it is in the open batch. */
  take(record: Delivered): void;
  /** The progress made by the records taken since the last call; undefined if nothing is worth a manifest. */
  progress(): Progress | undefined;
  /** Called when that progress is durable, before any other record is taken. */
  acknowledge?(): Promise<void>;
  /** True if the records are those of several partitions, and so may not be in the order of their commits. */
  isInterleaved?(): boolean;
  /** True if the source can deliver no more until it is acknowledged. The batch is then closed early. */
  isFull?(): boolean;
  /** Called last, after the final acknowledgement or a failure. */
  close?(): Promise<void>;
}

/** What a source may read of the stage, the store of batches and manifests. `Route` is a table's entry in the map. */
export interface StageView<Route, Settings> {
  readonly store: Store;
  newest(): Promise<Manifest>;
  /** The newest manifest that this process has seen. */
  readonly known: Manifest;
  search(): BatchSearch<Route, Settings>;
}

/** Finds changes in the kept batches, for a source whose positions do not say whether a change is staged. */
export interface BatchSearch<Route, Settings> {
  /** Lists a table's kept batches, up to its newest, whose number is `newest`. */
  kept(table: TableName, newest: number): Promise<KeptEntries>;
  /** Finds the staged change that `change` repeats. Returns `gone` if the batch's file is no longer there. */
  findOriginal(
    entry: BatchEntry,
    change: Change,
    route: Route,
    settings: Settings,
  ): Promise<StagedChange | "gone" | "left out" | undefined>;
}
