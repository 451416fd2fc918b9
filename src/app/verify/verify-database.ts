import { StagemergeError } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import { CheckLog, unknownResultOf } from "../../pipeline/commit/check-log.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { configuredStreams } from "../../pipeline/stage/load-state.js";
import { requireDatabase, SourceDatabase } from "../../sources/database/source-database.js";
import { Spill } from "../../storage/files/spill.js";
import { mappedTables } from "../initial-load/candidates.js";
import { compareTable } from "./compare-table.js";
import type { Finding, LiveComparison, Suspect } from "./live-comparison.js";
import { type MappedDatabase, openComparison, whySkipped } from "./open-comparison.js";
import { newOutcome, recordOutcome, settleFindings } from "./outcome.js";
import { type Asker, limitsFor } from "./repair-limits.js";
import type { WholeOutcome } from "./result.js";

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
  onFinding?: (finding: Finding) => Promise<void>,
): Promise<WholeOutcome> {
  const { context, source, target, columns, options } = comparison;
  const outcome = newOutcome(target);
  const { mismatches, sourceRows, targetRows } = await compareTable(source, target, columns, options.signal);
  const spill = new Spill<string>();
  const extent = { rows: targetRows, extra: 0, missing: 0 };
  let [characters, suspectCount, changingRows] = [0, 0, 0];
  try {
    for await (const mismatch of mismatches) {
      const suspect: Suspect = { key: mismatch.key, wasAtSource: mismatch.source.length > 0 };
      await spill.add(Math.floor(characters / CHARACTERS_AT_ONCE), JSON.stringify(suspect));
      characters += JSON.stringify(mismatch).length + CHARACTERS_PER_ROW;
      suspectCount++;
      if (!suspect.wasAtSource) extent.extra++;
    }
    if (suspectCount > 0 && options.awaitsStream !== false && configuredStreams(context.settings).length > 0) {
      const message = `${target.name}: waiting for the stream to pass the rows that look different (${suspectCount})`;
      context.listen({ type: "notice", message });
    }
    for (let part = 0; part * CHARACTERS_AT_ONCE < characters; part++) {
      const suspects = (await spill.read(part)).map((line): Suspect => JSON.parse(line));
      if (suspects.length === 0) continue;
      const judgement = await comparison.judge(suspects);
      // The suspects that are still to be judged count as extra rows until then.
      extent.extra += judgement.findings.filter(({ row }) => !row).length;
      extent.extra -= suspects.filter(({ wasAtSource }) => !wasAtSource).length;
      changingRows += judgement.changing;
      for (const finding of judgement.findings) await onFinding?.(finding);
      await settleFindings(comparison, judgement, outcome, asker && (await limitsFor(comparison, asker, extent)));
    }
  } finally {
    await spill.remove();
  }
  await recordOutcome(context, target.name, outcome);
  return { ...outcome, sourceRows, targetRows, changingRows };
}

/** Compares and repairs, for a run that has read all its input, the tables that a DDL has left in doubt. */
export async function compareAfterDdl(context: MergeContext, tables: TableName[]): Promise<void> {
  const { stage, map } = context;
  const manifest = await stage.newest();
  for (const table of tables) {
    const head = manifest.heads[table];
    if (!head || head.lineage?.isFilling || whySkipped(table, map.route(head.source), manifest)) continue;
    const done = await new TableLog(stage.store, table).done.newest();
    if (!done?.state.schema.unknownResult || !unknownResultOf(done, await new CheckLog(stage.store, table).read()))
      continue;
    try {
      context.listen({ type: "notice", message: `${table}: comparing it with its source, after a DDL` });
      await withDatabase(context, async (mapped) => {
        const comparison = await openComparison(context, mapped, table, { awaitsStream: false });
        if (!(await comparison.catchUp())) await compareWhole(comparison, "worker");
      });
    } catch (error) {
      if (!(error instanceof StagemergeError)) throw error;
      context.listen({ type: "notice", message: describeFailure(table, error) });
    }
  }
}

export function describeFailure(table: string, error: StagemergeError): string {
  const isTriedAgain = error.kind === "transient" || error.kind === "conflict";
  const fix = error.fix && !isTriedAgain ? `\nFix: ${error.fix}` : "";
  return `${table} could not be compared with its source: ${error.message}${fix}`;
}
