import type { Change } from "../../model/change.js";
import { readDdl } from "../../model/ddl/read-ddl.js";
import { isGone } from "../../model/lineage.js";
import type { TableHead } from "../../model/manifest.js";
import { compareRanks } from "../../model/rank.js";
import type { SourceTable } from "../../model/table-name.js";
import { sameInAnyCase } from "../../settings/map/table-pattern.js";
import type { OpenBatch } from "./open-batch.js";

/** Whether this target has the rows of a table with no target of its own, because that table had its name before. */
export function holdsRowsOf(head: TableHead, table: SourceTable): boolean {
  const renamed = isGone(head) ? head.lineage?.renamed : undefined;
  return renamed !== undefined && !renamed.isCopied && sameInAnyCase(renamed.to, table);
}

/** Notices that a table changes while it has a name which the map leaves out, so that its old target falls behind. */
export class HolderWatch {
  /** The tables that no target holds, as far as one batch has shown. */
  private readonly unheld = new WeakMap<OpenBatch, Set<string>>();

  /** Returns whether a head has changed. */
  seeSkipped(batch: OpenBatch, { table, ddl, position }: Change, name: string): boolean {
    const unheld = this.unheld.get(batch) ?? new Set<string>();
    if (unheld.has(name)) return false;
    const [target, head] = [...batch.tables.heads()].find(([, head]) => holdsRowsOf(head, table)) ?? [];
    if (!target || head?.lineage?.renamed?.isStale) {
      this.unheld.set(batch, unheld.add(name));
      return false;
    }
    const [order, left] = [position?.order, head?.dropped?.order];
    const isRepeat = order !== undefined && left !== undefined && compareRanks(order, left) <= 0;
    const read = ddl && readDdl(ddl);
    if (isRepeat || (read && (read.moves.length > 0 || (read.effects.length === 0 && !read.unsupported)))) return false;
    batch.tables.editHead(target, ({ lineage }) => {
      if (lineage?.renamed) lineage.renamed.isStale = true;
    });
    return true;
  }
}
