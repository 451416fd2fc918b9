import type { Mode } from "../config/settings.js";
import { plainDecimal } from "../core/decimal.js";
import { parseExact } from "../core/exact-json.js";
import { compareRanks, overlaps, type RankRange, spanning } from "../core/rank.js";
import { isValueObject, numberText, type Value, type ValueObject } from "../core/value.js";
import { type BatchSummary, summarize } from "../stage/manifest.js";
import { type StagedChange, whereIs } from "../stage/staged-change.js";
import { Hold } from "./hold.js";
import type { Key } from "./keys.js";
import { copyOf } from "./lazy-cells.js";
import type { Cut, Past, Peaks } from "./past.js";
import type { TypedChange } from "./typed-change.js";

export interface RepeatRules {
  mode: Mode;
  /** An original may have been staged before one of its columns was excluded. */
  isExcluded(column: string): boolean;
}

export interface RepeatPast extends Pick<Past<StagedChange>, "read"> {
  cuts(): AsyncIterable<Pick<Cut, "batches" | "peaks" | "isHorizon">>;
}

/**
 * The new changes whose position, operation and images equal those of an earlier change.
 * Earlier batches are read only where their positions overlap, so input in order reads none.
 *
 * A snapshot row that is applied twice changes nothing, unless the table keeps every change or goes by arrival.
 * As a snapshot's rows share one position, looking for them means reading the whole snapshot again for each batch.
 */
export async function findRepeats(
  fresh: StagedChange[],
  past: RepeatPast,
  table: RepeatRules,
): Promise<Set<StagedChange>> {
  const keepsSnapshotRows = keepsEveryChange(table.mode);
  const candidates = fresh.filter(
    ({ position, snapshot, unranked }) => position !== undefined && (keepsSnapshotRows || unranked || !snapshot),
  );
  const index = new RepeatIndex(candidates, table);
  const range = rangeOf(candidates);
  for await (const cut of past.cuts()) {
    if (!cut.peaks || !mayReach(range, cut.peaks)) break;
    if (cut.isHorizon)
      refuseOlderThan(
        cut.peaks,
        candidates.filter((change) => !index.repeats.has(change)),
      );
    for (const batch of cut.batches) {
      if (!overlaps(batch.ranks, range.ranks) && !overlaps(batch.positions, range.positions)) continue;
      for (const earlier of await past.read(batch)) index.markCopyOf(earlier);
    }
  }
  return index.repeats;
}

export function keepsEveryChange(mode: Mode): boolean {
  return mode === "history" || mode === "append";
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

/** Compares images only among changes that share a position. */
class RepeatIndex {
  readonly repeats = new Set<StagedChange>();
  private readonly byPosition = new Map<string, StagedChange | Map<string, StagedChange>>();
  private isFilled = false;

  constructor(
    private readonly changes: StagedChange[],
    private readonly table: RepeatRules,
  ) {
    const isRising = changes.every(
      ({ unranked, rank }, at) =>
        !unranked && (at === 0 || compareRanks((changes[at - 1] as StagedChange).rank, rank) < 0),
    );
    if (!isRising) this.fill();
  }

  private fill(): void {
    this.isFilled = true;
    for (const change of this.changes) {
      const peers = this.peersOf(change);
      if (!peers) this.byPosition.set(placeInLog(change), change);
      else if (peers.has(contentOf(change, this.table))) this.repeats.add(change);
      else peers.set(contentOf(change, this.table), change);
    }
  }

  markCopyOf(earlier: StagedChange): void {
    if (!this.isFilled) this.fill();
    const copy =
      earlier.position === undefined ? undefined : this.peersOf(earlier)?.get(contentOf(earlier, this.table));
    if (copy) this.repeats.add(copy);
  }

  private peersOf(change: StagedChange): Map<string, StagedChange> | undefined {
    const found = this.byPosition.get(placeInLog(change));
    if (found === undefined || found instanceof Map) return found;
    const peers = new Map([[contentOf(found, this.table), found]]);
    this.byPosition.set(placeInLog(change), peers);
    return peers;
  }
}

/** The rank has the epoch in it, which tells apart equal positions of a re-created trail. */
function placeInLog({ unranked, position, rank }: StagedChange): string {
  return unranked ? `@${position}` : rank;
}

/** The same for equal changes, however their images were spaced, ordered or their numbers spelled. */
function contentOf(
  { operation, before, after, ddl, snapshot, place }: StagedChange,
  { mode, isExcluded }: RepeatRules,
): string {
  const images = [before, after].map((image) => {
    const columns = Object.entries(parseExact(image ?? "{}") as ValueObject);
    return canonical(Object.fromEntries(columns.filter(([name]) => !isExcluded(name))));
  });
  // A table without a key can hold the same row twice.
  return JSON.stringify([operation, images, ddl?.statement, snapshot && mode === "append" ? place : ""]);
}

function canonical(value: Value): unknown {
  const number = numberText(value);
  if (number !== undefined) return { number: plainDecimal(number) ?? number };
  if (Array.isArray(value)) return value.map(canonical);
  if (!isValueObject(value)) return value;
  return {
    members: Object.keys(value)
      .sort()
      .map((name) => [name, canonical(value[name] as Value)]),
  };
}

type Range = Partial<Pick<BatchSummary, "ranks" | "positions" | "times">>;

function rangeOf(changes: StagedChange[]): Range {
  const ranked = changes.filter((change) => !change.unranked);
  const unranked = changes.filter((change) => change.unranked);
  const byArrival = unranked.length > 0 ? summarize(unranked) : undefined;
  return {
    ranks: ranked.reduce<RankRange | undefined>((range, { rank }) => spanning(range, rank), undefined),
    positions: byArrival?.positions,
    // Opaque positions have no order to search by, but a repeat has the commit time of its original.
    times: unranked.every(({ opaque, time }) => opaque && time !== undefined) ? byArrival?.times : undefined,
  };
}

function mayReach({ ranks, positions, times }: Range, peaks: Peaks): boolean {
  if (ranks && compareRanks(peaks.rank, ranks.low) >= 0) return true;
  if (!positions || peaks.position === undefined || compareRanks(peaks.position, positions.low) < 0) return false;
  return !times || (peaks.time ?? times.first) >= times.first;
}

function refuseOlderThan(horizon: Peaks, changes: StagedChange[]): void {
  const tooLate = changes.filter(
    ({ unranked, snapshot, rank }) => !unranked && !snapshot && compareRanks(rank, horizon.rank) <= 0,
  );
  if (tooLate[0]) throw beyondHorizon(`the record at ${whereIs(tooLate[0])}`, tooLate);
}

export function beyondHorizon(what: string, blocking: Hold["blocking"]): Hold {
  return new Hold(
    `${what} is a repeat or late, and the batches needed to put it in its place were removed after \`stage.retention\``,
    "If it was merged before, as when an old file is loaded again, set it aside. If not, also run `stagemerge snapshot --replace` on the table.",
    blocking,
  );
}
