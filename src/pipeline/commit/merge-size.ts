import type { BatchEntry } from "../../model/manifest.js";
import type { MergeContext } from "./context.js";

type Sizes = Pick<MergeContext, "settings" | "engine">;

const MEBIBYTE = 1 << 20;

/** The weight of the batches that one MERGE takes. */
export function maxMergeBytes({ settings, engine }: Sizes): number {
  return settings.merge.maxBytes ?? engine.capabilities.mergeBytes;
}

/** The weight of the earlier changes that a replay holds in memory. The rest wait on disk. */
export function maxReplayBytes(context: Sizes): number {
  return Math.min(maxMergeBytes(context), 64 * MEBIBYTE);
}

/** The weight of the new batches that a plan reads at a time. */
export function maxGroupBytes(context: Sizes): number {
  return maxReplayBytes(context) / 2;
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
