import { type BatchSummary, summarize } from "../../../model/manifest.js";
import type { Mode } from "../../../model/modes.js";
import { MODES } from "../../../model/modes.js";
import {
  type ChangeId,
  compareRanks,
  HIGHEST_PART,
  overlaps,
  positionRank,
  type RankRange,
  spanning,
} from "../../../model/rank.js";
import { type StagedChange, whereIs } from "../../../model/staged-change.js";
import type { Route } from "../../../settings/map/table-map.js";
import type { TypedChange } from "../../schema/change-converter.js";
import { Hold } from "../../schema/hold.js";
import type { Key } from "../../schema/keys.js";
import { copyOf } from "../../schema/lazy-cells.js";
import { contentOf } from "../../stage/compare-changes.js";
import type { HighWaterMarks, MergePoint, TableHistory } from "../table-history.js";
import { judgeRenumbered } from "./renumbered.js";
import { judgeSharedPosition, type Member } from "./unnumbered.js";

export interface RepeatRules {
  mode: Mode;
  route: Route | undefined;
  /** The key as far as it is known before the new changes are read; empty if it is not. */
  keys: string[];
}

export interface RepeatHistory extends Pick<TableHistory<StagedChange>, "read"> {
  mergePoints(): AsyncIterable<Pick<MergePoint, "batches" | "peaks" | "isRetentionBoundary">>;
}

export interface Repeats {
  repeats: Set<StagedChange>;
  /** Changes whose ordinal is out of order, each with the change that it must follow. */
  moved: Map<StagedChange, StagedChange>;
}

/**
 * The new changes that were delivered before: those whose position, ordinal, operation and images equal an earlier one's.
 * Earlier batches are read only where their positions overlap, so input in order reads none.
 *
 * A snapshot row that is applied twice changes nothing, unless the table keeps every change or goes by arrival.
 * As a snapshot's rows share one position, looking for them means reading the whole snapshot again for each batch.
 */
export async function findRepeats(fresh: StagedChange[], past: RepeatHistory, table: RepeatRules): Promise<Repeats> {
  const keepsSnapshotRows = MODES[table.mode].keepsEveryChange;
  const candidates = fresh.filter(
    ({ position, snapshot, unranked }) => position !== undefined && (keepsSnapshotRows || unranked || !snapshot),
  );
  const keys = table.keys.length > 0 ? table.keys : (fresh.findLast(({ shape }) => shape?.keys)?.shape?.keys ?? []);
  const index = new RepeatIndex(candidates, { ...table, keys });
  const range = rangeOf(candidates);
  let horizon: HighWaterMarks | undefined;
  for await (const cut of past.mergePoints()) {
    if (!cut.peaks || !mayReach(range, cut.peaks)) break;
    if (cut.isRetentionBoundary) horizon = cut.peaks;
    for (const batch of cut.batches) {
      if (!overlaps(batch.ranks, range.ranks) && !overlaps(batch.positions, range.positions)) continue;
      const repeated = indexesIn(batch.repeats);
      for (const earlier of await past.read({ ...batch, repeats: [] }))
        index.meet(earlier, repeated.has(earlier.index));
    }
  }
  const found = index.finish();
  if (horizon)
    refuseOlderThan(
      horizon,
      candidates.filter((change) => !found.repeats.has(change)),
    );
  return found;
}

/** The indexes of changes of one batch, in runs, each as `[first, last]`. */
export function runsOf(changes: ChangeId[]): [number, number][] {
  const runs: [number, number][] = [];
  for (const index of changes.map((change) => change.index).sort((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run?.[1] === index - 1) run[1] = index;
    else runs.push([index, index]);
  }
  return runs;
}

export function indexesIn(runs: [number, number][]): Set<number> {
  const indexes = new Set<number>();
  for (const [first, last] of runs) for (let index = first; index <= last; index++) indexes.add(index);
  return indexes;
}

/** Drops the repeats that were not looked for, since the table had another mode then. `changes` are in order. */
export function withoutRepeatedSnapshotRows(changes: TypedChange[]): TypedChange[] {
  const latest = new Map<Key, TypedChange>();
  const valuesOf = ({ cells }: TypedChange): string => JSON.stringify(Object.entries(copyOf(cells)));
  return changes.filter((change) => {
    if (!change.snapshot || change.position === undefined) return true;
    const earlier = latest.get(change.key);
    latest.set(change.key, change);
    return earlier?.rank !== change.rank || valuesOf(earlier) !== valuesOf(change);
  });
}

/** The changes at one position. */
interface Group {
  fresh: StagedChange[];
  earlier: Member[];
  /** Position and ordinal do not identify a change. */
  mayHaveEquals: boolean;
  byContent?: Map<string, StagedChange[]>;
}

/** Compares images only among changes that share a position. */
class RepeatIndex {
  private readonly found: Repeats = { repeats: new Set(), moved: new Map() };
  private groups: Map<string, Group> | undefined;

  constructor(
    private readonly changes: StagedChange[],
    private readonly table: RepeatRules,
  ) {
    if (!isRising(changes)) this.grouped();
  }

  meet(earlier: StagedChange, isRepeat: boolean): void {
    const group = earlier.position === undefined ? undefined : this.grouped().get(placeInLog(earlier));
    if (group?.mayHaveEquals || isNumbered(earlier)) group?.earlier.push({ change: earlier, isRepeat });
    if (!group || group.mayHaveEquals || isRepeat) return;
    const { repeats } = this.found;
    const equal = this.byContent(group).get(this.contentOf(earlier)) ?? [];
    // An original without an ordinal of its own stands for any one of its equals.
    const copy = equal.find((change) =>
      earlier.unique && earlier.ordinal ? change.ordinal === earlier.ordinal : !repeats.has(change),
    );
    if (copy) repeats.add(copy);
  }

  finish(): Repeats {
    for (const group of this.groups?.values() ?? []) this.judge(group);
    return this.found;
  }

  private judge(group: Group): void {
    const { earlier, fresh } = group;
    if (earlier.length === 0 && (fresh.length === 1 || isRising(fresh))) return;
    earlier.sort((a, b) => a.change.batch - b.change.batch || a.change.index - b.change.index);
    const members = fresh.map((change): Member => ({ change }));
    const all = [...earlier, ...members];
    if (isRising(all.map(({ change }) => change))) return;
    if (group.mayHaveEquals) judgeSharedPosition(all, this.table.keys, this.table.route);
    else if (!(fresh.every(isNumbered) && judgeRenumbered(all, this.table.route))) return void this.byContent(group);
    for (const { change, isRepeat, mustFollow } of members) {
      if (isRepeat) this.found.repeats.add(change);
      else this.found.repeats.delete(change);
      if (mustFollow) this.found.moved.set(change, mustFollow);
    }
  }

  private grouped(): Map<string, Group> {
    if (this.groups) return this.groups;
    this.groups = new Map();
    for (const change of this.changes) {
      const group = this.groups.get(placeInLog(change)) ?? { fresh: [], earlier: [], mayHaveEquals: false };
      if (group.fresh.push(change) === 1) this.groups.set(placeInLog(change), group);
      group.mayHaveEquals ||= mayHaveEquals(change);
    }
    return this.groups;
  }

  /** Making it finds the repeats among the new changes themselves. */
  private byContent(group: Group): Map<string, StagedChange[]> {
    if (group.byContent) return group.byContent;
    group.byContent = new Map();
    const seen = new Set<string>();
    for (const change of group.fresh) {
      const content = this.contentOf(change);
      if (seen.size === seen.add(`${change.ordinal} ${content}`).size) this.found.repeats.add(change);
      else if (!group.byContent.get(content)?.push(change)) group.byContent.set(content, [change]);
    }
    return group.byContent;
  }

  /** A table without a key can hold the same row twice, so the rows of its snapshot go by their place in the input. */
  private contentOf(change: StagedChange): string {
    const { mode, route } = this.table;
    return `${change.position} ${contentOf(change, route)} ${change.snapshot && !MODES[mode].keyed ? change.place : ""}`;
  }
}

function isRising(changes: StagedChange[]): boolean {
  return changes.every(
    ({ unranked, rank }, at) =>
      !unranked && (at === 0 || compareRanks((changes[at - 1] as StagedChange).rank, rank) < 0),
  );
}

function isNumbered({ unique, ordinal, sentAt }: StagedChange): boolean {
  return unique && ordinal !== undefined && sentAt !== undefined;
}

function mayHaveEquals({ unique, snapshot, operation }: StagedChange): boolean {
  return !unique && !snapshot && operation !== "ddl" && operation !== "truncate";
}

/** The rank has the epoch in it, which tells apart equal positions of a re-created trail. */
function placeInLog(change: StagedChange): string {
  return change.unranked ? `@${change.position}` : positionRank(change);
}

type Range = Partial<Pick<BatchSummary, "ranks" | "positions" | "times">>;

function rangeOf(changes: StagedChange[]): Range {
  const ranked = changes.filter((change) => !change.unranked);
  const unranked = changes.filter((change) => change.unranked);
  const byArrival = unranked.length > 0 ? summarize(unranked) : undefined;
  const ranks = ranked.reduce<RankRange | undefined>(
    (range, change) => spanning(range, positionRank(change)),
    undefined,
  );
  return {
    ranks: ranks && { low: ranks.low, high: `${ranks.high}.${HIGHEST_PART}` },
    positions: byArrival?.positions,
    // Opaque positions have no order to search by, but a repeat has the commit time of its original.
    times: unranked.every(({ opaque, time }) => opaque && time !== undefined) ? byArrival?.times : undefined,
  };
}

function mayReach({ ranks, positions, times }: Range, peaks: HighWaterMarks): boolean {
  if (ranks && compareRanks(peaks.rank, ranks.low) >= 0) return true;
  if (!positions || peaks.position === undefined || compareRanks(peaks.position, positions.low) < 0) return false;
  return !times || (peaks.time ?? times.first) >= times.first;
}

function refuseOlderThan(horizon: HighWaterMarks, changes: StagedChange[]): void {
  const tooLate = changes.filter(
    ({ unranked, snapshot, rank }) => !unranked && !snapshot && compareRanks(rank, horizon.rank) <= 0,
  );
  if (tooLate[0]) throw beyondRetention(`the record at ${whereIs(tooLate[0])}`, tooLate);
}

export function beyondRetention(what: string, blocking: Hold["blocking"]): Hold {
  return new Hold(
    `${what} is a repeat or late, and the batches needed to put it in its place were removed after \`stage.retention\``,
    "If it was merged before, as when an old file is loaded again, set it aside. If not, also run `stagemerge snapshot --replace` on the table.",
    blocking,
  );
}
