import { StagemergeError } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import { logAction } from "../../pipeline/commit/audit-log.js";
import { completeFix, isRebuildable } from "../../pipeline/commit/complete-fix.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { isFinished, TABLE_GONE } from "../../pipeline/commit/table-check.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { Catalog } from "../catalog/catalog.js";
import type { StageContext } from "../open-stage.js";

export interface DropPreview {
  /** Whether the kept batches have every row of the table. */
  isRebuildable: boolean;
  /** How to fill the table again. */
  fix: string;
}

export async function previewDrop(context: StageContext, table: TableName): Promise<DropPreview> {
  const last = await new TableLog(context.stage.store, table).done.newest();
  if (last?.state.schema.landing) {
    throw new StagemergeError("config", `${table} is a landing table, whose files are part of the stage`, {
      fix: await completeFix(context, table, "To start afresh, give its source another `target`."),
    });
  }
  const hasAllRows = await isRebuildable(context.stage, table);
  if (await isFinished(context, table, last))
    return { isRebuildable: hasAllRows, fix: "No source table fills it any more." };
  const general = hasAllRows
    ? "Run `stagemerge remerge` to build it again from the kept batches."
    : "Load it afresh with `stagemerge snapshot --replace`.";
  return { isRebuildable: hasAllRows, fix: await completeFix(context, table, general) };
}

/** Drops a target table with its rows and its history. Its batches stay in the stage. */
export async function drop(context: MergeContext, table: TableName): Promise<DropPreview> {
  await context.binding.check();
  const preview = await previewDrop(context, table);
  await context.binding.claim(table);
  await context.engine.drop(table);
  if (context.settings.engine?.url) await new Catalog(context).afterDrop(table);
  await logAction(context.stage.store, table, "drop");
  const { done, holds } = new TableLog(context.stage.store, table);
  if (await isFinished(context, table, await done.newest())) return preview;
  // `status` reads only the stage, and would show the table as merged until its next merge.
  const after = await done.newestNumber();
  const message = `${table} is held: ${TABLE_GONE}`;
  await holds.replace({ after, at: new Date().toISOString(), message, fix: preview.fix, isLost: true });
  return preview;
}
