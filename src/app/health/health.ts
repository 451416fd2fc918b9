import type { CopyStatus } from "../copies/copy-status.js";
import type { TableStatus } from "../operations/status.js";

/**
 * How much a state matters, worst first.
 * - `down`: changes do not get through.
 * - `warning`: they do, but a person should look.
 * - `busy`: work is under way, and needs nobody.
 */
export const LEVELS = ["down", "warning", "busy", "ok"] as const;
export type Level = (typeof LEVELS)[number];

/** An outage that is over. */
export interface PastOutage {
  from: string;
  to: string;
  cause: string;
}

/** The health of one part. Times are in ISO 8601. No text has a secret, and only a table's or copy's may have a value. */
export interface PartHealth {
  kind: "worker" | "load" | "stage" | "source" | "slot" | "queue" | "engine" | "discards" | "ddl" | "table" | "copy";
  /** Which one of its kind: a source's key in the settings, an engine's name, a table's name. */
  name: string;
  /** What a sentence calls it, such as "the Kafka source". */
  title: string;
  state: string;
  level: Level;
  /** When this state began; null if that is not known. */
  since: string | null;
  cause: string | null;
  fix: string | null;
  lastOutage?: PastOutage | undefined;
  /** When a source last sent anything; null if it never has. While no worker runs, the last one has it for its sources. */
  heardAt?: string | null | undefined;
}

/** The one account of a pipeline from which the page, `status`, `/readyz`, the metrics and the freshness table speak. */
export interface Health {
  /**
   * The workers, and what they depend on: the stage, the sources, capture's slot, the job queue and the engines.
   * A stopped initial load, the discards and the DDL that was not applied are here too, while there are any.
   */
  services: PartHealth[];
  /** As they were last read, which is long ago while the stage is down. */
  tables: TableStatus[];
  /** Until when a worker has promised to report again, or when the last one ended. Absent if none has reported. */
  workerUntil?: string | undefined;
}

const TABLE_LEVELS = {
  held: "down",
  drifted: "warning",
  untrusted: "warning",
  paused: "warning",
  stale: "warning",
  behind: "busy",
  snapshot: "busy",
  ended: "ok",
  quiet: "ok",
} as const satisfies Record<string, Level>;

export type TableState = keyof typeof TABLE_LEVELS;

/** Worst first. */
export const TABLE_STATES = Object.keys(TABLE_LEVELS) as TableState[];

const COPY_LEVELS: Record<CopyStatus["state"], Level> = {
  stopped: "down",
  unreachable: "down",
  drifted: "warning",
  filling: "busy",
  behind: "busy",
  waiting: "ok",
  current: "ok",
};

/** A table with nothing to merge is `quiet` only if its source would be heard. Otherwise it is `stale`. */
export function tableHealth({ services }: Health, status: TableStatus): PartHealth & { state: TableState } {
  const { table, hold, doubt, drift, snapshot } = status;
  const outage = services.find(({ kind, level }) => level === "down" && kind !== "engine");
  const cause = services.find(({ kind, level }) => level === "down" && kind !== "source" && kind !== "slot");
  const state = status.state === "merged" ? (outage ? "stale" : "quiet") : status.state;
  const troubles: Partial<Record<TableState, { message: string | null; fix: string | null } | null>> = {
    held: hold,
    drifted: drift,
    untrusted: doubt,
    paused: { message: `${table} is paused`, fix: `Run \`stagemerge resume ${table}\`.` },
    stale: outage && { message: describePart(outage), fix: outage.fix },
    snapshot: snapshot && { message: `No stream feeds ${table}`, fix: snapshot.fix },
    behind: cause && { message: describePart(cause), fix: cause.fix },
    ended: { message: status.ended, fix: null },
  };
  return {
    kind: "table",
    name: table,
    title: table,
    state,
    level: TABLE_LEVELS[state],
    since: state === "stale" ? (outage?.since ?? null) : status.since,
    cause: troubles[state]?.message ?? null,
    fix: troubles[state]?.fix ?? null,
  };
}

export function copyHealth({ table }: TableStatus, copy: CopyStatus): PartHealth {
  const { database, target, state, since, problem } = copy;
  return {
    kind: "copy",
    name: `${target} at ${database}`,
    title: `the copy of ${table} in ${target}`,
    state,
    level: COPY_LEVELS[state],
    since,
    cause: problem?.message ?? null,
    fix: problem?.fix ?? null,
  };
}

/** The services, then the tables, then the copies. */
export function partsOf(health: Health): PartHealth[] {
  return [
    ...health.services,
    ...health.tables.map((table) => tableHealth(health, table)),
    ...health.tables.flatMap((table) => table.copies.map((copy) => copyHealth(table, copy))),
  ];
}

/** When the source was last heard from that has been silent for longest. */
export function leastRecentlyHeard(parts: PartHealth[]): string | undefined {
  return parts.flatMap(({ heardAt }) => heardAt ?? []).sort()[0];
}

/** Such as "The Kafka source is down". */
export function describePart({ kind, title, state }: PartHealth): string {
  if (kind === "discards" || kind === "ddl") return `${title} ${state}`;
  // A table's name keeps its letter case.
  return `${kind === "table" ? title : title.charAt(0).toUpperCase() + title.slice(1)} is ${state}`;
}
