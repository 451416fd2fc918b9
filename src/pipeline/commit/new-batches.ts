import { type MergeCounts, NO_MERGE_COUNTS } from "../../model/events.js";
import type { BatchEntry } from "../../model/manifest.js";
import { higherRank, spanning } from "../../model/rank.js";
import type { StagedChange } from "../../model/staged-change.js";
import { findRepeats, type RepeatHistory, type RepeatRules, runsOf } from "../fold/repeats/find-repeats.js";
import type { HighWaterMarks, MergedBatch } from "../fold/table-history.js";
import type { TableSchema } from "../schema/schema.js";
import type { KeptBatches } from "./kept-batches.js";
import type { Done, TableState } from "./plan.js";

export interface NewBatches {
  batches: MergedBatch[];
  /** Without the repeats. */
  changes: StagedChange[];
  counts: MergeCounts;
}

/** `earlier` are the new batches of the same plan that have been read before these. */
export async function readNewBatches(
  entries: BatchEntry[],
  kept: KeptBatches,
  table: RepeatRules,
  earlier: MergedBatch[] = [],
): Promise<NewBatches> {
  let all: StagedChange[] = [];
  for (const entry of entries) all = all.concat(await kept.read(entry));
  const { repeats, moved } = await findRepeats(all, followedBy(kept, earlier), table);
  const inPlace = (change: StagedChange): StagedChange => {
    const { rank, ordinal } = moved.get(change) ?? change;
    return rank === change.rank ? change : { ...change, rank, ordinal };
  };
  const changes = repeats.size + moved.size === 0 ? all : all.filter((change) => !repeats.has(change)).map(inPlace);
  const counts = { ...NO_MERGE_COUNTS, repeats: repeats.size };
  for (const { operation } of changes) counts[operation]++;
  const batches = entries.map((entry): MergedBatch => {
    const isInEntry = ({ batch }: StagedChange): boolean => batch === entry.batch;
    const merged = { ...entry, repeats: runsOf([...repeats].filter(isInEntry)) };
    const movedHere = [...moved.keys()].filter(isInEntry).map(inPlace);
    if (movedHere.length === 0) return merged;
    const ranks = movedHere.reduce((range, { rank }) => spanning(range, rank), { ...entry.ranks });
    return { ...merged, ranks, moved: movedHere.map(({ index, rank, ordinal }) => [index, rank, ordinal as string]) };
  });
  return { batches, changes, counts };
}

/** The past as it will be when these batches are merged too. */
function followedBy(kept: KeptBatches, batches: MergedBatch[]): RepeatHistory {
  return {
    read: (batch) => kept.read(batch),
    async *mergePoints() {
      if (batches.length > 0)
        yield { batches, peaks: batches.reduce(raisedBy, kept.peaks), isRetentionBoundary: false };
      yield* kept.mergePoints();
    },
  };
}

/** Where a table stands once it has this schema, and these batches on top of what `last` left. */
export function stateAfter(last: Done | undefined, schema: TableSchema, batches: BatchEntry[] = []): TableState {
  const known = last?.state ?? { through: 0, since: 1, peaks: undefined, beganEmpty: true, totals: NO_MERGE_COUNTS };
  const through = batches.at(-1)?.batch ?? known.through;
  return { ...known, schema, through, peaks: batches.reduce(raisedBy, known.peaks), needsRebuild: false };
}

function raisedBy(
  peaks: HighWaterMarks | undefined,
  { ranks, lastXid, lastPosition, positions, times }: BatchEntry,
): HighWaterMarks {
  const rank = higherRank(peaks?.rank, ranks.high);
  return {
    rank,
    xid: rank === ranks.high ? lastXid : peaks?.xid,
    lastPosition: (rank === ranks.high ? lastPosition : undefined) ?? peaks?.lastPosition,
    position: positions ? higherRank(peaks?.position, positions.high) : peaks?.position,
    time: times ? Math.max(peaks?.time ?? times.last, times.last) : peaks?.time,
  };
}
