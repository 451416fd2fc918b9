import type { BatchEntry } from "../../../model/manifest.js";
import { spansTime } from "../../../model/manifest.js";
import { compareOrder, compareRanks, HIGHEST_PART, overlaps, positionRank, type Rank } from "../../../model/rank.js";
import type { StagedChange } from "../../../model/staged-change.js";
import { contentOf, rowKeyOf } from "../compare-changes.js";
import type { RoutedChange } from "../routed-change.js";
import { type ChangeIndex, type Originals, SEARCH_BYTES, type StageSearch } from "../stage-search.js";

/** The changes of an arrival's row in the newest batches. */
export interface RowHistory {
  keys: string[];
  /** In order. */
  changes: StagedChange[];
  /** No older batch has a higher rank than the arrival, and no truncate or DDL has. */
  isAllThatFollows: boolean;
}

/** What has been staged of an arrival's table: the kept batches, and the one that is open. */
export class EarlierChanges {
  constructor(
    private readonly history: StageSearch,
    private readonly newestBatch: number,
    private readonly open: ChangeIndex,
    private readonly arrival: RoutedChange,
  ) {}

  /** Whether the same change, with the same time, is staged at the position that has this rank. */
  async hasOriginalAt(rank: Rank): Promise<boolean> {
    const range = { low: rank, high: `${rank}.${HIGHEST_PART}` };
    const entries = (await this.entries()).filter(({ ranks }) => overlaps(ranks, range));
    const found = await this.search(entries, (index) => index.find("position rank", positionRank, rank));
    const { time, laterTime = time, route } = this.arrival;
    const content = contentOf(this.arrival, route);
    return found.some(
      (other) => (other.time === time || other.time === laterTime) && contentOf(other, route) === content,
    );
  }

  get originals(): Originals {
    return this.history.originals;
  }

  /** The staged changes of the arrival's transaction, which are found by its time. */
  async ofTransaction(): Promise<StagedChange[]> {
    const entries = (await this.entries()).filter((entry) => spansTime(entry, this.arrival));
    return this.search(entries, (index) => index.ofTransaction(this.arrival.xid));
  }

  /** Reads only the batches that reach up to `rank`. Undefined if neither the record nor the settings name the key. */
  async ofRow(rank: Rank): Promise<RowHistory | undefined> {
    const { route, shape } = this.arrival;
    const keys = route.rule.keys?.length ? route.columns.keys(route.rule.keys) : shape?.keys;
    const key = keys?.length ? rowKeyOf(this.arrival, keys) : undefined;
    if (!keys || key === undefined) return undefined;
    const above = (await this.entries()).filter(({ ranks }) => compareRanks(ranks.high, rank) >= 0);
    let weight = 0;
    const newest = above.toReversed().filter((entry) => {
      weight += entry.weight;
      return weight - entry.weight < SEARCH_BYTES;
    });
    const ofKey = (index: ChangeIndex, wanted: string | undefined): StagedChange[] =>
      index.find(`key ${keys}`, (change) => rowKeyOf(change, keys), wanted);
    const changes = await this.search(newest, (index) => ofKey(index, key));
    const ofWholeTable = await this.search(newest, (index) => ofKey(index, undefined));
    return {
      keys,
      changes: changes.sort(compareOrder),
      isAllThatFollows:
        newest.length === above.length && ofWholeTable.every((change) => compareRanks(change.rank, rank) < 0),
    };
  }

  private async entries(): Promise<BatchEntry[]> {
    return (await this.history.kept(this.arrival.route.target, this.newestBatch)).entries;
  }

  private async search(entries: BatchEntry[], find: (index: ChangeIndex) => StagedChange[]): Promise<StagedChange[]> {
    const found: StagedChange[][] = [];
    for (const entry of entries) found.push(find(await this.history.changesOf(entry)));
    return [...found, find(this.open)].flat();
  }
}
