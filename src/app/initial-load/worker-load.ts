import { setTimeout } from "node:timers/promises";
import type { StagemergeError } from "../../model/errors.js";
import type { Manifest } from "../../model/manifest.js";
import type { MergeContext } from "../../pipeline/commit/context.js";
import { isSettled, loadStateOf } from "../../pipeline/stage/load-state.js";
import { requireDatabase, SourceDatabase } from "../../sources/database/source-database.js";
import { mappedTables } from "./candidates.js";
import { advanceDatabaseLoad } from "./database-load.js";
import { prepare } from "./prepare.js";
import { runLoads } from "./run-loads.js";
import type { TableLoad } from "./table-load.js";

const LONGEST_WAIT_MS = 30_000;

/**
 * Called by `run` beside its sources when `source.database` is set. Loads the tables that have never been loaded, and
 * stays until the stream has passed those loads. A table that cannot be loaded is reported, and the others go on.
 */
export async function initialLoad(
  context: MergeContext,
  signal: AbortSignal,
  onCommit: (manifest: Manifest) => Promise<void>,
): Promise<void> {
  const { settings, stage } = context;
  const own = requireDatabase(settings);
  if (!own.initialLoad) return;
  const run = { context, signal, onCommit };
  const report = reporter(context);
  const hasOtherSource = Object.values(settings.source).some((source) => source && source !== own);

  await SourceDatabase.use(own, async (database) => {
    const { loads, errors } = await prepare(run, await mappedTables(context, database), []);
    report(errors);
    for (let due = loads; !signal.aborted; due = dueAgain(loads, await stage.newest())) {
      report(await runLoads(run, due, own.concurrency, advanceDatabaseLoad));
      await database.closeIdle();
      if (!hasOtherSource || loads.every((load) => load.isNew || isSettled(load.state))) return;
      await setTimeout(Math.min(settings.stage.rollInterval, LONGEST_WAIT_MS), undefined, { signal }).catch(() => {});
    }
  });
}

/** The loads that wait for the stream, as they stand now: a `snapshot` beside the worker may have gone on with them. */
function dueAgain<Load extends TableLoad>(loads: Load[], manifest: Manifest): Load[] {
  for (const load of loads) load.state = loadStateOf(manifest, load.target) ?? load.state;
  return loads.filter(({ state }) => state.step === "done" && !isSettled(state));
}

/** Says each cause once. An outage is thrown, for the worker to try again. */
function reporter({ listen }: MergeContext): (errors: StagemergeError[]) => void {
  const said = new Set<string>();
  return (errors) => {
    for (const error of errors) {
      if (error.kind === "transient") throw error;
      if (!said.has(error.message))
        listen({ type: "notice", message: `Initial load: ${error.message}\nFix: ${error.fix}` });
      said.add(error.message);
    }
  };
}
