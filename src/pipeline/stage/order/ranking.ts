import type { Change, LogPoint } from "../../../model/change.js";
import type { Manifest, TableHead } from "../../../model/manifest.js";
import { compareRanks, dotted, higherRank, LOWEST_RANK, type Placement, type Rank } from "../../../model/rank.js";
import type { Settings } from "../../../settings/settings.js";
import { appliesTruncates } from "../ddl/judge-ddl.js";
import type { OpenTable, OpenTables } from "../open-tables.js";
import type { PositionedChange, RoutedChange } from "../routed-change.js";
import type { StageSearch } from "../stage-search.js";
import { ChangeLookup } from "./change-lookup.js";
import { type Interruption, recordDelivery, recordSending } from "./delivery.js";
import { currentEpoch, enterEpoch, findEpoch } from "./epochs.js";
import { settleRepeatedHour } from "./repeated-hour.js";
import * as snapshots from "./snapshots.js";

/** Gives each change of one batch its rank. Nothing after this asks what kind of source a change came from. */
export class Ranker {
  /** What the manifest keeps of each connector and log, across tables. */
  readonly logs: Required<Pick<Manifest, "repeatedHours" | "lastSent" | "snapshotEnds">>;
  /** The changes with which a delivery went on at the position at which it was interrupted. */
  readonly interruptions: [RoutedChange, Interruption][] = [];
  private readonly endsInBatch: LogPoint[] = [];

  /** `append` puts a ranked change in the batch. A repeat from another server's log never gets there. */
  constructor(
    private readonly base: Manifest,
    private readonly settings: Pick<Settings, "order" | "truncates">,
    private readonly search: StageSearch,
    private readonly tables: OpenTables,
    private readonly append: (table: OpenTable, change: RoutedChange) => void,
  ) {
    const { repeatedHours = {}, lastSent = {}, snapshotEnds = [] } = base;
    this.logs = structuredClone({ repeatedHours, lastSent, snapshotEnds });
  }

  rank(table: OpenTable, change: RoutedChange): Promise<void> | undefined {
    const { sourcePosition, snapshot, sentAt } = change;
    if (change.migrated) {
      if (change.after !== undefined) table.head.firstRow ??= { order: LOWEST_RANK };
      return void this.append(table, change);
    }
    if (sourcePosition && !snapshot)
      change.rewoundAt = recordSending(this.logs.lastSent, sourcePosition, sentAt) ?? change.rewoundAt;
    if (!this.goesByPosition(change)) {
      rankByPlacement(table.head, change, this.base.number + 1);
      return void this.accept(table, change);
    }
    const epoch = currentEpoch(table.head.epochs, change);
    return epoch === undefined ? this.rankOutOfOrder(table, change) : void this.rankInEpoch(table, change, epoch);
  }

  /** A change of a table that the map leaves out may still show that its connector has gone back, or ended a snapshot. */
  seeSkipped({ position, initialSnapshot, snapshot, time, sentAt }: Change): void {
    if (position?.order === undefined || this.settings.order === "arrival") return;
    if (!snapshot) recordSending(this.logs.lastSent, position, sentAt);
    if (!initialSnapshot?.endsSnapshot) return;
    this.recordSnapshotEnd({ sourcePosition: { ...position, order: position.order }, initialSnapshot, time, sentAt });
  }

  redoSnapshotEndsOf(old: Ranker): void {
    for (const end of old.endsInBatch) this.recordSnapshotEnd(end);
  }

  private goesByPosition(change: RoutedChange): change is PositionedChange {
    return change.sourcePosition?.order !== undefined && !change.placement && this.settings.order !== "arrival";
  }

  private async rankOutOfOrder(table: OpenTable, change: PositionedChange): Promise<void> {
    const epoch = await findEpoch(table.head.epochs, new ChangeLookup(change, table, this.search));
    if (epoch !== undefined) this.rankInEpoch(table, change, epoch);
  }

  private rankInEpoch(table: OpenTable, change: PositionedChange, epoch: number): void {
    const { head } = table;
    rankByPosition(head, change, epoch);
    this.accept(table, change);
    const end = snapshots.recordOldestRow(head, change) && snapshots.lastSnapshotEnd(head, this.logs.snapshotEnds);
    if (end && snapshots.hasMissedSnapshot(head, end)) snapshots.recordMissedSnapshot(head, end);
    if (!change.initialSnapshot) return;
    if (snapshots.completesSnapshot(head, change)) {
      // A table that ignores truncates keeps rows on purpose, so only the user can say whether they are to go.
      if (appliesTruncates(change.route, this.settings)) this.accept(table, snapshots.sweepBefore(change));
      else snapshots.recordMissedSnapshot(head, change);
    }
    if (change.initialSnapshot.endsSnapshot) this.recordSnapshotEnd(change);
  }

  private accept(table: OpenTable, change: RoutedChange): void {
    const { head } = table;
    const interruption = recordDelivery(head, change);
    if (interruption) this.interruptions.push([change, interruption]);
    const missed = change.operation === "truncate" && head.missedSnapshot;
    if (missed && compareRanks(change.rank, missed.rank) >= 0) snapshots.settleMissedSnapshot(head);
    settleRepeatedHour(this.logs.repeatedHours, change);
    this.append(table, change);
  }

  private recordSnapshotEnd({ sourcePosition, initialSnapshot, time, sentAt }: LogPoint): void {
    // The end goes into the manifest, so it must have nothing of the row.
    const end = { sourcePosition, initialSnapshot, time, sentAt };
    this.endsInBatch.push(end);
    this.logs.snapshotEnds = snapshots.withSnapshotEnd(this.logs.snapshotEnds, end);
    for (const [target, head] of this.tables.heads()) {
      if (!snapshots.hasMissedSnapshot(head, end)) continue;
      const table = this.tables.open(target, head.source);
      snapshots.recordMissedSnapshot(table.head, end);
      this.tables.keep(table);
    }
  }
}

function rankByPosition(head: TableHead, change: PositionedChange, epoch: number): void {
  const { order, ordinal } = change.sourcePosition;
  const stated = dotted(epoch, order);
  if (snapshots.isMidStream(head, change, stated)) change.initialSnapshot = undefined;
  enterEpoch(head.epochs, epoch, change);
  const rank = snapshots.rankAroundSnapshots(head, change, stated);
  change.rank = ordinal === undefined ? rank : dotted(rank, ordinal);
  change.ordinal = ordinal;
  change.unranked = false;
  head.floor = higherRank(head.floor, change.rank);
}

function rankByPlacement(head: TableHead, change: RoutedChange, batch: number): void {
  const { placement, sourcePosition } = change;
  change.rank = placement ? rankOf(placement) : `${head.floor}.${batch}`;
  change.unranked = placement?.kind !== "as-before" || sourcePosition?.order === undefined;
  change.ordinal = change.unranked ? undefined : sourcePosition?.ordinal;
  if (change.after !== undefined) head.firstRow ??= { order: LOWEST_RANK };
}

function rankOf(placement: Placement): Rank {
  switch (placement.kind) {
    case "before-all":
      return LOWEST_RANK;
    case "after-batch":
      return `${placement.floor}.${placement.batch}.0`;
    case "before-batch":
      return placement.rank.replace(/\d+$/, (batch) => `${BigInt(batch) - 1n}.${Number.MAX_SAFE_INTEGER}`);
    case "as-before":
      return placement.rank;
  }
}
