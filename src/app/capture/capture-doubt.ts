import { captureCheckpoint, capturedTable, type Trouble } from "../../model/capture.js";
import type { Manifest, TableHead } from "../../model/manifest.js";
import { sourcesOf } from "../../model/shards.js";
import type { Settings } from "../../settings/settings.js";

const NO_SLOT: Trouble = {
  message: "The replication slot has been dropped, so no changes are captured",
  fix: "Run `stagemerge run`. That makes a new slot, and compares each table with its source to repair what it has missed.",
};

/** Why not all changes of the table's sources are captured. */
export function captureDoubt({ source }: Settings, manifest: Manifest, head: TableHead): Trouble | undefined {
  const checkpoint = source.database?.capture ? captureCheckpoint(manifest) : undefined;
  if (!checkpoint) return undefined;
  if (checkpoint.lsn === undefined) return NO_SLOT;
  return checkpoint.lost ?? sourcesOf(head).flatMap((one) => capturedTable(manifest, one.source)?.trouble ?? [])[0];
}
