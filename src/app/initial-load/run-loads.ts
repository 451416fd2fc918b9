import pLimit from "p-limit";
import { isKind, type StagemergeError } from "../../model/errors.js";
import type { SourceRows } from "../../sources/database/source-rows.js";
import { refuseRepeatedKeys } from "./obstacles.js";
import { announce, type LoadRun, type TableLoad } from "./table-load.js";

/** Advances a few loads at a time. One that fails does not stop the others; its error is returned. */
export async function runLoads<Rows extends SourceRows>(
  run: LoadRun,
  loads: TableLoad<Rows>[],
  concurrency: number,
  advance: (load: TableLoad<Rows>) => Promise<void>,
): Promise<StagemergeError[]> {
  const { context, signal } = run;
  const limit = pLimit(concurrency);
  const errors: StagemergeError[] = [];
  const each = async (some: TableLoad<Rows>[], work: typeof advance): Promise<TableLoad<Rows>[]> => {
    const outcomes = await Promise.allSettled(
      some.map((load) => limit(() => (signal.aborted ? undefined : work(load)))),
    );
    for (const outcome of outcomes) {
      if (outcome.status === "fulfilled") continue;
      if (!isKind(outcome.reason, "input", "config", "held", "conflict", "transient", "engine")) throw outcome.reason;
      errors.push(outcome.reason);
    }
    return some.filter((_, index) => outcomes[index]?.status === "fulfilled");
  };

  const checked = await each(loads, async (load) => {
    if (load.isNew && !hasUniqueKey(load))
      await context.withRetry(() => refuseRepeatedKeys(load.source, load.keys, signal));
  });
  if (!signal.aborted)
    await announce(
      run,
      checked.filter((load) => load.isNew),
    );
  await each(checked, async (load) => {
    const wasLoaded = load.state.step === "done";
    await context.withRetry(() => advance(load));
    const { step, rows } = load.state;
    if (!wasLoaded && step === "done")
      context.listen({ type: "notice", message: `${load.target}: all rows are read (${rows})` });
  });
  return errors;
}

function hasUniqueKey({ keys, source, isExport }: TableLoad): boolean {
  const { primaryKey } = source;
  return keys.length === 0 || (!isExport && primaryKey.length > 0 && primaryKey.every((name) => keys.includes(name)));
}
