import type { Cell } from "../../model/column.js";
import type { Manifest } from "../../model/manifest.js";
import type { TableName } from "../../model/table-name.js";
import type { Settings } from "../../settings/settings.js";

export const LOAD_SOURCE = "snapshot";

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
  /** The newest batch when a load from the database began. */
  beganAfter?: number;
  /** The SCN or LSN as of which an export was made, in decimal. */
  asOf?: string;
  /** Key changes in batches after `batch` that were committed by `until`, in microseconds, may have crossed the load. */
  watch?: { batch: number; until: number };
}

export function loadSourceName(table: TableName): string {
  return `${LOAD_SOURCE} of ${table}`;
}

export function loadStateOf(manifest: Manifest, table: TableName): LoadState | undefined {
  return manifest.sources[loadSourceName(table)]?.checkpoint as LoadState | undefined;
}

/** The sources that go on from where they last committed. Each has its setting's name. */
const STREAMS = ["folder", "queue", "dataStream", "kafka"] as const;

/**
 * Whether every change from now on will be delivered, as it is once a stream has committed. `load` reads only what it is
 * given, so it counts only where no stream is set up, and only if it has committed after the batch `since`.
 */
export function hasStream({ sources }: Manifest, { source }: Settings, since = Number.POSITIVE_INFINITY): boolean {
  const configured = STREAMS.filter((name) => source[name]);
  if (configured.length > 0) return configured.some((name) => sources[name]);
  return Object.entries(sources).some(
    ([name, { batch }]) =>
      STREAMS.some((stream) => stream === name) || (!name.startsWith(LOAD_SOURCE) && batch > since),
  );
}

export function isSettled({ step, watch, mayHaveGap }: LoadState): boolean {
  return step === "done" && !watch && !mayHaveGap;
}
