import pLimit from "p-limit";
import { attemptId } from "../../model/digest.js";
import { addCounts, type BatchEntry, type Manifest, STAGE_FORMAT, summarize } from "../../model/manifest.js";
import type { Progress, SidecarFile } from "../../model/source.js";
import { estimatedBytes, rowCountOf } from "../../model/staged-change.js";
import type { Settings } from "../../settings/settings.js";
import { claimTarget } from "./checks/claim.js";
import { type OpenTable, OpenTables } from "./open-tables.js";
import { Ranker } from "./order/ranking.js";
import type { RoutedChange } from "./routed-change.js";
import { batchFolder, type Stage } from "./stage.js";
import type { StageSearch } from "./stage-search.js";

/** A batch has a file for each of hundreds of tables, and a bucket takes tens of milliseconds for one. */
const FILES_AT_ONCE = 8;

/** Collects the changes of the batch that would follow the manifest `base`, and writes their files. */
export class OpenBatch {
  /** The estimated bytes of its changes. */
  size = 0;
  readonly tables: OpenTables;
  readonly ranker: Ranker;
  private readonly changes: RoutedChange[] = [];

  constructor(
    readonly base: Manifest,
    private readonly settings: Settings,
    private readonly search: StageSearch,
  ) {
    this.tables = new OpenTables(base.heads);
    this.ranker = new Ranker(base, settings, search, this.tables, (table, change) => this.append(table, change));
  }

  /**
   * Throws, and adds nothing, if the change cannot be put in order with its table's others. A change that is in order
   * is added at once. For any other the stage may have to be read, and the promise is to be awaited before the next.
   */
  add(change: RoutedChange): Promise<void> | undefined {
    const table = this.tables.open(change.route.target, change.source);
    claimTarget(table.head, change);
    return this.ranker.rank(table, change);
  }

  private append(table: OpenTable, change: RoutedChange): void {
    if (change.headUpdate) Object.assign(table.head, change.headUpdate);
    change.batch = this.base.number + 1;
    change.index = table.rowCount;
    table.rowCount += rowCountOf(change);
    change.before &&= table.images.copy(change.before);
    change.after &&= table.images.copy(change.after);
    table.index.changes.push(change);
    if (change.index === 0) this.tables.keep(table);
    this.changes.push(change);
    this.size += estimatedBytes(change);
  }

  /** Ranks the same changes again, after a manifest that another source has committed meanwhile. */
  async rebase(base: Manifest): Promise<OpenBatch> {
    const batch = new OpenBatch(base, this.settings, this.search);
    for (const change of this.changes) if (!change.isSweep) await batch.add(change);
    batch.ranker.redoSnapshotEndsOf(this.ranker);
    batch.tables.redoEditsOf(this.tables);
    return batch;
  }

  /** Writes the data files. They are leftovers unless the manifest that is returned gets committed. */
  async write(stage: Stage, source: string, progress: Progress, sidecars: SidecarFile[]): Promise<Manifest> {
    const { base, tables } = this;
    const { format } = this.settings.stage;
    const [number, id, at] = [base.number + 1, attemptId(), new Date().toISOString()];
    const heads = Object.fromEntries(tables.heads());
    const entries = await pLimit(FILES_AT_ONCE).map(tables.withChanges(), async ({ target: table, head, index }) => {
      const summary = summarize(index.changes);
      const path = `${batchFolder(number)}/${table}-${id}.${format}`;
      const file = await stage.writeChanges(path, format, index.changes, summary.weight);
      heads[table] = { ...head, batch: number, counts: addCounts(head.counts, summary.counts) };
      return { table, batch: number, previous: head.batch, at, format, file, ...summary } satisfies BatchEntry;
    });
    const checkpoint = progress.checkpoint ?? base.sources[source]?.checkpoint;
    const sources = { ...base.sources, [source]: { batch: number, checkpoint } };
    const notes = [...sidecars, ...(progress.notes ?? [])];
    const { logs } = this.ranker;
    return { format: STAGE_FORMAT, number, id, parent: base.id, at, sources, heads, ...logs, entries, notes };
  }
}
