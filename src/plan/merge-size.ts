import { getHeapStatistics } from "node:v8";
import type { Settings } from "../config/settings.js";
import type { BatchEntry } from "../stage/manifest.js";

type Sizes = Pick<Settings, "merge" | "engine">;

const MEBIBYTE = 1 << 20;

/** The weight of the batches that one MERGE takes. On Spark each costs seconds, and the worker has no DuckDB to hold. */
export function mergeWeight({ merge, engine }: Sizes): number {
  return merge.maxBytes ?? (engine ? Math.min(256 * MEBIBYTE, getHeapStatistics().heap_size_limit / 8) : 64 * MEBIBYTE);
}

/** The weight of the earlier changes that a replay holds in memory. The rest wait on disk. */
export function replayWeight(settings: Sizes): number {
  return Math.min(mergeWeight(settings), 64 * MEBIBYTE);
}

/** The weight of the new batches that a plan reads at a time. */
export function groupWeight(settings: Sizes): number {
  return replayWeight(settings) / 2;
}

/** Like a batch, a group is full once it has reached its weight. */
export function inGroupsOf(weight: number, entries: BatchEntry[]): BatchEntry[][] {
  const groups: BatchEntry[][] = [];
  let room = 0;
  for (const entry of entries) {
    if (room <= 0) {
      groups.push([]);
      room = weight;
    }
    groups.at(-1)?.push(entry);
    room -= entry.weight;
  }
  return groups;
}
