import type { TableInfo } from "../../model/engine.js";
import { MODES } from "../../model/modes.js";
import { compareOrder } from "../../model/rank.js";
import { type DisplacedRow, DisplacedRows } from "../fold/displaced-rows.js";
import type { Fold, Folded } from "../fold/fold.js";
import type { FoldOptions, OldRow } from "../fold/net-rows.js";
import { NoReplayBase, type Replay } from "../fold/replay.js";
import type { HighWaterMarks } from "../fold/table-history.js";
import type { TypedChange } from "../schema/change-converter.js";
import { Hold } from "../schema/hold.js";
import type { Key } from "../schema/keys.js";
import { copyOf } from "../schema/lazy-cells.js";
import { versionAt } from "./base-version.js";
import { DisplacedFiles, readDisplaced } from "./displaced-files.js";
import { doubtMisreadRows, settleDoubts } from "./doubtful-rows.js";
import { checkExportGap } from "./export-gap.js";
import { FoldedFiles } from "./folded-files.js";
import { checkIdenticalRows } from "./identical-rows.js";
import type { DonePoint } from "./kept-batches.js";
import { noteDoubt } from "./keyless-doubt.js";
import type { MergeContext } from "./merge-context.js";
import { maxReplayBytes } from "./merge-size.js";
import { oldCopiesFor } from "./old-copies.js";
import { readOldRows } from "./old-rows.js";
import type { Done, Merge, TableState } from "./plan.js";
import type { SchemaDraft } from "./schema-draft.js";
import { apartFromTruncates, effectOfTruncates } from "./shard-truncates.js";
import { SharedKeyCheck } from "./shared-keys.js";
import { splitByKey } from "./split-by-key.js";
import type { TableLog } from "./table-log.js";
import { usableChanges } from "./usable-changes.js";

export interface FoldJob {
  context: MergeContext;
  log: TableLog;
  last: Done | undefined;
  table: TableInfo | undefined;
  draft: SchemaDraft;
  fold: Fold;
  replay: Replay;
  fresh: TypedChange[];
  /** The table is built from no rows, whatever it holds now. */
  fromNothing: boolean;
  /** The user has asked for a table that may lack changes. */
  isPartial: boolean;
  plan: { number: number; id: string };
  /** The high-water marks after this plan. */
  peaks: HighWaterMarks | undefined;
}

/** Folds the new and the replayed changes, and writes the files of the MERGE. Also counts updates that found no row. */
export async function foldIntoFiles(
  job: FoldJob,
): Promise<{ merge: Merge; missing: number; displaced: TableState["displaced"] }> {
  const { context, log, fold, replay, fromNothing, plan } = job;
  const through = job.last?.state.through ?? 0;
  const files = new FoldedFiles(
    context.stage,
    context.engine.formatOf(log.table),
    fold,
    log.foldedFolder(plan.number, plan.id),
  );
  let [expectedInserts, missing] = [0, 0];
  let truncates: TypedChange[] | undefined;
  doubtMisreadRows(job);
  const sharedKeys = SharedKeyCheck.for(job);
  await sharedKeys?.checkTable();
  const displacedFiles = new DisplacedFiles(job, (row) => sharedKeys?.checkGivenUp(row));
  const byContent = async (all: TypedChange[]): Promise<Folded> => {
    const changes = await usableChanges(job, all);
    const folded = fold.runOnCopies(changes, await oldCopiesFor(changes, job), fromNothing);
    await noteDoubt(job, changes, folded.missed);
    return folded;
  };
  const byKey = async (changes: TypedChange[]): Promise<Folded> => {
    const { oldRows, displaced } = await oldRowsFor(changes, job);
    await checkIdenticalRows(job, changes, oldRows);
    await checkExportGap(job, changes, oldRows);
    const collisions = await sharedKeys?.checkChanges(changes, oldRows, displaced);
    const folded = fold.run(changes, { fromNothing, oldRows, displaced });
    settleDoubts(job, changes);
    for (const { change, column } of collisions ?? []) {
      const [row, { batch, index, cells }] = [displaced.get(change.xid, change.key), change];
      if (row) row.collision = { batch, index, column, value: copyOf(cells)[column] ?? null };
    }
    await displacedFiles.add(displaced);
    return folded;
  };
  const schema = job.draft.after;
  for await (const group of splitByKey(job.fresh, replay, maxReplayBytes(context, log.table))) {
    truncates ??= group.filter((change) => replay.isTruncate(change)).sort(compareOrder);
    for (const changes of apartFromTruncates(schema, group, truncates)) {
      const folded = await (MODES[schema.mode].hasCopies ? byContent : byKey)(changes);
      await files.add(folded);
      expectedInserts += folded.expectedInserts;
      missing += folded.missed.filter(({ batch }) => batch > through).length;
    }
  }
  const truncated = replay.everything
    ? effectOfTruncates(schema, truncates ?? [], (own) => fold.otherRows(own, through))
    : undefined;
  const others = !job.table ? undefined : fromNothing && through > 0 ? ({ action: "delete" } as const) : truncated;
  const displaced = await displacedFiles.finish();
  return { merge: await files.finish({ others, expectedInserts }), missing, displaced };
}

/** What the keys of `changes` had at their replay bases: their rows in the table, and the rows displaced from them. */
async function oldRowsFor(changes: TypedChange[], job: FoldJob): Promise<Pick<FoldOptions, "oldRows" | "displaced">> {
  const { context, log, draft, fold, replay, plan } = job;
  const oldRows = new Map<Key, OldRow | undefined>();
  const keysByBase = new Map<DonePoint, Key[]>();
  const want = (key: Key): void => {
    const base = replay.baseOf(key) as DonePoint | undefined;
    if (!base || oldRows.has(key)) return;
    oldRows.set(key, undefined);
    if (!keysByBase.get(base)?.push(key)) keysByBase.set(base, [key]);
  };
  for (const change of replay.needsOldRows ? changes : []) {
    if (!replay.isTruncate(change)) want(change.key);
    if (change.from !== undefined) want(change.from);
  }
  if (draft.foreign[0] && replay.linkedKeys.size > 0) {
    const { name, type } = draft.foreign[0];
    throw new Hold(
      `a key change cannot take along the column ${name}, of type ${type}`,
      "Remove that column with the tool that added it. Or else drop the table and build it anew without that column, with `stagemerge remerge`.",
    );
  }

  const displaced = new DisplacedRows();
  const onDamage = (cause: string): never => {
    throw new Hold(cause, `Run \`stagemerge remerge ${log.table}\`, which does without that file.`);
  };
  for (const [base, keys] of keysByBase) {
    const at = versionAt(base, job);
    const rows = at ? await readOldRows(context, log, { plan: plan.number, at, today: draft.after, keys }) : [];
    if (!rows) throw new NoReplayBase();
    for (const [key, cells] of rows) oldRows.set(key, fold.oldRow(cells) ?? oldRows.get(key));
    if (!keys.some((key) => replay.linkedKeys.has(key))) continue;
    const isWanted = ({ key }: DisplacedRow): boolean => replay.linkedKeys.has(key) && replay.baseOf(key) === base;
    for await (const part of readDisplaced(job, base.done.state, onDamage))
      for (const row of part.filter(isWanted)) displaced.add(row);
  }
  return { oldRows, displaced };
}
