import type { BatchEntry } from "../../model/manifest.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "./merge-context.js";
import { maxMergeBytes } from "./merge-size.js";

/**
 * Chooses the tables to merge after each batch.
 * A MERGE costs nearly as much for one batch as for several. So while input keeps filling batches, a table waits until
 * it has a full merge. A batch that rolled by time means that input is slow, and then nothing waits. Nor
 * does anything at a milestone, which becomes a point only when all its tables are merged.
 */
export function mergeTrigger(context: MergeContext): (entries: BatchEntry[], isMilestone?: boolean) => TableName[] {
  const waiting = new Map<TableName, number>();
  return (entries, isMilestone) => {
    for (const { table, weight } of entries) waiting.set(table, (waiting.get(table) ?? 0) + weight);
    const waits = isFull(entries, context) && !isMilestone;
    const due = [...waiting]
      .filter(([table, bytes]) => !waits || bytes >= maxMergeBytes(context, table))
      .map(([table]) => table);
    for (const table of due) waiting.delete(table);
    return due;
  };
}

export function isFull(entries: BatchEntry[], { settings }: MergeContext): boolean {
  return entries.reduce((sum, { weight }) => sum + weight, 0) >= settings.stage.maxBytes;
}
