import { compareOrder, compareRanks, type Ordered, positionRank, type Rank } from "../../model/rank.js";
import type { TypedChange } from "../schema/change-converter.js";
import type { Key } from "../schema/keys.js";
import type { MergedBatch, MergePoint, Rewind, TableHistory } from "./table-history.js";

export interface ReplayOptions {
  /** Every change from here up is folded, whatever its key: a re-merge, or a DDL that rewrote the rows. */
  everythingFrom?: Ordered;
  /** The table is built from no rows at all, so no old row is read. */
  fromNothing?: boolean;
  /** Old rows are not read from plans after this one. */
  newestUsablePlan?: number;
  /** Every key needs its old row, not only those in key changes. */
  needsEveryOldRow: boolean;
  /** In an append table a truncate is a row like any other. */
  truncatesAreRows: boolean;
}

/** The batches that are kept do not reach back far enough. */
export class NoReplayBase extends Error {}

const DELETE_HALF = 1;
const INSERT_HALF = 2;

/**
 * Chooses the earlier changes that must be folded again together with new ones.
 *
 * Applying all of a key's changes from some rank up, in order, gives the right row whether or not some of them were
 * applied before. So for most keys it is enough to replay what ranks above their lowest new change. A key change also
 * needs the rows as they were. These are read at a *clean cut*: a done plan before all that is replayed for the key.
 * Everything that the key got since must then be replayed too, which can bring in more keys and earlier cuts. The
 * choice grows until it no longer changes. For input in order it is complete without reading a batch.
 */
export class Replay {
  /** The keys in key changes. Their rows depend on each other, so they are folded together. */
  readonly linked = new Set<Key>();
  /** The earlier batches that have changes to replay, newest first. */
  batches: { batch: MergedBatch; plan: number }[] = [];
  replayed = { count: 0, weight: 0 };
  /** Every key is concerned, so a truncate also reaches the rows that no change names. */
  everything: boolean;

  private readonly lowestOf = new Map<Key, Ordered>();
  private readonly cuts = new Map<Key, MergePoint>();
  private readonly firstBatchOf = new Map<Key, number>();
  private readonly halvesAt = new Map<Rank, number>();
  private lowestHalf: Rank | undefined;
  private readonly movingTransactions = new Set<string | undefined>();
  /** All concerned keys are replayed from here up, at least. */
  private floor: Ordered | undefined;
  private lowest: Ordered | undefined;
  private firstTruncateBatch = Number.POSITIVE_INFINITY;
  private oldestCut: MergePoint | undefined;
  private grew = false;

  private constructor(
    private readonly past: TableHistory<TypedChange>,
    private readonly options: ReplayOptions,
  ) {
    this.floor = this.lowest = options.everythingFrom;
    this.everything = options.everythingFrom !== undefined;
  }

  static async choose(fresh: TypedChange[], past: TableHistory<TypedChange>, options: ReplayOptions): Promise<Replay> {
    const replay = new Replay(past, options);
    replay.everything ||= fresh.some((change) => replay.isTruncate(change));
    if (await replay.isPlainlyInOrder(fresh)) return replay;
    do {
      replay.grew = false;
      for (const change of fresh) replay.admit(change);
      await replay.findCuts();
      await replay.search();
    } while (replay.grew && (replay.batches.length > 0 || replay.linked.size > 0));
    return replay;
  }

  async *earlierChanges(): AsyncIterable<TypedChange[]> {
    for (const { batch } of this.batches) yield (await this.past.read(batch)).filter((change) => this.includes(change));
  }

  /** Where a key's old row is to be read; undefined if it is not needed. */
  baseOf(key: Key): MergePoint | undefined {
    return this.cuts.get(key);
  }

  /** A replay changes rows without a change of their own to show it. Later replays must know, to step back far enough. */
  rewind(): Rewind | undefined {
    const oldest = this.batches.at(-1);
    if (!oldest) return undefined;
    const to = Math.min(oldest.plan - 1, this.oldestCut?.plan ?? Number.POSITIVE_INFINITY);
    if (this.everything) return { to };
    const newestReplayed = this.batches[0]?.plan as number;
    const cuts = [...this.linked]
      .map((key) => ({ key, plan: this.cuts.get(key)?.plan ?? 0 }))
      .filter(({ plan }) => plan < newestReplayed);
    if (cuts.length === 0) return undefined;
    return {
      to: cuts.reduce((least, { plan }) => Math.min(least, plan), newestReplayed),
      keys: cuts.map(({ key }) => key),
    };
  }

  /** The usual case, which needs no record of keys: only row changes, no key changes, and all above the past. */
  private async isPlainlyInOrder(fresh: TypedChange[]): Promise<boolean> {
    if (this.everything || this.options.needsEveryOldRow) return false;
    let peak: Rank | undefined;
    for await (const cut of this.past.mergePoints()) {
      peak = cut.peaks?.rank;
      break;
    }
    return fresh.every(
      ({ from, half, rank }) => from === undefined && !half && (peak === undefined || compareRanks(rank, peak) > 0),
    );
  }

  private async search(): Promise<void> {
    this.batches = [];
    this.replayed = { count: 0, weight: 0 };
    for await (const cut of this.past.mergePoints()) {
      if (!cut.peaks || !this.mayMatter(cut.peaks.rank, cut.peaks.xid, cut.through)) return;
      if (cut.isRetentionBoundary && !this.options.fromNothing && this.reachesUnder(cut.peaks.rank, cut.through))
        throw new NoReplayBase();
      for (const batch of cut.batches.toReversed()) {
        if (this.mayMatter(batch.ranks.high, batch.lastXid, batch.batch)) await this.searchBatch(batch, cut.plan);
      }
    }
  }

  private async searchBatch(batch: MergedBatch, plan: number): Promise<void> {
    const before = this.replayed.count;
    for (const change of await this.past.read(batch)) {
      if (!this.includes(change)) continue;
      this.admit(change);
      this.replayed.count++;
      this.replayed.weight += change.weight;
    }
    if (this.replayed.count > before) this.batches.push({ batch, plan });
  }

  /** Whether batches up to `batch`, whose highest change has this rank and transaction, can hold anything to replay. */
  private mayMatter(rank: Rank, xid: string | undefined, batch: number): boolean {
    const hasHalves = this.lowestHalf !== undefined && compareRanks(rank, this.lowestHalf) >= 0;
    return this.reachesUnder(rank, batch) || hasHalves || this.movingTransactions.has(xid);
  }

  private reachesUnder(rank: Rank, batch: number): boolean {
    if (batch > (this.oldestCut?.through ?? batch)) return true;
    return this.lowest !== undefined && (compareRanks(rank, this.lowest.rank) || batch - this.lowest.batch) >= 0;
  }

  private includes(change: TypedChange): boolean {
    if (this.isTruncate(change))
      return isAtOrAbove(change, this.lowest) || change.batch > (this.oldestCut?.through ?? change.batch);
    if (this.reaches(change, change.key)) return true;
    if (change.from !== undefined) return this.reaches(change, change.from) || this.movingTransactions.has(change.xid);
    return change.half && (this.halvesAt.has(positionRank(change)) || this.movingTransactions.has(change.xid));
  }

  private reaches(change: TypedChange, key: Key): boolean {
    const lowest = this.lowestOf.get(key);
    if ((this.everything || lowest) && isAtOrAbove(change, this.floor)) return true;
    return isAtOrAbove(change, lowest) || change.batch > (this.cuts.get(key)?.through ?? change.batch);
  }

  private admit(change: TypedChange): void {
    if (!isAtOrAbove(change, this.lowest)) this.lowest = change;
    if (this.isTruncate(change)) {
      this.grew ||= !isAtOrAbove(change, this.floor) || change.batch < this.firstTruncateBatch;
      if (!isAtOrAbove(change, this.floor)) this.floor = change;
      this.firstTruncateBatch = Math.min(this.firstTruncateBatch, change.batch);
      return;
    }
    const moves = change.from !== undefined || (change.half && this.hasOtherHalf(change));
    // One statement can move a row onto a key before it moves that key's row away.
    if (moves && change.xid !== undefined) this.extend(this.movingTransactions, change.xid);
    this.concern(change.key, change, moves);
    if (change.from !== undefined) this.concern(change.from, change, moves);
  }

  private concern(key: Key, change: TypedChange, moves: boolean): void {
    const covered = (this.everything && isAtOrAbove(change, this.floor)) || isAtOrAbove(change, this.lowestOf.get(key));
    if (!covered) {
      this.lowestOf.set(key, { rank: change.rank, batch: change.batch, index: change.index });
      this.grew = true;
    }
    if (moves) this.extend(this.linked, key);
    const needsOldRow = !this.options.fromNothing && (this.options.needsEveryOldRow || this.linked.has(key));
    if (needsOldRow && change.batch < (this.firstBatchOf.get(key) ?? Number.POSITIVE_INFINITY)) {
      this.firstBatchOf.set(key, change.batch);
      this.grew = true;
    }
  }

  private hasOtherHalf(change: TypedChange): boolean {
    const position = positionRank(change);
    const seen = this.halvesAt.get(position) ?? 0;
    // In a re-merge its other half is replayed anyway, and remembering every insert would take much memory.
    if (
      seen === 0 &&
      change.operation === "insert" &&
      this.everything &&
      compareRanks(position, this.floor?.rank ?? position) > 0
    )
      return false;
    const halves = seen | (change.operation === "delete" ? DELETE_HALF : INSERT_HALF);
    this.grew ||= halves !== seen;
    this.halvesAt.set(position, halves);
    if (compareRanks(position, this.lowestHalf ?? position) <= 0) this.lowestHalf = position;
    return halves === (DELETE_HALF | INSERT_HALF);
  }

  private async findCuts(): Promise<void> {
    for (const [key, firstBatch] of this.firstBatchOf) {
      const cut = await this.cutBefore(Math.min(firstBatch, this.firstTruncateBatch), key);
      this.cuts.set(key, cut);
      if (cut.plan < (this.oldestCut?.plan ?? Number.POSITIVE_INFINITY)) this.oldestCut = cut;
    }
  }

  private async cutBefore(batch: number, key: Key): Promise<MergePoint> {
    let newestUsable = this.options.newestUsablePlan ?? Number.POSITIVE_INFINITY;
    for await (const cut of this.past.mergePoints()) {
      if (cut.plan <= newestUsable && cut.through < batch) return cut;
      if (cut.rewind && (cut.rewind.keys?.has(key) ?? true)) newestUsable = Math.min(newestUsable, cut.rewind.to);
    }
    throw new NoReplayBase();
  }

  isTruncate(change: TypedChange): boolean {
    return change.operation === "truncate" && !this.options.truncatesAreRows;
  }

  private extend<T>(set: Set<T>, member: T): void {
    this.grew ||= !set.has(member);
    set.add(member);
  }
}

function isAtOrAbove(change: Ordered, bound: Ordered | undefined): boolean {
  return bound !== undefined && compareOrder(change, bound) >= 0;
}
