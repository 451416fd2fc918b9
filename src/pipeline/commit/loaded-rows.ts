// An initial load has one insert for each key. Where no other change meets its rows, there is nothing to fold, and they
// go from their batch files to the files of the MERGE with nothing kept of them but their cells.

import { addCounts, countOf } from "../../model/manifest.js";
import { MODES } from "../../model/modes.js";
import { compareRanks, higherRank, LOWEST_RANK } from "../../model/rank.js";
import type { StagedChange } from "../../model/staged-change.js";
import { hashOf, repeatedAmong } from "../../model/values/text-hash.js";
import type { InsertedRows } from "../fold/fold.js";
import type { TypedChange } from "../schema/change-converter.js";
import { Hold } from "../schema/hold.js";
import type { KeptBatches } from "./kept-batches.js";
import { type FreshChanges, typedAgain } from "./new-batches.js";
import type { SchemaDraft } from "./schema-draft.js";
import type { JudgedBatch } from "./take-over/overlap.js";

interface LoadedBatch {
  entry: JudgedBatch;
  changes: StagedChange[];
}

/**
 * Reads the batches that need no fold. That is all of `entries`, or all after the one that announces the table, if they
 * have only loaded rows that are all to be merged, and that follow every earlier change. Otherwise it is none.
 */
export async function readLoadedBatches(
  entries: JudgedBatch[],
  kept: KeptBatches,
  draft: SchemaDraft,
): Promise<LoadedBatch[]> {
  const [first] = entries;
  const announcement = first && first.counts.ddl === countOf(first.counts) ? first : undefined;
  const loads = entries.slice(announcement ? 1 : 0);
  const highest = higherRank(kept.highWaterMarks?.rank, announcement?.ranks.high ?? LOWEST_RANK);
  const isPlain = ({ isLoad, repeats = [], ranks }: JudgedBatch): boolean =>
    isLoad === true && repeats.length === 0 && compareRanks(ranks.low, highest) >= 0;
  if (!loads.every(isPlain) || MODES[draft.after.mode].keepsVersions) return [];
  const batches: LoadedBatch[] = [];
  for (const entry of loads) {
    const changes = await kept.read(entry);
    // The user has released some.
    if (changes.length < entry.counts.insert) return [];
    batches.push({ entry, changes });
  }
  return batches;
}

/** Converts the rows. If two may share a key, or one does not fit, all are read as changes, which the fold judges. */
export async function withLoadedRows(
  { batches, counts, fresh }: FreshChanges,
  loaded: LoadedBatch[],
  kept: KeptBatches,
  draft: SchemaDraft,
): Promise<FreshChanges> {
  const rowCount = loaded.reduce((sum, { changes }) => sum + changes.length, 0);
  const read: FreshChanges = {
    batches: [...batches, ...loaded.map(({ entry }) => ({ ...entry, repeats: [] }))],
    counts: addCounts(counts, { insert: rowCount }),
    fresh,
  };
  const hashes = new Float64Array(MODES[draft.after.mode].keyed ? rowCount : 0);
  let count = 0;
  const typeBatch = ({ changes }: LoadedBatch): InsertedRows => {
    let last: TypedChange | undefined;
    const rows = Array.from(draft.typeEach(changes), (change) => {
      if (count < hashes.length) hashes[count++] = hashOf(change.key ?? "");
      last = change;
      return change.cells;
    });
    return { change: last as TypedChange, rows };
  };
  try {
    const inserted = loaded.map(typeBatch);
    if (repeatedAmong(hashes).size === 0) return { ...read, inserted };
  } catch (error) {
    if (!(error instanceof Hold)) throw error;
  }
  return typedAgain(read, kept, draft);
}
