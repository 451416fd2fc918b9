import { StagemergeError, withFix } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import { CheckLog, unknownResultOf } from "../../pipeline/commit/check-log.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { configuredStreams } from "../../pipeline/stage/load-state.js";
import { requireDatabase, SourceDatabase } from "../../sources/database/source-database.js";
import { Spill } from "../../storage/files/spill.js";
import { mappedTables } from "../initial-load/candidates.js";
import { compareTable } from "./compare-table.js";
import type { Finding, LiveComparison, LiveOptions, Suspect } from "./live-comparison.js";
import { type MappedDatabase, openComparison, whySkipped } from "./open-comparison.js";
import { newOutcome, noteGaps, recordOutcome, settleFindings } from "./outcome.js";
import { type Asker, limitsFor } from "./repair-limits.js";
import type { WholeOutcome } from "./result.js";
import { type Compared, compareEachShard } from "./verify-shards.js";
import type { Withheld } from "./withheld-columns.js";

/** Suspects are judged together up to this many characters of their rows, as each judgement waits for the stream. */
export const CHARACTERS_AT_ONCE = 32 << 20;

/** A short row takes far more memory than its text. */
export const CHARACTERS_PER_ROW = 300;

export function withDatabase<Result>(
  context: MergeContext,
  work: (mapped: MappedDatabase) => Promise<Result>,
): Promise<Result> {
  return SourceDatabase.use(requireDatabase(context.settings), async (database) =>
    work({ database, tables: await mappedTables(context, database) }),
  );
}

/** Compares a whole table at full speed, and repairs what `asker` may. The table must have caught up. */
export async function compareWhole(
  comparison: LiveComparison,
  asker: Asker | undefined,
  onFinding?: (finding: Finding, withheld?: Withheld) => Promise<void>,
): Promise<WholeOutcome> {
  const { context, source, target, columns, options } = comparison;
  comparison.requireReversibleKey();
  const outcome = newOutcome(target);
  const { mismatches, sourceRows, targetRows } = await compareTable(source, target, columns, options.signal);
  const spill = new Spill<string>();
  // A row that only looks extra counts until it is judged, so that the first part already knows the whole share.
  const extra = { unjudged: 0, confirmed: 0 };
  let [characters, suspectCount, changingRows] = [0, 0, 0];
  try {
    for await (const mismatch of mismatches) {
      const suspect: Suspect = { key: mismatch.key, wasAtSource: mismatch.source.length > 0 };
      await spill.add(Math.floor(characters / CHARACTERS_AT_ONCE), JSON.stringify(suspect));
      characters += JSON.stringify(mismatch).length + CHARACTERS_PER_ROW;
      suspectCount++;
      if (!suspect.wasAtSource) extra.unjudged++;
    }
    if (suspectCount > 0 && options.awaitsStream !== false && configuredStreams(context.settings).length > 0) {
      const message = `${target.name}: waiting for the stream to pass the rows that look different (${suspectCount})`;
      context.listen({ type: "notice", message });
    }
    for (let part = 0; part * CHARACTERS_AT_ONCE < characters; part++) {
      const suspects = (await spill.read(part)).map((line): Suspect => JSON.parse(line));
      if (suspects.length === 0) continue;
      const judgement = await comparison.judge(suspects);
      const { findings } = judgement;
      extra.unjudged -= suspects.filter(({ wasAtSource }) => !wasAtSource).length;
      extra.confirmed += findings.filter(({ row }) => !row).length;
      changingRows += judgement.changing;
      const extent = { rows: targetRows, extra: extra.unjudged + extra.confirmed, missing: 0 };
      const limits = await limitsFor(comparison, asker ?? "user", findings, extent, outcome.warnings);
      for (const finding of findings) await onFinding?.(finding, limits.withheld);
      await settleFindings(comparison, judgement, outcome, limits, asker !== undefined);
    }
  } finally {
    await spill.remove();
  }
  noteGaps(outcome, comparison);
  // With --yes the user vouches for a replica.
  if (asker === "confirmed") outcome.isOfReplica = false;
  await recordOutcome(comparison, outcome);
  return { ...outcome, sourceRows, targetRows, changingRows };
}

/** Compares and repairs, for a run that has read all its input, the tables that a DDL has left in doubt. False if there is none. */
export async function compareAfterDdl(
  context: MergeContext,
  tables: TableName[],
  options: LiveOptions = { awaitsStream: false },
): Promise<boolean> {
  const { stage, map } = context;
  let hasCompared = false;
  const manifest = await stage.newest();
  for (const table of tables) {
    const head = manifest.heads[table];
    if (!head || head.lineage?.isFilling || whySkipped(table, map.towards(table).route(head.source), manifest))
      continue;
    const done = await new TableLog(stage.store, table).done.newest();
    if (!done?.state.schema.unknownResult || !unknownResultOf(done, await new CheckLog(stage.store, table).read()))
      continue;
    hasCompared = true;
    try {
      context.listen({ type: "notice", message: `${table}: comparing it with its source, after a DDL` });
      await withDatabase(context, (mapped) => compareForWorker(context, mapped, table, options));
    } catch (error) {
      if (options.signal?.aborted) break;
      if (!(error instanceof StagemergeError)) throw error;
      // The merge has reported that.
      if (error.kind !== "held") context.listen({ type: "notice", message: describeFailure(table, error) });
    }
  }
  return hasCompared;
}

/** Compares a whole table, and repairs it if its entry says so. Throws if it is held. */
export function compareForWorker(
  context: MergeContext,
  mapped: MappedDatabase,
  table: TableName,
  options: LiveOptions,
): Promise<Compared> {
  return compareEachShard(context, mapped, table, async (shard) => {
    const sides = await openComparison(context, mapped, table, options, shard);
    const held = await sides.catchUp();
    if (held) throw held;
    return {
      sides,
      outcome: await compareWhole(sides, sides.target.route.rule.verify === "repair" ? "worker" : undefined),
    };
  });
}

export function describeFailure(table: string, error: StagemergeError): string {
  const isTriedAgain = error.kind === "transient" || error.kind === "conflict";
  return `${table} could not be compared with its source: ${isTriedAgain ? error.message : withFix(error)}`;
}
