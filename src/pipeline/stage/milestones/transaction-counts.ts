import { LRUCache } from "lru-cache";
import type { OpenTransaction, StoredCounts } from "../../../model/milestones.js";
import type { TransactionMarker } from "../../../model/source.js";

/**
 * A stream that is read from its middle never completes its first transactions. One that is still open after this long,
 * both at the source and here, is given up. Should its rest come after all, it counts as late.
 */
const GIVE_UP_MS = 15 * 60_000;

/** More open transactions than these are not remembered, and stand as one that has to be given up. */
const MOST_OPEN = { inMemory: 100_000, stored: 1000 };
/** Many connectors number their changes although nobody reads their ENDs. */
const MOST_OPEN_WITHOUT_MARKERS = { inMemory: 1000, stored: 20 };

/** A long transaction has a run of numbers for each turn of its tables, until all their topics are read. */
const MOST_STORED_RUNS = 2000;

/** Names among the open transactions that no connector uses. */
const [FORGOTTEN, SNAPSHOT] = [" forgotten", " snapshot"];

/**
 * Counts Debezium's changes against its END records, in whatever order the partitions deliver them. The ENDs come in the
 * order of the commits. So when no transaction is open, the stage has exactly those up to the last END.
 */
export class TransactionCounts {
  hasMarkers: boolean;
  private readonly open: Map<string, OpenTransaction>;
  /** Transactions that were whole before, and are coming again. */
  private readonly repeated = new LRUCache<string, true>({ max: MOST_OPEN.stored });
  private readonly marks: Pick<StoredCounts, "begun" | "wholeAt" | "lastEnd">;

  constructor({ hasMarkers = false, open, ...marks }: StoredCounts = { open: {} }) {
    this.hasMarkers = hasMarkers;
    this.open = new Map(Object.entries(open));
    this.marks = marks;
  }

  get isWhole(): boolean {
    return this.open.size === 0;
  }

  /** Whether a transaction has been open for so long that its changes are not just on their way. */
  isStuck(now: number): boolean {
    for (const [id, { since }] of this.open) if (now - since > 60_000 && id !== SNAPSHOT) return true;
    return this.open.has(FORGOTTEN);
  }

  takeChange(id: string, number: number, time: number | undefined): void {
    const transaction = this.opened(id, time);
    addToRuns(transaction.seen, number);
    this.closeIfWhole(id, transaction);
  }

  /** Takes a change from before the last whole transaction. Its END, whether it has come again or will, opens nothing. */
  takeRepeat(id: string): void {
    this.repeated.set(id, true);
    if (this.open.get(id)?.seen.length === 0) this.open.delete(id);
  }

  /** `isInOrder` says that no change of the transaction can come after its END. */
  takeMarker({ id, count, time, mayRenumber }: TransactionMarker, isInOrder: boolean): void {
    const { marks, open } = this;
    this.hasMarkers = true;
    if (count === undefined) {
      if (marks.begun === id && mayRenumber && !isInOrder) this.opened(id, time).isUncountable = true;
      marks.begun = id;
      return;
    }
    marks.begun = undefined;
    if (count === 0) return;
    marks.lastEnd = id;
    if (id === marks.wholeAt) {
      // The connector has stepped back. The ENDs since this one's first coming were repeats, or are to come again.
      for (const [other, { seen }] of open) if (seen.length === 0 && !other.startsWith(" ")) open.delete(other);
      return;
    }
    if (this.repeated.has(id) && !open.has(id)) return;
    const transaction = this.opened(id, time);
    transaction.count = count;
    this.closeIfWhole(id, transaction);
  }

  /**
   * A snapshot has no END, and counts as a transaction until its last row. Other partitions may have rows behind that
   * one, so there it lasts until a transaction after it is whole.
   */
  takeSnapshotRow(isLast: boolean, time: number | undefined, isInOrder: boolean): void {
    const snapshot = this.opened(SNAPSHOT, time);
    if (isLast && isInOrder) this.open.delete(SNAPSHOT);
    else if (isLast) snapshot.count = 0;
  }

  /** Takes a change that has no number, so that nothing says when its transaction is whole. */
  takeUnnumbered(time: number | undefined): void {
    if (!this.hasMarkers) return;
    this.hasMarkers = false;
    this.forget(time);
  }

  stored(time: number | undefined): StoredCounts | undefined {
    const { hasMarkers, open, marks } = this;
    if (!hasMarkers && open.size === 0) return undefined;
    const fits = open.size <= this.most.stored && runsIn(open) <= MOST_STORED_RUNS;
    const kept = fits ? Object.fromEntries(open) : { [FORGOTTEN]: { seen: [], time, since: Date.now() } };
    return structuredClone({ hasMarkers, open: kept, ...marks });
  }

  private get most(): typeof MOST_OPEN {
    return this.hasMarkers ? MOST_OPEN : MOST_OPEN_WITHOUT_MARKERS;
  }

  private opened(id: string, time: number | undefined): OpenTransaction {
    const known = this.open.get(id);
    if (known) return known;
    if (this.open.size >= this.most.inMemory) this.forget(time);
    const transaction = { seen: [], time, since: Date.now() };
    this.open.set(id, transaction);
    return transaction;
  }

  private forget(time: number | undefined): void {
    this.open.clear();
    this.open.set(FORGOTTEN, { seen: [], time, since: Date.now() });
  }

  private closeIfWhole(id: string, { seen: [run], count, isUncountable, time }: OpenTransaction): void {
    if (count === undefined || run?.[0] !== 1 || run[1] < count || isUncountable) return;
    const { open, marks } = this;
    open.delete(id);
    if (open.get(SNAPSHOT)?.count === 0) open.delete(SNAPSHOT);
    for (const [other, { since, time: earlier }] of open) {
      if (time === undefined || Date.now() - since < GIVE_UP_MS) break;
      if (earlier === undefined || time - earlier >= GIVE_UP_MS * 1000) open.delete(other);
    }
    marks.wholeAt = open.size === 0 ? marks.lastEnd : undefined;
  }
}

function runsIn(open: Map<string, OpenTransaction>): number {
  return [...open.values()].reduce((sum, { seen }) => sum + seen.length, 0);
}

/** The index of the last run that begins at or before a number, or -1. */
function runBefore(runs: [number, number][], number: number): number {
  let [low, high] = [0, runs.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((runs[middle] as [number, number])[0] <= number) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

function addToRuns(runs: [number, number][], number: number): void {
  const index = runBefore(runs, number);
  const [before, after] = [runs[index], runs[index + 1]];
  const run = before && number <= before[1] + 1 ? before : ([number, number] as [number, number]);
  if (run === before) run[1] = Math.max(run[1], number);
  else runs.splice(index + 1, 0, run);
  if (after?.[0] !== run[1] + 1) return;
  run[1] = after[1];
  runs.splice(runs.indexOf(after, index + 1), 1);
}
