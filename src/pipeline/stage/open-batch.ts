import pLimit from "p-limit";
import { Summarizer } from "../../model/batch-summary.js";
import { attemptId } from "../../model/digest.js";
import { addCounts, type BatchEntry, type Manifest, STAGE_FORMAT } from "../../model/manifest.js";
import type { Progress, SidecarFile } from "../../model/source.js";
import { estimatedBytes } from "../../model/staged-change.js";
import { TABLES_AT_ONCE } from "../../model/store.js";
import { shapingToStore } from "../../settings/map/shaping-state.js";
import { withoutErasedDiscards } from "../erase/erased-discards.js";
import { inheritedErasure, withoutErased } from "../erase/keep-out.js";
import { lateCopies } from "../migrate/copied-change.js";
import { claimTarget } from "./checks/claim.js";
import { claimShard } from "./checks/claim-shard.js";
import type { IntakeContext } from "./intake.js";
import { isReadAhead, noteReads, readNow } from "./milestones/last-read.js";
import { type OpenTable, OpenTables } from "./open-tables.js";
import { Ranker } from "./order/ranking.js";
import type { RoutedChange } from "./routed-change.js";
import { batchFolder, type Stage } from "./stage.js";
import type { StageSearch } from "./stage-search.js";

export type BatchContext = Pick<IntakeContext, "stage" | "settings" | "map">;

/** Collects the changes of the batch that would follow the manifest `base`, and writes their files. */
export class OpenBatch {
  /** The estimated bytes of its changes. */
  size = 0;
  readonly tables: OpenTables;
  readonly ranker: Ranker;
  /** The table of each change, in order of arrival. */
  private readonly arrivals: OpenTable[] = [];

  constructor(
    readonly base: Manifest,
    private readonly context: BatchContext,
    private readonly search: StageSearch,
  ) {
    this.tables = new OpenTables(base.heads, base.number + 1);
    this.ranker = new Ranker(base, context.settings, search, this.tables, (table, change) =>
      this.append(table, change),
    );
  }

  /**
   * Throws, and adds nothing, if the change cannot be put in order with its table's others. A change that is in order
   * is added at once. For any other the stage may have to be read, and the promise is to be awaited before the next.
   */
  add(change: RoutedChange): Promise<void> | undefined {
    const table = this.tables.open(change.route.target, change.source);
    const isCombined = change.route.rule.combine || table.head.shards;
    if (!isCombined) claimTarget(table.head, change);
    return this.ranker.rank(table, isCombined ? claimShard(table, change, this.context.map) : undefined, change);
  }

  private append(table: OpenTable, change: RoutedChange): void {
    const { changes, origins } = table;
    if (changes.length === 0) {
      table.head.shaping = shapingToStore(table.head, change.route, this.context.settings);
      this.tables.keep(table);
    }
    table.summarizer ??= new Summarizer(change);
    table.summarizer.add(change);
    changes.append(change);
    origins.add(change);
    if (change.stepsBack && !change.isSweep) table.steppedBack = (table.steppedBack ?? 0) + 1;
    if (change.snapshot && isReadAhead(change) && !change.stepsBack) table.hasReadAhead = true;
    this.arrivals.push(table);
    this.size += estimatedBytes(change);
    const heirs = table.head.lineage?.heirs;
    if (heirs) for (const copy of lateCopies(change, heirs, this.context.map)) void this.add(copy);
  }

  /** How many changes it has. */
  get length(): number {
    return this.arrivals.length;
  }

  /** Ranks the first `length` changes again, as after a manifest that another source has committed meanwhile. */
  async rebase(base: Manifest, length = this.length): Promise<OpenBatch> {
    const batch = new OpenBatch(base, this.context, this.search);
    const done = new Map<OpenTable, number>();
    for (const table of this.arrivals.slice(0, length)) {
      const index = done.get(table) ?? 0;
      done.set(table, index + 1);
      const change = table.origins.routed(table.changes.at(index));
      if (!change.isSweep && change.migrated !== "late") await batch.add(change);
    }
    batch.ranker.redoSnapshotEndsOf(this.ranker);
    batch.tables.redoEditsOf(this.tables);
    return batch;
  }

  /** Writes the data files. They are leftovers unless the manifest that is returned gets committed. */
  async write(stage: Stage, source: string, progress: Progress, sidecars: SidecarFile[]): Promise<Manifest> {
    const { base, tables } = this;
    const { format } = this.context.settings.stage;
    const [number, id, at] = [base.number + 1, attemptId(), new Date().toISOString()];
    const heads = Object.fromEntries(tables.heads());
    const entries = await pLimit(TABLES_AT_ONCE).map(
      tables.withChanges(),
      async ({ target: table, summarizer, shards, steppedBack, hasReadAhead, ...open }) => {
        const all = { ...open, summary: (summarizer as Summarizer).result() };
        open.head.erased ??= inheritedErasure(open.head, heads);
        // Loaded rows are not among the changes yet.
        const isChecked = open.head.erased && !progress.loadedRows;
        const { head, changes, summary } = isChecked ? await withoutErased(this.context, table, all) : all;
        const path = `${batchFolder(number)}/${table}-${id}.${format}`;
        const file = await stage.writeChanges(path, format, changes, summary.weight);
        const { readAt } = summary;
        const read = typeof readAt === "number" ? { batch: number, time: readAt } : readNow(number);
        heads[table] = { ...head, batch: number, counts: addCounts(head.counts, summary.counts) };
        if (hasReadAhead) heads[table].read = read;
        return {
          table,
          batch: number,
          previous: head.batch,
          at,
          format,
          file,
          ...summary,
          steppedBack,
          shards: head.shards && shards,
        } satisfies BatchEntry;
      },
    );
    const checkpoint = progress.checkpoint ?? base.sources[source]?.checkpoint;
    const sources = { ...base.sources, [source]: { batch: number, checkpoint } };
    const notes = [...(await withoutErasedDiscards(this.context, heads, sidecars)), ...(progress.notes ?? [])];
    const state = { sources, heads, ...this.ranker.logs, stream: base.stream };
    const manifest = { format: STAGE_FORMAT, number, id, parent: base.id, at, ...state, entries, notes };
    noteReads(manifest, base, source, progress);
    return manifest;
  }
}
