import type { Column } from "../../model/column.js";
import type { ExternalTable, Fence, KeyColumn, OtherRows, OtherWrite, RewrittenColumn } from "../../model/engine.js";
import { type MergeCounts, NO_MERGE_COUNTS } from "../../model/events.js";
import type { LayoutChange, TableLayout } from "../../model/layout.js";
import type { StoredFile } from "../../model/manifest.js";
import type { FormatName } from "../../model/store.js";
import type { Displacement, HighWaterMarks, MergedBatch, Rewind } from "../fold/table-history.js";
import type { SchemaColumn, TableSchema } from "../schema/schema.js";

/** Where a table stands after a plan. */
export interface TableState {
  /** The newest batch that is merged. */
  through: number;
  schema: TableSchema;
  /** The high-water marks; undefined if nothing is merged. */
  peaks: HighWaterMarks | undefined;
  /** The plan that created the table or took it over. Versions from before it belong to another table. */
  since: number;
  /** The plan with which an erasure made the table's history begin. */
  erasedBefore?: number;
  /** The last batch with a change that came after later ones of the stream, and was no repeat. */
  late?: { batch: number; at: string };
  /** The table had no rows when its first batch came, so its batches alone can rebuild it. */
  beganEmpty: boolean;
  /** The table was created again or had a column emptied: the next merge fills it from all kept batches. */
  needsRebuild: boolean;
  totals: MergeCounts;
  /** When the last merge was planned. */
  mergedAt?: string;
  /** The settings of the table's layout, as they were last applied. */
  layout?: TableLayout;
  /** The last change to the table's rows by another writer, since the last re-merge. */
  otherWriter?: OtherWrite;
  /** A version that another writer has overwritten under later commits. It counts while `since` is the same. */
  overwritten?: { version: number; since: number };
  /** The newest commit under a fence, by which the table is recognised. */
  committed?: { fence: Fence; version: number };
  /** Set by a take-over, after which plan and batch numbers may come again. It keeps fences and change ids unique. */
  writerId?: string;
  /** Set if the table was taken over with rows, so that the source may send changes which it has had. */
  overlap?: Overlap;
  /** Runs of plans, `[first, last]`, that no longer describe the table. See `DoneLog`. */
  voided?: [number, number][];
  /** The newest transaction, if it changes keys. Should it go on, plan `cut` is its replay base. */
  openKeyShift?: { xid: string; cut: number };
  /** `rows` are those that the newest transaction has displaced, in files that the plan `plan` wrote. */
  displaced?: Displacement & {
    rows?: { plan: number; columns: Pick<SchemaColumn, "id" | "type">[]; files: StoredFile[] };
  };
}

/** How far the changes reach that a table had when it was taken over. */
export interface Overlap {
  /** The plan that took the table over. */
  plan: number;
  /** No change that the table had was committed later, in microseconds since 1970. Undefined if that is not known. */
  time?: number;
  /** The `_cdc_position` and the `_cdc_op` of the table's newest row. */
  position?: string;
  operation?: string;
  /** The highest `_cdc_position`. If it differs from `position`, it is of an earlier log or its row's time is wrong. */
  highest?: string;
  /** The highest `scn` in a Replicat's append table. */
  scn?: string;
  /** The user has said that a change is new unless the table proves otherwise. */
  isDenied?: boolean;
}

export type Reshape =
  /** Records the table as it is, and changes nothing. */
  | { kind: "adopt" }
  | { kind: "drop-lost-files" }
  | { kind: "create"; columns: Column[]; layout?: TableLayout }
  | { kind: "add-columns"; columns: Column[]; change?: LayoutChange }
  | { kind: "rewrite"; columns: RewrittenColumn[]; partitionBy?: string[] };

export interface Merge {
  kind: "merge";
  format: FormatName;
  folder: string;
  files: StoredFile[];
  columns: Column[];
  rowCount: number;
  /** See `RowFiles`. */
  areDataFiles?: boolean;
  keys: KeyColumn[];
  partialColumns: string[];
  others: OtherRows | undefined;
  /** Rows inserted beyond these were updates of rows that the table lacked. */
  expectedInserts: number;
}

/** Copies a file, if there is one, to `path`. */
export interface Land {
  kind: "land";
  files: StoredFile[];
  path: string;
  /** Set if the table is to be created or given more columns. */
  external: ExternalTable | undefined;
}

/** At most one commit to one table, written down before it is made so that anyone can finish it. Data, never SQL. */
export interface Plan {
  /** Also the commit's Delta `txnVersion`. */
  number: number;
  id: string;
  action: Reshape | Merge | Land;
  /** The table as it was when the plan was made; undefined if there was none. */
  found: { tableId: string; version: number } | undefined;
  state: TableState;
  batches: MergedBatch[];
  rewind: Rewind | undefined;
  counts: MergeCounts;
  isRemerge?: boolean;
  /** A message for the user once the plan is done. */
  notice?: string;
}

/** The record that a plan has ended. Only then may the next be written, as Delta silently skips a lower version. */
export interface Done
  extends Pick<Plan, "number" | "state" | "batches" | "rewind" | "counts" | "isRemerge" | "notice"> {
  at: string;
  /** `abandoned`: the plan was refused and changed nothing; the rest of this record repeats the one before. */
  kind: Plan["action"]["kind"] | "abandoned";
  /** Undefined only if the plan that was to create the table was abandoned. */
  table: { tableId: string; version: number } | undefined;
}

export function nextPlanNumber(last: Done | undefined): number {
  return (last?.number ?? 0) + 1;
}

/** The part of a plan or a done record that says that it merges no batch. */
export const NOTHING_MERGED = { batches: [], rewind: undefined, counts: NO_MERGE_COUNTS };
