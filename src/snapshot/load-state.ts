import type { Cell } from "../core/column.js";
import type { TableName } from "../core/table-name.js";
import type { Manifest } from "../stage/manifest.js";

export const SNAPSHOT_SOURCE = "snapshot";

/** How far a table's load has come. It is that load's checkpoint, and so is committed together with its rows. */
export interface LoadState {
  /** `database`, or the fingerprint of an export. */
  from: string;
  /** `sweep`: removing the rows that the source no longer has. */
  step: "rows" | "sweep" | "done";
  replaces: boolean;
  rows: number;
  /** The last row that was read from the database. */
  mark?: Cell[];
  /** Changes may have gone past both the load and the stream, so the table is yet to be compared with its source. */
  mayHaveGap?: boolean;
  /** Key changes in batches after `batch` that were committed by `until`, in microseconds, may have crossed the load. */
  watch?: { batch: number; until: number };
}

export function sourceNameOf(table: TableName): string {
  return `${SNAPSHOT_SOURCE} of ${table}`;
}

export function stateOf(manifest: Manifest, table: TableName): LoadState | undefined {
  return manifest.sources[sourceNameOf(table)]?.checkpoint as LoadState | undefined;
}

/** A source that has committed once goes on from there, and so will deliver every change that is made from now on. */
export function hasStream({ sources }: Manifest): boolean {
  return Object.keys(sources).some((name) => !name.startsWith(SNAPSHOT_SOURCE));
}

export function isSettled({ step, watch, mayHaveGap }: LoadState): boolean {
  return step === "done" && !watch && !mayHaveGap;
}
