import pLimit from "p-limit";
import type { Change, LogPoint } from "../../model/change.js";
import { attemptId } from "../../model/digest.js";
import type { SourceColumns } from "../../model/manifest.js";
import {
  addCounts,
  type BatchEntry,
  type Manifest,
  noCounts,
  STAGE_FORMAT,
  summarize,
  type TableHead,
} from "../../model/manifest.js";
import { compareRanks, LOWEST_RANK } from "../../model/rank.js";
import type { Progress, SidecarFile } from "../../model/source.js";
import { estimatedBytes } from "../../model/staged-change.js";
import type { SourceTable, TableName } from "../../model/table-name.js";
import type { Settings } from "../../settings/settings.js";
import { appliesTruncates } from "./admission.js";
import { claim } from "./checks/claim.js";
import { noteDelivery, noteSending } from "./delivery.js";
import { EarlierChanges } from "./order/earlier-changes.js";
import { currentEpoch, findEpoch } from "./order/epochs.js";
import { rankByPlacement, rankByPosition } from "./order/ranking.js";
import { settleRepeatedHour } from "./order/repeated-hour.js";
import { noteRisks, type Risks } from "./risks.js";
import type { PositionedChange, RoutedChange } from "./routed-change.js";
import {
  completesSnapshot,
  hasMissedSnapshot,
  lastSnapshotEnd,
  noteMissedSnapshot,
  noteOldestRow,
  settleMissedSnapshot,
  sweepBefore,
} from "./snapshots.js";
import { batchFolder, type Stage } from "./stage.js";
import { ChangeIndex, type StageSearch } from "./stage-search.js";

interface OpenTable {
  head: TableHead;
  index: ChangeIndex;
}

type BatchSettings = Pick<Settings, "order" | "stage" | "truncates">;

/** A batch has a file for each of hundreds of tables, and a bucket takes tens of milliseconds for one. */
const FILES_AT_ONCE = 8;

/** The batch that would follow the manifest `base`. */
export class OpenBatch {
  weight = 0;
  private readonly arrivals: RoutedChange[] = [];
  /** What was noted in the heads without a change of theirs, to be done again after a rebase. */
  private readonly headEdits: ((batch: OpenBatch) => void)[] = [];
  private detached = { count: 0, weight: 0 };
  private readonly tables = new Map<TableName, OpenTable>();
  private readonly repeatedHours: NonNullable<Manifest["repeatedHours"]>;
  private readonly lastSent: NonNullable<Manifest["lastSent"]>;
  private snapshotEnds: LogPoint[];

  constructor(
    readonly base: Manifest,
    private readonly settings: BatchSettings,
    private readonly history: StageSearch,
  ) {
    this.repeatedHours = structuredClone(base.repeatedHours ?? {});
    this.lastSent = { ...base.lastSent };
    this.snapshotEnds = base.snapshotEnds ?? [];
  }

  get number(): number {
    return this.base.number + 1;
  }

  /**
   * Throws, and adds nothing, if the change cannot be put in order with its table's others. A change that is in order
   * is added at once. For any other the stage may have to be read, and the promise is to be awaited before the next.
   */
  add(arrival: RoutedChange): Promise<void> | undefined {
    const table = this.tableOf(arrival.route.target, arrival.source);
    claim(table.head, arrival);
    const { sourcePosition, snapshot, sentAt } = arrival;
    if (sourcePosition && !snapshot)
      arrival.rewoundAt = noteSending(this.lastSent, sourcePosition, sentAt) ?? arrival.rewoundAt;
    if (!this.goesByPosition(arrival)) {
      rankByPlacement(table.head, arrival, this.number);
      return void this.append(table, arrival);
    }
    const epoch = currentEpoch(table.head.epochs, arrival);
    return epoch === undefined ? this.addOutOfOrder(table, arrival) : void this.addInEpoch(table, arrival, epoch);
  }

  /** A change of a table that the map leaves out may still show that its connector has gone back, or ended a snapshot. */
  noteSkipped({ position, initialSnapshot, snapshot, time, sentAt }: Change): void {
    if (position?.order === undefined || this.settings.order === "arrival") return;
    if (!snapshot) noteSending(this.lastSent, position, sentAt);
    if (!initialSnapshot?.endsSnapshot) return;
    this.noteEndOfSnapshot({ sourcePosition: { ...position, order: position.order }, initialSnapshot, time, sentAt });
  }

  private goesByPosition(arrival: RoutedChange): arrival is PositionedChange {
    return arrival.sourcePosition?.order !== undefined && !arrival.placement && this.settings.order !== "arrival";
  }

  private async addOutOfOrder(table: OpenTable, arrival: PositionedChange): Promise<void> {
    const earlier = new EarlierChanges(this.history, table.head.batch, table.index, arrival);
    const epoch = await findEpoch(table.head.epochs, arrival, earlier);
    if (epoch !== undefined) this.addInEpoch(table, arrival, epoch);
  }

  private addInEpoch(table: OpenTable, arrival: PositionedChange, epoch: number): void {
    rankByPosition(table.head, arrival, epoch);
    this.append(table, arrival);
    const end = noteOldestRow(table.head, arrival) && lastSnapshotEnd(table.head, this.snapshotEnds);
    if (end && hasMissedSnapshot(table.head, end)) noteMissedSnapshot(table.head, end);
    if (!arrival.initialSnapshot) return;
    if (completesSnapshot(table.head, arrival)) {
      // Such a table has rows that the source lacks on purpose, so only the user can say whether they are to go.
      if (appliesTruncates(arrival.route, this.settings)) this.append(table, sweepBefore(arrival));
      else noteMissedSnapshot(table.head, arrival);
    }
    if (arrival.initialSnapshot.endsSnapshot) this.noteEndOfSnapshot(arrival);
  }

  private append(table: OpenTable, arrival: RoutedChange): void {
    const { head, index } = table;
    noteDelivery(head, arrival);
    const missed = arrival.operation === "truncate" && head.missedSnapshot;
    if (missed && compareRanks(arrival.rank, missed.rank) >= 0) settleMissedSnapshot(head);
    if (arrival.tells) Object.assign(head, arrival.tells);
    settleRepeatedHour(this.repeatedHours, arrival);
    arrival.batch = this.number;
    arrival.index = index.changes.length;
    index.changes.push(arrival);
    if (arrival.index === 0) this.tables.set(arrival.route.target, table);
    this.arrivals.push(arrival);
    this.weight += estimatedBytes(arrival);
  }

  private noteEndOfSnapshot({ sourcePosition, initialSnapshot, time, sentAt }: LogPoint): void {
    // It goes into the manifest, so it must have nothing of the row.
    const end = { sourcePosition, initialSnapshot, time, sentAt };
    this.headEdits.push((batch) => batch.noteEndOfSnapshot(end));
    const known = this.snapshotEnds.find(
      (other) => other.sourcePosition.log.connector === sourcePosition.log.connector,
    );
    if (!known || (sentAt ?? time ?? 0) >= (known.sentAt ?? known.time ?? 0))
      this.snapshotEnds = [...this.snapshotEnds.filter((other) => other !== known), end];
    for (const [name, head] of this.heads()) {
      if (!hasMissedSnapshot(head, end)) continue;
      const table = this.tableOf(name, head.source);
      noteMissedSnapshot(table.head, end);
      this.tables.set(name, table);
    }
  }

  /** Returns the risks that are new to the table. One that has nothing staged has nowhere to keep them. */
  noteRisks(target: TableName, risks: Risks): string[] {
    const known = this.headOf(target);
    if (!known) return [];
    const table = this.tableOf(target, known.source);
    const before = JSON.stringify(known.risks ?? {});
    const news = noteRisks(table.head, risks);
    if (JSON.stringify(table.head.risks) === before) return news;
    this.tables.set(target, table);
    this.headEdits.push((batch) => batch.noteRisks(target, risks));
    return news;
  }

  noteTraits(target: TableName, traits: TableHead["traits"]): void {
    const known = this.headOf(target);
    if (!known) return;
    const table = this.tableOf(target, known.source);
    table.head.traits = { ...known.traits, ...traits };
    this.tables.set(target, table);
    this.headEdits.push((batch) => batch.noteTraits(target, traits));
  }

  /** False for a table that has nothing staged, and so nowhere to keep them. */
  noteColumns(target: TableName, columns: SourceColumns): boolean {
    const known = this.headOf(target);
    if (!known) return false;
    const table = this.tableOf(target, known.source);
    table.head.sourceColumns = columns;
    this.tables.set(target, table);
    this.headEdits.push((batch) => batch.noteColumns(target, columns));
    return true;
  }

  /**
   * A change's strings may be slices of the text that it was read with, and then keep all of that in memory.
   * Where the batch has taken little of that text, as when most tables are skipped, they are replaced by copies.
   */
  detachFromText(textLength: number): void {
    const added = this.arrivals.slice(this.detached.count);
    if ((this.weight - this.detached.weight) * 2 < textLength) {
      const texts = added.map(({ before, after, position, sourcePosition, xid, commitNumber }) => {
        return { before, after, position, sourcePosition, xid, commitNumber };
      });
      for (const [index, copies] of structuredClone(texts).entries())
        Object.assign(added[index] as RoutedChange, copies);
    }
    this.detached = { count: this.arrivals.length, weight: this.weight };
  }

  hasChangesOf(target: TableName): boolean {
    return (this.tables.get(target)?.index.changes.length ?? 0) > 0;
  }

  /** The same changes, after a manifest that another source has committed meanwhile. */
  async rebase(base: Manifest): Promise<OpenBatch> {
    const batch = new OpenBatch(base, this.settings, this.history);
    for (const arrival of this.arrivals) if (!arrival.isSweep) await batch.add(arrival);
    for (const edit of this.headEdits) edit(batch);
    return batch;
  }

  /** Writes the data files. They are leftovers unless the manifest that is returned gets committed. */
  async write(stage: Stage, source: string, progress: Progress, notes: SidecarFile[]): Promise<Manifest> {
    const { number, base } = this;
    const { format } = this.settings.stage;
    const [id, at] = [attemptId(), new Date().toISOString()];
    const heads = Object.fromEntries(this.heads());
    const changed = [...this.tables].filter(([table]) => this.hasChangesOf(table));
    const entries = await pLimit(FILES_AT_ONCE).map(changed, async ([table, { head, index }]) => {
      const { changes } = index;
      const summary = summarize(changes);
      const path = `${batchFolder(number)}/${table}-${id}.${format}`;
      const file = await stage.writeChanges(path, format, changes, summary.weight);
      heads[table] = { ...head, batch: number, counts: addCounts(head.counts, summary.counts) };
      return { table, batch: number, previous: head.batch, at, format, file, ...summary } satisfies BatchEntry;
    });
    const checkpoint = progress.checkpoint ?? base.sources[source]?.checkpoint;
    const sources = { ...base.sources, [source]: { batch: number, checkpoint } };
    return {
      format: STAGE_FORMAT,
      number,
      id,
      parent: base.id,
      at,
      sources,
      heads,
      repeatedHours: this.repeatedHours,
      lastSent: this.lastSent,
      snapshotEnds: this.snapshotEnds,
      entries,
      notes: [...notes, ...(progress.notes ?? [])],
    };
  }

  headOf(target: TableName): TableHead | undefined {
    return this.tables.get(target)?.head ?? this.base.heads[target];
  }

  heads(): Map<TableName, TableHead> {
    const heads = new Map(Object.entries(this.base.heads) as [TableName, TableHead][]);
    for (const [table, { head }] of this.tables) heads.set(table, head);
    return heads;
  }

  /** The table counts as part of the batch only once something is added to it. */
  private tableOf(target: TableName, source: SourceTable): OpenTable {
    const known = this.tables.get(target);
    if (known) return known;
    const head: TableHead = structuredClone(this.base.heads[target]) ?? {
      source,
      onlyExports: true,
      batch: 0,
      floor: LOWEST_RANK,
      epochs: [],
      counts: noCounts(),
    };
    return { head, index: new ChangeIndex([]) };
  }
}
