import { addCounts, type BatchEntry } from "../../model/manifest.js";
import type { TypedChange } from "../schema/change-converter.js";
import { sameKeys } from "../schema/keys.js";
import type { SchemaDraft } from "./draft.js";
import type { KeptBatches } from "./kept-batches.js";
import { type NewBatches, readNewBatches } from "./new-batches.js";

/** A plan's new batches so far, with their changes in the table's terms. */
export interface FreshChanges extends Omit<NewBatches, "changes"> {
  fresh: TypedChange[];
}

/** For where a later change has altered what the earlier ones mean. */
export async function typedAgain(read: FreshChanges, kept: KeptBatches, draft: SchemaDraft): Promise<FreshChanges> {
  let fresh: TypedChange[] = [];
  for (const batch of read.batches) fresh = fresh.concat(draft.typeNew(await kept.read(batch)));
  return { ...read, fresh };
}

/** A plan reads its batches group by group and keeps only the typed changes, which halves its memory. */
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
