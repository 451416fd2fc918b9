import { type MergeCounts, NO_MERGE_COUNTS } from "../../model/events.js";
import { addCounts, type BatchEntry } from "../../model/manifest.js";
import { higherRank, spanning } from "../../model/rank.js";
import { type StagedChange, withRank } from "../../model/staged-change.js";
import { findRepeats, type RepeatHistory, type RepeatRules } from "../fold/repeats/find-repeats.js";
import { type HighWaterMarks, type MergedBatch, runsOf } from "../fold/table-history.js";
import type { TypedChange } from "../schema/change-converter.js";
import { sameKeys } from "../schema/keys.js";
import type { TableSchema } from "../schema/schema.js";
import type { KeptBatches } from "./kept-batches.js";
import type { Done, TableState } from "./plan.js";
import type { SchemaDraft } from "./schema-draft.js";

interface NewBatches {
  batches: MergedBatch[];
  changes: StagedChange[];
  counts: MergeCounts;
}

/** Reads new batches without their repeats. `earlier` are the batches that the same plan has read before these. */
export async function readNewBatches(
  entries: BatchEntry[],
  kept: KeptBatches,
  rules: RepeatRules,
  earlier: MergedBatch[] = [],
): Promise<NewBatches> {
  const all = await kept.readAll(entries);
  const { repeats, moved } = await findRepeats({ entries, changes: all }, followedBy(kept, earlier), rules);
  const inPlace = (change: StagedChange): StagedChange => {
    const { rank, ordinal } = moved.get(change) ?? change;
    return rank === change.rank ? change : withRank(change, { rank, ordinal });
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

/** The table's history as it will be when these batches are merged too. */
function followedBy(kept: KeptBatches, batches: MergedBatch[]): RepeatHistory {
  return {
    read: (batch) => kept.read(batch),
    digests: kept.digests,
    async *mergePoints() {
      if (batches.length > 0)
        yield { batches, highWaterMarks: batches.reduce(raisedBy, kept.highWaterMarks), isRetentionBoundary: false };
      yield* kept.mergePoints();
    },
  };
}

/** Where a table stands once it has this schema, and these batches on top of what `last` left. */
export function stateAfter(last: Done | undefined, schema: TableSchema, batches: MergedBatch[] = []): TableState {
  const known = last?.state ?? { through: 0, since: 1, peaks: undefined, beganEmpty: true, totals: NO_MERGE_COUNTS };
  const through = batches.at(-1)?.batch ?? known.through;
  const state = { ...known, schema, through, peaks: batches.reduce(raisedBy, known.peaks), needsRebuild: false };
  const late = batches.findLast(hasLateChange);
  return late ? { ...state, late: { batch: late.batch, at: late.at } } : state;
}

function hasLateChange({ steppedBack = 0, repeats }: MergedBatch): boolean {
  return steppedBack > repeats.reduce((sum, [first, last]) => sum + last - first + 1, 0);
}

function raisedBy(
  marks: HighWaterMarks | undefined,
  { ranks, lastXid, lastPosition, positions, times }: BatchEntry,
): HighWaterMarks {
  const rank = higherRank(marks?.rank, ranks.high);
  return {
    rank,
    xid: rank === ranks.high ? lastXid : marks?.xid,
    lastPosition: (rank === ranks.high ? lastPosition : undefined) ?? marks?.lastPosition,
    position: positions ? higherRank(marks?.position, positions.high) : marks?.position,
    time: times ? Math.max(marks?.time ?? times.last, times.last) : marks?.time,
  };
}

/** The new batches that a plan has read so far, with their changes converted to the table's types. */
export interface FreshChanges extends Omit<NewBatches, "changes"> {
  fresh: TypedChange[];
}

/** Converts the batches again, after a later change has altered what the earlier ones mean. */
export async function typedAgain(read: FreshChanges, kept: KeptBatches, draft: SchemaDraft): Promise<FreshChanges> {
  let fresh: TypedChange[] = [];
  for (const batch of read.batches) fresh = fresh.concat(draft.typeNew(await kept.read(batch)));
  return { ...read, fresh };
}

/** Adds a group of batches. A plan keeps only the typed changes of each group, which halves its memory. */
export async function withFurtherBatches(
  read: FreshChanges,
  entries: BatchEntry[],
  kept: KeptBatches,
  draft: SchemaDraft,
): Promise<FreshChanges> {
  const { batches, changes, counts } = await readNewBatches(entries, kept, draft.repeatRules, read.batches);
  const { keys } = draft.after;
  draft.chooseKeys(changes);
  const { fresh } = sameKeys(keys, draft.after.keys) ? read : await typedAgain(read, kept, draft);
  return {
    batches: [...read.batches, ...batches],
    counts: addCounts(read.counts, counts),
    fresh: fresh.concat(draft.typeNew(changes)),
  };
}
