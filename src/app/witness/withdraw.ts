import { compareRanks } from "../../model/rank.js";
import type { Done } from "../../pipeline/commit/plan.js";
import type { MergedBatch } from "../../pipeline/fold/table-history.js";
import { sameKeys } from "../../pipeline/schema/keys.js";
import { isFilled, phaseOf } from "../../pipeline/stage/load-state.js";
import type { Suspicion } from "./examine-plan.js";
import { draftOf } from "./sample.js";
import { loadOf, type Subject } from "./table-origin.js";

/** The suspicions that nothing has explained or ended, in the plans after `checked` or outside the merges. */
export async function stillStanding(subject: Subject, all: Suspicion[], checked: number): Promise<Suspicion[]> {
  const { kept, newest, equalAt = "" } = subject;
  const load = loadOf(subject);
  const reloadedAt = load && isFilled(phaseOf(load)) ? load.batch : 0;
  let standing = all.filter(
    ({ at, through, plan }) => at > equalAt && through > reloadedAt && plan > newest.state.since,
  );
  for await (const { done, batches } of kept.mergePoints()) {
    if (standing.length === 0) break;
    // Under another key, the suspicions' keys mean nothing.
    if (done.number >= checked && !sameKeys(done.state.schema.keys, newest.state.schema.keys)) return [];
    if (done.number <= checked) break;
    // After a truncate, which also precedes a connector's whole snapshot, the table has none of its old rows.
    if (done.counts.truncate > 0) return [];
    standing = standing.filter((suspicion) => !wasRewritten(suspicion, done));
    for (const batch of batches) {
      standing = standing.filter((suspicion) => !wasReadAgain(suspicion, batch));
      standing = await withoutExplained(subject, standing, batch);
    }
  }
  return standing;
}

/** A late record of one key can change the row of another, if a key change has moved it there. */
function wasRewritten({ key, plan }: Suspicion, { rewind, isRemerge }: Done): boolean {
  return rewind !== undefined && !isRemerge && rewind.to < plan && (rewind.keys?.includes(key) ?? true);
}

/** An incremental snapshot marks neither its end nor its filter, so any that follows is taken for the user's repair. */
function wasReadAgain({ time }: Suspicion, { readAt }: MergedBatch): boolean {
  return typeof readAt === "number" && time !== undefined && readAt > time;
}

/** A change of the same key, or a DDL, that ranks lower and came later may be the one that was missing. */
async function withoutExplained(subject: Subject, all: Suspicion[], batch: MergedBatch): Promise<Suspicion[]> {
  const { context, kept, head, newest } = subject;
  const open = all.filter(({ rank, through }) => through < batch.batch && compareRanks(batch.ranks.low, rank) <= 0);
  if (open.length === 0) return all;
  const late = (await kept.read(batch)).filter((change) =>
    open.some(({ rank }) => compareRanks(change.rank, rank) <= 0),
  );
  const statements = late.filter(({ ddl }) => ddl);
  const rows = draftOf(context, head.source, newest.state.schema).typeNew(late);
  const isExplained = ({ key, rank }: Suspicion): boolean =>
    [...statements, ...rows.filter((row) => row.key === key || row.from === key)].some(
      (change) => compareRanks(change.rank, rank) <= 0,
    );
  return all.filter((suspicion) => !open.includes(suspicion) || !isExplained(suspicion));
}
