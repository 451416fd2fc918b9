import { mergeJob } from "../../../jobs/merge.js";
import type { StagemergeError } from "../../model/errors.js";
import type { Manifest } from "../../model/manifest.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { isFull, mergeTrigger } from "../../pipeline/commit/merge-trigger.js";
import { TableLog } from "../../pipeline/commit/table-log.js";

/** Merges what the `snapshot` command stages. A table is read on while it merges, but only up to its next merge. */
export class LoadMerges {
  readonly holds = new Map<TableName, StagemergeError>();
  private readonly running = new Map<TableName, Promise<void>>();
  private readonly dueTables: ReturnType<typeof mergeTrigger>;

  constructor(private readonly context: MergeContext) {
    this.dueTables = mergeTrigger(context);
  }

  async afterBatch({ entries }: Manifest): Promise<void> {
    // Announcements are merged later, together with each table's first rows.
    if (entries.some(({ counts }) => counts.ddl > 0)) return;
    for (const table of this.dueTables(entries)) {
      await this.settle(table);
      const merging = this.merge(table);
      this.running.set(table, merging);
      // `settle` throws its error.
      merging.catch(() => {});
      if (!isFull(entries, this.context)) await this.settle(table);
    }
  }

  /** Waits for the table's merge, if one is running. */
  async settle(table: TableName): Promise<void> {
    const merging = this.running.get(table);
    this.running.delete(table);
    await merging;
  }

  async merge(table: TableName): Promise<void> {
    if (this.holds.has(table) || (await new TableLog(this.context.stage.store, table).isPaused())) return;
    const held = await mergeJob(this.context, table);
    if (held) this.holds.set(table, held);
  }
}
