import pLimit from "p-limit";
import { isKind, type StagemergeError } from "../../model/errors.js";
import { formatSourceTable } from "../../model/table-name.js";
import { completeError } from "../../pipeline/commit/complete-fix.js";
import { isFilled } from "../../pipeline/stage/load-state.js";
import type { SourceRows } from "../../sources/database/source-rows.js";
import { refuseRepeatedKeys } from "./repeated-keys.js";
import { announce, type LoadRun, type TableLoad } from "./table-load.js";

/** Advances a few initial loads at a time. A load that fails does not stop the others; its error is returned. */
export async function runLoads<Rows extends SourceRows>(
  run: LoadRun,
  loads: TableLoad<Rows>[],
  concurrency: number,
  advance: (load: TableLoad<Rows>) => Promise<void>,
): Promise<StagemergeError[]> {
  const { context, signal } = run;
  const limit = pLimit(concurrency);
  // The shards of one table take turns, since rows that arrive in the order of their ranks are merged fastest.
  const turns = new Map(loads.map(({ target }) => [target, pLimit(1)]));
  const errors: StagemergeError[] = [];
  const runEach = async (some: TableLoad<Rows>[], work: typeof advance): Promise<TableLoad<Rows>[]> => {
    const outcomes = await Promise.allSettled(
      some.map((load) => turns.get(load.target)?.(() => limit(() => (signal.aborted ? undefined : work(load))))),
    );
    for (const [index, outcome] of outcomes.entries()) {
      if (outcome.status === "fulfilled" || (signal.aborted && outcome.reason === signal.reason)) continue;
      if (!isKind(outcome.reason, "input", "config", "held", "conflict", "transient", "engine")) throw outcome.reason;
      const { target, source } = some[index] as TableLoad<Rows>;
      errors.push(await completeError(context, target, outcome.reason, source.table));
    }
    return some.filter((_, index) => outcomes[index]?.status === "fulfilled");
  };

  const checked = await runEach(loads, async (load) => {
    if (load.isNew && !hasUniqueKey(load))
      await context.withRetry(() => refuseRepeatedKeys(load.source, load.keys, signal));
  });
  const newLoads = checked.filter((load) => load.isNew);
  try {
    if (!signal.aborted) await announce(run, newLoads);
  } catch (error) {
    // Another process has begun these loads at the same moment. A worker must outlive that, to take them over.
    if (isKind(error, "conflict")) return [...errors, error];
    throw error;
  }
  await runEach(checked, async (load) => {
    const wasFilled = isFilled(load.phase);
    await context.withRetry(() => advance(load));
    if (!wasFilled && isFilled(load.phase))
      context.listen({
        type: "notice",
        message: `${load.target}: all rows${load.route.rule.combine ? ` of ${formatSourceTable(load.source.table)}` : ""} are read (${load.state.rows})`,
      });
  });
  return errors;
}

function hasUniqueKey({ keys, source, isExport }: TableLoad): boolean {
  const { primaryKey } = source;
  return keys.length === 0 || (!isExport && primaryKey.length > 0 && primaryKey.every((name) => keys.includes(name)));
}
