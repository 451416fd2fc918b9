// When a table without a key is in doubt, until it has been compared with its source.
//
// 1. With a key, a change that a load, a repair or a blocking snapshot has seen has no effect. Without one it counts twice.
// 2. A delete has found no row, although the table should have all. The row may be there with other values, and then stays.
//    This doubt also ends when the row's insert arrives late.

import { compareOrder, compareRanks, type Ordered } from "../../model/rank.js";
import { ownRank, shardOf, sourcesOf } from "../../model/shards.js";
import { whereIs } from "../../model/staged-change.js";
import { CLOCK_SLACK_MICROS } from "../../model/values/time.js";
import type { TypedChange } from "../schema/change-converter.js";
import { loadStateOf } from "../stage/load-state.js";
import { CheckLog } from "./check-log.js";
import type { FoldJob } from "./fold-into-files.js";
import { stagedFormOf } from "./staged-form.js";
import { precedes } from "./usable-changes.js";

/** With more deletes that have found no row, only a comparison ends the doubt. */
const MOST_MISSES = 200;

/** Records the doubt in the table's new schema. `missed` are those of the folded `changes` that have found no row. */
export async function noteDoubt(job: FoldJob, changes: TypedChange[], missed: TypedChange[]): Promise<void> {
  const { context, log, last, draft, plan } = job;
  const truncates = changes.filter(({ operation }) => operation === "truncate");
  const lasting = missed.filter((miss) => !truncates.some((truncate) => precedes(miss, truncate)));
  forgetFoundRows(job, changes, lasting);
  const crossing = crossingChange(job) ?? changeInPause(job, changes);
  const misses = hasAllRows(job) ? lasting.filter(({ batch }) => batch > (last?.state.through ?? 0)) : [];
  const change = crossing ?? misses[0];
  if (!change) return;

  const staged = await stagedFormOf(job, change);
  const what = crossing ? "may have counted twice, as rows were read from the source after it" : "has found no row";
  const { comparedAfter } = await new CheckLog(context.stage.store, log.table).read();
  const open = draft.after.unknownResult?.ddl === comparedAfter ? undefined : draft.after.unknownResult;
  const all = [...(open?.misses ?? []), ...misses.map(({ rank, batch, index }) => ({ rank, batch, index }))];
  const mayEndByItself = !crossing && (!open || open.misses) && all.length <= MOST_MISSES;
  draft.after.unknownResult = {
    ddl: plan.id,
    cause: `it has no key, and the ${staged.operation} at ${whereIs(staged)} ${what}`,
    mayRemoveRows: open?.mayRemoveRows ?? false,
    misses: mayEndByItself ? all : undefined,
  };
}

/** Takes back the earlier misses that these changes have put right, or have made void by a truncate. */
function forgetFoundRows({ draft: { after } }: FoldJob, changes: TypedChange[], missed: TypedChange[]): void {
  const doubt = after.unknownResult;
  if (!doubt?.misses) return;
  const isAmong = (some: TypedChange[], miss: Ordered): boolean =>
    some.some((change) => change.operation === "delete" && compareOrder(change, miss) === 0);
  const isTruncated = (miss: Ordered): boolean =>
    changes.some((change) => change.operation === "truncate" && precedes(miss, change));
  doubt.misses = doubt.misses.filter((miss) => isAmong(missed, miss) || !(isAmong(changes, miss) || isTruncated(miss)));
  if (doubt.misses.length === 0) after.unknownResult = undefined;
}

/** If the stream began after the table's first rows, and nothing has loaded those, many deletes rightly find none. */
function hasAllRows({ context: { stage }, log, draft }: FoldJob): boolean {
  const head = stage.knownHead(log.table);
  const hasSnapshot = head !== undefined && sourcesOf(head).some(({ snapshots }) => snapshots);
  return hasSnapshot || draft.after.wasCreated === true || loadStateOf(stage.known, log.table) !== undefined;
}

/** A new change of the stream that was committed before rows were read which it ranks above. */
function crossingChange({ context, log, draft, fresh }: FoldJob): TypedChange | undefined {
  const schema = draft.after;
  for (const { snapshot, position, time = 0 } of fresh)
    if (snapshot && position === undefined && time > (schema.aheadUntil ?? 0)) schema.aheadUntil = time;
  const load = loadStateOf(context.stage.known, log.table);
  const isReading = load?.from === "database" && load.step === "rows" && !load.isJoined;
  const until = isReading ? Number.POSITIVE_INFINITY : Math.max(load?.readUntil ?? 0, schema.aheadUntil ?? 0);
  const now = Date.now() * 1000;
  return fresh.find(({ snapshot, batch, time = now }) => !snapshot && batch > (load?.beganAfter ?? 0) && time <= until);
}

/** A change that ranks above a blocking snapshot, and was committed before that had read its rows. Either may arrive first. */
function changeInPause({ context, log, fresh }: FoldJob, folded: TypedChange[]): TypedChange | undefined {
  const head = context.stage.knownHead(log.table);
  const sources = head ? sourcesOf(head) : [];
  if (!sources.some(({ pauses }) => pauses)) return undefined;
  const isInPause = ({ snapshot, rank, time = 0 }: TypedChange): boolean =>
    !snapshot &&
    (sources[shardOf(rank)]?.pauses ?? []).some(
      (pause) => time <= pause.until + CLOCK_SLACK_MICROS && compareRanks(ownRank(rank), pause.rank) > 0,
    );
  const hasNewRows = fresh.some(({ snapshot, position }) => snapshot && position !== undefined);
  return (hasNewRows ? folded : fresh).find(isInPause);
}
