import type { BatchEntry } from "../../model/manifest.js";
import type { MergeContext } from "./merge-context.js";

type Sizes = Pick<MergeContext, "settings" | "engine">;

const MEBIBYTE = 1 << 20;

/** The estimated bytes of the batches that one MERGE takes. */
export function maxMergeBytes({ settings, engine }: Sizes): number {
  return settings.merge.maxBytes ?? engine.capabilities.mergeBytes;
}

/** The estimated bytes of the earlier changes that a replay holds in memory. The rest wait on disk. */
export function maxReplayBytes(context: Sizes): number {
  return Math.min(maxMergeBytes(context), 64 * MEBIBYTE);
}

/** The estimated bytes of the new batches that a plan reads at a time. */
export function maxGroupBytes(context: Sizes): number {
  return maxReplayBytes(context) / 2;
}

/** Splits batches into groups. Like a batch, a group is full once it has reached `maxBytes`. */
export function inGroupsOf(maxBytes: number, entries: BatchEntry[]): BatchEntry[][] {
  const groups: BatchEntry[][] = [];
  let room = 0;
  for (const entry of entries) {
    if (room <= 0) {
      groups.push([]);
      room = maxBytes;
    }
    groups.at(-1)?.push(entry);
    room -= entry.weight;
  }
  return groups;
}
