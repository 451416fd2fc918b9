import { CAPTURE_SOURCE, capturedTable } from "../../model/capture.js";
import type { Cell } from "../../model/column.js";
import type { Manifest, TableHead } from "../../model/manifest.js";
import { formatSourceTable, type SourceTable, type TableName } from "../../model/table-name.js";
import type { Route } from "../../settings/map/table-map.js";
import { sameInAnyCase } from "../../settings/map/table-pattern.js";
import type { Settings } from "../../settings/settings.js";

/** Manifests name the source of an initial load after its command. */
export const LOAD_SOURCE = "snapshot";

/** Where a table's initial load stands. The functions that set the phases are in app/initial-load/. */
export type LoadPhase =
  /** The source's rows are being staged for the first time. `prepare` sets it. */
  | "reading"
  /** The source's rows are being staged over those that the table has. `prepare` sets it for `--replace`. */
  | "replacing"
  /** The rows that the source no longer has are being deleted. `afterLastRow` sets it after `replacing`. */
  | "sweeping"
  /**
   * The table is filled, but changes may have escaped both the load and the stream, so it is compared with its source
   * once a stream runs. It follows the phases above where `prepare` found no stream, or where `advanceDatabaseLoad`
   * resumed a read that can miss rows. `movedRows` sets it when retention has removed the batches that it watches.
   */
  | "awaiting-stream"
  /**
   * The table is filled, and rows whose keys changed during the load are read again as those changes come.
   * `advanceDatabaseLoad` sets it for a keyed table, once there is no gap to close.
   */
  | "watching-keys"
  /** Nothing is left to do. `movedRows` sets it when the stream has passed the load; other loads end here directly. */
  | "loaded";

/**
 * The checkpoint of a table's initial load, which is committed together with its rows. `step`, `replaces`, `mayHaveGap`
 * and `watch` are the stored form of its phase: ask `phaseOf` where the load stands.
 */
export interface LoadState {
  /** `database`, or the fingerprint of an export. */
  from: string;
  step: "rows" | "sweep" | "done";
  replaces: boolean;
  /** Whether the load is in `awaiting-stream`, or is to go there once the table is filled. */
  mayHaveGap?: boolean;
  /** Key changes in batches after `batch` that were committed by `until`, in microseconds, may have crossed the load. */
  watch?: { batch: number; until: number };
  /** How many rows have been read. */
  rows: number;
  /** The last row that was read from the database. */
  mark?: Cell[];
  /** The newest batch when a load from the database began. */
  beganAfter?: number;
  /** When a load from the database began. */
  beganAt?: string;
  /** For a table without a key: changes that were committed by this time, in microseconds, may have crossed the load. */
  readUntil?: number;
  /** For a table without a key: its rows rank exactly where their snapshot lies in the stream, so no change crosses them. */
  isJoined?: boolean;
  /** The SCN or LSN as of which an export was made, in decimal. */
  asOf?: string;
}

export function phaseOf({ step, replaces, mayHaveGap, watch }: LoadState): LoadPhase {
  if (step === "rows") return replaces ? "replacing" : "reading";
  if (step === "sweep") return "sweeping";
  if (mayHaveGap) return "awaiting-stream";
  return watch ? "watching-keys" : "loaded";
}

/** Whether the load has staged the whole table. It may still wait for the stream. */
export function isFilled(phase: LoadPhase): boolean {
  return phase === "awaiting-stream" || phase === "watching-keys" || phase === "loaded";
}

export function afterLastRow(state: LoadState): LoadState {
  return { ...state, mark: undefined, step: phaseOf(state) === "replacing" ? "sweep" : "done" };
}

export function afterSweep(state: LoadState): LoadState {
  return { ...state, step: "done" };
}

export function loadSourceName(table: TableName): string {
  return `${LOAD_SOURCE} of ${table}`;
}

/** The name of the load of one source table. Each shard of a combined table has its own. */
export function loadNameOf({ heads, sources }: Manifest, { target, rule }: Route, source: SourceTable): string {
  const name = loadSourceName(target);
  const head = heads[target];
  const wasAlone = head && sources[name] && sameInAnyCase((head.shards?.[0] ?? head).source, source);
  return rule.combine && !wasAlone ? `${name} from ${shardNameIn(head, source)}` : name;
}

/** An export may spell a table in another letter case, or without its database. */
function shardNameIn(head: TableHead | undefined, source: SourceTable): string {
  return head?.shards?.find((shard) => sameInAnyCase(shard.source, source))?.name ?? formatSourceTable(source);
}

export function loadNamed({ sources }: Manifest, name: string): LoadState | undefined {
  return sources[name]?.checkpoint as LoadState | undefined;
}

/** For a combined table, the load that says most about it: one that is unfinished, or else one from the database. */
export function loadStateOf(manifest: Manifest, table: TableName): LoadState | undefined {
  const name = loadSourceName(table);
  if (!manifest.heads[table]?.shards) return loadNamed(manifest, name);
  const names = Object.keys(manifest.sources).filter((other) => other === name || other.startsWith(`${name} from `));
  const loads = names.flatMap((other) => loadNamed(manifest, other) ?? []);
  const load =
    loads.find((one) => !isFilled(phaseOf(one))) ?? loads.find(({ from }) => from === "database") ?? loads[0];
  return load && { ...load, asOf: undefined };
}

/** The sources that go on from where they last committed. Each has its setting's name. */
const STREAMS = ["folder", "queue", "dataStream", "kafka"] as const;

export function configuredStreams({ source }: Settings): string[] {
  return [...STREAMS.filter((name) => source[name]), ...(source.database?.capture ? [CAPTURE_SOURCE] : [])];
}

/**
 * Whether every change from now on will be delivered, as it is once a stream has committed. The `load` command reads
 * only the files that it is given, so it counts only where no stream is set up, and only if it has committed after
 * batch `since`. Capture begins for each table by itself.
 */
export function hasStream(
  manifest: Manifest,
  settings: Settings,
  table: SourceTable,
  since = Number.POSITIVE_INFINITY,
): boolean {
  if (settings.source.database?.capture) return capturedTable(manifest, table) !== undefined;
  const { sources } = manifest;
  const configured = configuredStreams(settings);
  if (configured.length > 0) return configured.some((name) => sources[name]);
  return Object.entries(sources).some(
    ([name, { batch }]) =>
      STREAMS.some((stream) => stream === name) || (!name.startsWith(LOAD_SOURCE) && batch > since),
  );
}

/** Whether a table has its rows from a rename, or is repaired as one that was created again. Capture then does not load it. */
export function isFilledByMigration(manifest: Manifest, table: TableName): boolean {
  return manifest.heads[table]?.lineage?.beginning !== undefined && !loadStateOf(manifest, table);
}

/** Whether a captured table still waits for rows of its load, which begins some time after its stream. */
export function awaitsLoad(manifest: Manifest, { source }: Settings, table: TableName, beganEmpty = true): boolean {
  const head = manifest.heads[table];
  if (!source.database?.capture || !head || !capturedTable(manifest, head.source)) return false;
  const load = loadStateOf(manifest, table);
  if (load) return !isFilled(phaseOf(load));
  return source.database.initialLoad && beganEmpty && !isFilledByMigration(manifest, table);
}
