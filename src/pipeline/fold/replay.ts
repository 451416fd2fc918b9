// Chooses the merged changes that must be folded again with new ones, so that a table ends as if all had come in order.
//
// A table keeps no tombstones and its MERGE compares no positions, so input in order is cheap. In return, disorder
// costs reading kept batches and old table versions, and cannot be put right beyond the retention boundary.
//
// 1. In order. Every new change ranks above the high-water mark, so nothing is replayed and no batch is read.
// 2. A late change. Applying all of a key's changes from some rank up gives the right row, whether or not some were
//    applied before. So the key's merged changes that rank above the late one are replayed, and no row is read.
// 3. A key change. It takes the row's other values from the old key, so it needs the rows as they were. They are read
//    at the key's replay base: the newest merge point before every batch that is replayed for that key. A merge point
//    also keeps the rows that its last transaction has displaced, so a key change in order replays nothing, however
//    long its transaction. For a late one, all that the key got since its base is replayed. That can bring in more keys
//    and earlier bases, so the search is repeated until it adds nothing. In `history` mode every key needs a base.
// 4. A truncate or a re-merge. It concerns every key, so all changes from its rank up are replayed.

import { compareOrder, compareRanks, type Ordered, positionRank, type Rank } from "../../model/rank.js";
import type { TypedChange } from "../schema/change-converter.js";
import type { Key } from "../schema/keys.js";
import { copyOf } from "../schema/lazy-cells.js";
import { followsWholePairs } from "./split-pairs.js";
import type { MergedBatch, MergePoint, Rewind, TableHistory } from "./table-history.js";

export interface ReplayOptions {
  /** Every change from this rank up is folded, whatever its key: for a re-merge, or a DDL that rewrote the rows. */
  everythingFrom?: Ordered;
  /** The table is built from no rows at all, so no old row is read. */
  fromNothing?: boolean;
  /** Old rows are not read from plans after this one. */
  newestUsablePlan?: number;
  /** Every key needs its old row, not only those in key changes. */
  needsEveryOldRow: boolean;
  /** Keys are rows' contents, which a late DDL changes. A row that is folded again must then be at no key's base. */
  keysAreContents?: boolean;
  /** In an append table a truncate is a row like any other. */
  truncatesAreRows: boolean;
}

/** The batches that are kept do not reach back far enough. */
export class NoReplayBase extends Error {}

const DELETE_HALF = 1;
const INSERT_HALF = 2;

/** The merged changes that one plan folds again, and the replay bases of the keys that need old rows. */
export class Replay {
  /** The keys in key changes, and in changes that depend on whether a filter had let their row in. Their rows depend on each other, so they are folded together. */
  readonly linkedKeys = new Set<Key>();
  /** The earlier batches that have changes to replay, newest first. */
  batches: { batch: MergedBatch; plan: number }[] = [];
  replayed = { count: 0, bytes: 0 };
  /** Every key is replayed, so a truncate also reaches the rows that no change names. */
  everything: boolean;

  /** Per key, the lowest change to fold. */
  private readonly lowestOf = new Map<Key, Ordered>();
  private readonly bases = new Map<Key, MergePoint>();
  /** Per key that needs its old row, the oldest batch with a change to fold. The key's base must precede it. */
  private readonly firstBatchOf = new Map<Key, number>();
  /** Per position, which halves of a key change (Debezium's delete and insert) have been seen. */
  private readonly halvesAt = new Map<Rank, number>();
  /** The lowest position in `halvesAt`. */
  private lowestHalf: Rank | undefined;
  /** The new halves are known to have no other half in a merged batch, and nothing else is replayed so far. */
  private halvesAreComplete = false;
  /** Per transaction, the rank of its lowest key change to fold. */
  private readonly keyChangesFrom = new Map<string, Rank>();
  /** Where a truncate or a re-merge begins. Every replayed key is replayed from here up, at least. */
  private allFrom: Ordered | undefined;
  /** The lowest change to fold, of any key. */
  private lowest: Ordered | undefined;
  /** Every key's base must precede this batch, as it must that of a truncate. */
  private allBasesBefore = Number.POSITIVE_INFINITY;
  private oldestBase: MergePoint | undefined;
  private grew = false;

  private constructor(
    private readonly history: TableHistory<TypedChange>,
    private readonly options: ReplayOptions,
  ) {
    this.allFrom = this.lowest = options.everythingFrom;
    this.everything = options.everythingFrom !== undefined;
  }

  static async choose(
    fresh: TypedChange[],
    history: TableHistory<TypedChange>,
    options: ReplayOptions,
  ): Promise<Replay> {
    const replay = new Replay(history, options);
    replay.everything ||= fresh.some((change) => replay.isTruncate(change));
    if (await replay.isPlainlyInOrder(fresh)) return replay;
    replay.halvesAreComplete = await followsWholePairs(fresh, history);
    do {
      replay.grew = false;
      for (const change of fresh) replay.admit(change);
      await replay.findBases();
      await replay.search();
    } while (replay.grew && (replay.batches.length > 0 || replay.linkedKeys.size > 0));
    return replay;
  }

  async *earlierChanges(): AsyncIterable<TypedChange[]> {
    for (const { batch } of this.batches) {
      const all = await this.history.read(batch);
      const included = all.filter((change) => this.includes(change));
      // Packed cells keep their batch in memory, which a few of its changes are not worth.
      const areFew = included.length < all.length / 2;
      yield areFew ? included.map((change) => ({ ...change, cells: copyOf(change.cells) })) : included;
    }
  }

  get needsOldRows(): boolean {
    return this.bases.size > 0;
  }

  /** The replay base at which a key's old row is to be read; undefined if that row is not needed. */
  baseOf(key: Key): MergePoint | undefined {
    return this.bases.get(key);
  }

  /** Which table versions this replay makes out of date, so that later replays choose a base before them. */
  rewind(): Rewind | undefined {
    const oldest = this.batches.at(-1);
    if (!oldest) return undefined;
    const to = Math.min(oldest.plan - 1, this.oldestBase?.plan ?? Number.POSITIVE_INFINITY);
    if (this.everything) return { to };
    const newestReplayed = this.batches[0]?.plan as number;
    const bases = [...this.linkedKeys]
      .map((key) => ({ key, plan: this.bases.get(key)?.plan ?? 0 }))
      .filter(({ plan }) => plan < newestReplayed);
    if (bases.length === 0) return undefined;
    return {
      to: bases.reduce((least, { plan }) => Math.min(least, plan), newestReplayed),
      keys: bases.map(({ key }) => key),
    };
  }

  /** The usual case, which needs no record of keys: no key change, and no rank below the high-water mark. */
  private async isPlainlyInOrder(fresh: TypedChange[]): Promise<boolean> {
    if (this.everything || this.options.needsEveryOldRow) return false;
    let highest: Rank | undefined;
    for await (const point of this.history.mergePoints()) {
      highest = point.highWaterMarks?.rank;
      break;
    }
    const deletes = new Set<Rank>();
    for (const change of fresh) {
      const side = highest === undefined ? 1 : compareRanks(change.half ? positionRank(change) : change.rank, highest);
      // Of equal ranks the later arrival comes last, but a half may then have its other half in a merged batch.
      if (change.from !== undefined || side < 0 || (side === 0 && change.half)) return false;
      if (change.crossing?.needsOldRow) return false;
      if (change.half && change.operation === "delete") deletes.add(positionRank(change));
    }
    const isSecondHalf = (change: TypedChange): boolean =>
      change.half && change.operation !== "delete" && deletes.has(positionRank(change));
    return deletes.size === 0 || !fresh.some(isSecondHalf);
  }

  /** Goes back through the merged batches, for as long as they can have a change to replay. */
  private async search(): Promise<void> {
    this.batches = [];
    this.replayed = { count: 0, bytes: 0 };
    for await (const point of this.history.mergePoints()) {
      const marks = point.highWaterMarks;
      if (!marks || !this.mayMatter(marks.rank, point.through)) return;
      if (point.isRetentionBoundary && !this.options.fromNothing && this.reachesInto(marks.rank, point.through))
        throw new NoReplayBase();
      for (const batch of point.batches.toReversed()) {
        if (this.mayMatter(batch.ranks.high, batch.batch)) await this.searchBatch(batch, point.plan);
      }
    }
  }

  private async searchBatch(batch: MergedBatch, plan: number): Promise<void> {
    const before = this.replayed.count;
    for (const change of await this.history.read(batch)) {
      if (!this.includes(change)) continue;
      this.grew ||= this.halvesAreComplete;
      this.halvesAreComplete = false;
      this.admit(change);
      this.replayed.count++;
      this.replayed.bytes += change.estimatedBytes;
    }
    if (this.replayed.count > before) this.batches.push({ batch, plan });
  }

  /** Whether batches up to `batch`, whose highest change has this rank, can have anything to replay. */
  private mayMatter(rank: Rank, batch: number): boolean {
    const hasHalves = this.lowestHalf !== undefined && compareRanks(rank, this.lowestHalf) >= 0;
    return this.reachesInto(rank, batch) || (hasHalves && !this.halvesAreComplete);
  }

  /** Whether the batch was merged after a replay base, or its highest change is not below the lowest one to fold. */
  private reachesInto(rank: Rank, batch: number): boolean {
    const highest = { rank, batch, index: Number.MAX_SAFE_INTEGER };
    return isAfter(batch, this.oldestBase) || isAtOrAbove(highest, this.lowest);
  }

  /** Whether a merged change is replayed: for one of its keys, or as what may be the other half of a key change. */
  private includes(change: TypedChange): boolean {
    if (this.isTruncate(change)) return isAtOrAbove(change, this.lowest) || isAfter(change.batch, this.oldestBase);
    if (this.includesForKey(change, change.key)) return true;
    if (change.from !== undefined) return this.includesForKey(change, change.from);
    return change.half && !this.halvesAreComplete && this.halvesAt.has(positionRank(change));
  }

  private includesForKey(change: TypedChange, key: Key): boolean {
    const lowest = this.lowestOf.get(key);
    if ((this.everything || lowest) && isAtOrAbove(change, this.allFrom)) return true;
    return isAtOrAbove(change, lowest) || isAfter(change.batch, this.bases.get(key));
  }

  /** Widens the replay to what must be folded together with this change. */
  private admit(change: TypedChange): void {
    if (!isAtOrAbove(change, this.lowest)) this.lowest = change;
    if (this.isTruncate(change)) {
      this.grew ||= !isAtOrAbove(change, this.allFrom) || change.batch < this.allBasesBefore;
      if (!isAtOrAbove(change, this.allFrom)) this.allFrom = change;
      this.allBasesBefore = Math.min(this.allBasesBefore, change.batch);
      return;
    }
    if (this.options.keysAreContents && this.options.everythingFrom && change.batch < this.allBasesBefore) {
      this.allBasesBefore = change.batch;
      this.grew = true;
    }
    // Asking also records the half, so it comes first: a filter's move needs its other half replayed too.
    const isPaired = change.half && this.hasOtherHalf(change);
    const changesKey = isPaired || change.from !== undefined || change.crossing?.proviso === "moves";
    if (changesKey && change.xid !== undefined) this.admitTransaction(change.xid, change.rank);
    this.admitKey(change.key, change, changesKey || change.crossing?.needsOldRow === true);
    if (change.from !== undefined) this.admitKey(change.from, change, changesKey);
  }

  private admitTransaction(xid: string, rank: Rank): void {
    const lowest = this.keyChangesFrom.get(xid);
    if (lowest !== undefined && compareRanks(lowest, rank) <= 0) return;
    this.keyChangesFrom.set(xid, rank);
    this.grew = true;
  }

  private admitKey(key: Key, change: TypedChange, changesKey: boolean): void {
    const covered =
      (this.everything && isAtOrAbove(change, this.allFrom)) || isAtOrAbove(change, this.lowestOf.get(key));
    if (!covered) {
      this.lowestOf.set(key, { rank: change.rank, batch: change.batch, index: change.index });
      this.grew = true;
    }
    if (changesKey) this.extend(this.linkedKeys, key);
    const needsOldRow = !this.options.fromNothing && (this.options.needsEveryOldRow || this.linkedKeys.has(key));
    if (needsOldRow && change.batch < (this.firstBatchOf.get(key) ?? Number.POSITIVE_INFINITY)) {
      this.firstBatchOf.set(key, change.batch);
      this.grew = true;
    }
  }

  private hasOtherHalf(change: TypedChange): boolean {
    const position = positionRank(change);
    const seen = this.halvesAt.get(position) ?? 0;
    // In a re-merge an insert's other half is replayed anyway, and remembering every insert would take much memory.
    const isReplayedAnyway = this.everything && compareRanks(position, this.allFrom?.rank ?? position) > 0;
    if (seen === 0 && change.operation === "insert" && isReplayedAnyway) return false;
    const halves = seen | (change.operation === "delete" ? DELETE_HALF : INSERT_HALF);
    this.grew ||= halves !== seen;
    this.halvesAt.set(position, halves);
    if (compareRanks(position, this.lowestHalf ?? position) <= 0) this.lowestHalf = position;
    return halves === (DELETE_HALF | INSERT_HALF);
  }

  private async findBases(): Promise<void> {
    const points: { point: MergePoint; suitsKeyChanges: boolean }[] = [];
    const unread = this.history.mergePoints()[Symbol.asyncIterator]();
    for (const [key, firstBatch] of this.firstBatchOf) {
      // The base is the newest merge point before the batch whose rows for the key no later replay has made out of date.
      const batch = Math.min(firstBatch, this.allBasesBefore);
      let newestUsable = this.options.newestUsablePlan ?? Number.POSITIVE_INFINITY;
      for (let age = 0; ; age++) {
        if (age === points.length) {
          const { value: point } = await unread.next();
          if (!point) throw new NoReplayBase();
          points.push({ point, suitsKeyChanges: this.knowsDisplacedRows(point) });
        }
        const { point, suitsKeyChanges } = points[age] as (typeof points)[number];
        if (point.plan <= newestUsable && point.through < batch && (suitsKeyChanges || !this.linkedKeys.has(key))) {
          this.bases.set(key, point);
          if (point.plan < (this.oldestBase?.plan ?? Number.POSITIVE_INFINITY)) this.oldestBase = point;
          break;
        }
        if (point.rewind && (point.rewind.keys?.has(key) ?? true))
          newestUsable = Math.min(newestUsable, point.rewind.to);
      }
    }
  }

  /** Whether a merge point has every row that the transactions of the key changes to fold had displaced by then. */
  private knowsDisplacedRows({
    displacement: { doubt, givenUpTo },
    highWaterMarks,
    isRetentionBoundary,
  }: MergePoint): boolean {
    // Retention does not remove the start of a transaction that has changed keys and may go on.
    if (isRetentionBoundary && doubt === "unrecorded") return true;
    for (const [xid, rank] of this.keyChangesFrom) {
      if (xid === highWaterMarks?.xid ? doubt : givenUpTo !== undefined && compareRanks(rank, givenUpTo) <= 0)
        return false;
    }
    return true;
  }

  isTruncate(change: TypedChange): boolean {
    return change.operation === "truncate" && !this.options.truncatesAreRows;
  }

  private extend<T>(set: Set<T>, member: T): void {
    this.grew ||= !set.has(member);
    set.add(member);
  }
}

function isAfter(batch: number, base: MergePoint | undefined): boolean {
  return base !== undefined && batch > base.through;
}

function isAtOrAbove(change: Ordered, bound: Ordered | undefined): boolean {
  return bound !== undefined && compareOrder(change, bound) >= 0;
}
