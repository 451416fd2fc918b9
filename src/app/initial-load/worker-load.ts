import { captureCheckpoint } from "../../model/capture.js";
import { isKind, type StagemergeError, withFix } from "../../model/errors.js";
import type { Manifest } from "../../model/manifest.js";
import { AFTER_OUTAGE, pause } from "../../model/retry.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { hasStream, isFilledByMigration, loadNamed } from "../../pipeline/stage/load-state.js";
import type { DatabaseTable } from "../../sources/database/database-table.js";
import { requireDatabase, SourceDatabase } from "../../sources/database/source-database.js";
import { mappedTables } from "./candidates.js";
import { advanceDatabaseLoad } from "./database-load.js";
import { type Candidate, prepare } from "./prepare.js";
import { runLoads } from "./run-loads.js";
import type { LoadRun, TableLoad } from "./table-load.js";

const LONGEST_WAIT_MS = 30_000;
/** How soon a worker sees that capture follows another table, or goes back to a load that another worker has had. */
const CAPTURE_WAIT_MS = 1000;
const CONTESTED_WAIT_MS = 5000;

/**
 * Does a worker's initial loads from `source.database`: loads the tables that have never been loaded, and stays until
 * the stream has passed those loads. A table that cannot be loaded is reported, and the others go on.
 * With capture it stays for good, and loads each table once the stream follows it.
 * `onFilled` is called whenever no table is being read.
 */
export async function loadNewTables(run: LoadRun, onFilled: () => void): Promise<void> {
  const { context, signal } = run;
  const { settings, stage } = context;
  const databaseSettings = requireDatabase(settings);
  if (!databaseSettings.initialLoad) return;
  const report = reporter(context);
  const hasOtherSource = Object.values(settings.source).some((source) => source && source !== databaseSettings);
  const { capture, concurrency } = databaseSettings;

  await SourceDatabase.use(databaseSettings, async (database) => {
    let loads: TableLoad<DatabaseTable>[] = [];
    let listed: { statements: number | undefined } | undefined;
    while (!signal.aborted) {
      const manifest = await stage.newest();
      // Each table that the stream begins to follow, and each change of one, is a statement.
      const statements = capture ? captureCheckpoint(manifest)?.statements : undefined;
      let due = dueAgain(loads, manifest);
      if (!listed || listed.statements !== statements) {
        const prepared = await prepare(run, await followedTables(context, database), []);
        report(prepared.errors);
        [loads, due, listed] = [prepared.loads, prepared.loads, { statements }];
      } else if (!capture) {
        const prepared = await describedAgain(run, database, due, manifest);
        report(prepared.errors);
        due = prepared.loads;
      }
      const errors = await runLoads(run, due, concurrency, advanceDatabaseLoad);
      report(errors);
      // The other worker may die before it has finished the load.
      const isContested = capture && errors.some(({ kind }) => kind === "conflict");
      if (isContested) listed = undefined;
      onFilled();
      await database.closeIdle();
      if (!capture && (!hasOtherSource || loads.every((load) => load.isNew || load.phase === "loaded"))) return;
      const wait = isContested ? CONTESTED_WAIT_MS : Math.min(settings.stage.rollInterval, LONGEST_WAIT_MS);
      await pause(capture && !isContested ? Math.min(wait, CAPTURE_WAIT_MS) : wait, signal);
    }
  });
}

/** With capture, a table's load waits until the stream follows it, and so needs no comparison afterwards. */
async function followedTables(context: MergeContext, database: SourceDatabase): Promise<Candidate<DatabaseTable>[]> {
  const tables = await mappedTables(context, database);
  const { stage, settings } = context;
  if (!database.settings.capture) return tables;
  return tables.filter(
    ({ table, route }) => hasStream(stage.known, settings, table) && !isFilledByMigration(stage.known, route.target),
  );
}

/**
 * Takes every initial load as far as it can go now, for a run that does not stay. Returns whether there was any load to
 * advance, and why tables could not be loaded.
 */
export async function advanceLoads(run: LoadRun): Promise<{ hadLoads: boolean; errors: StagemergeError[] }> {
  const { context, signal } = run;
  const settings = requireDatabase(context.settings);
  return SourceDatabase.use(settings, async (database) => {
    for (let hadLoads = false; ; await pause(AFTER_OUTAGE.shortest, signal)) {
      const { loads, errors } = await prepare(run, await followedTables(context, database), []);
      errors.push(...(await runLoads(run, loads, settings.concurrency, advanceDatabaseLoad)));
      hadLoads ||= loads.length > 0;
      for (const error of errors) if (isKind(error, "transient")) throw error;
      // A load that another worker has advanced meanwhile goes on from that worker's checkpoint.
      if (signal.aborted || !errors.some(({ kind }) => kind === "conflict")) return { hadLoads, errors };
    }
  });
}

/** The loads that wait for the stream. Their checkpoints are read again, as a `snapshot` command may have advanced them. */
function dueAgain<Load extends TableLoad>(loads: Load[], manifest: Manifest): Load[] {
  for (const load of loads) load.state = loadNamed(manifest, load.name) ?? load.state;
  return loads.filter(({ phase }) => phase === "awaiting-stream" || phase === "watching-keys");
}

/** A load may wait for the stream for days. It must then read the columns that its table has now, and not those of the start. */
async function describedAgain(
  run: LoadRun,
  database: SourceDatabase,
  waiting: TableLoad<DatabaseTable>[],
  manifest: Manifest,
): Promise<{ loads: TableLoad<DatabaseTable>[]; errors: StagemergeError[] }> {
  const { context } = run;
  const mayRead = waiting.filter(
    ({ state, phase, target, source }) =>
      (state.watch && state.watch.batch < (manifest.heads[target]?.batch ?? 0)) ||
      (phase === "awaiting-stream" && hasStream(manifest, context.settings, source.table, state.beganAfter ?? 0)),
  );
  if (mayRead.length === 0) return { loads: [], errors: [] };
  const tables = (await mappedTables(context, database)).filter(({ route }) =>
    mayRead.some(({ target }) => target === route.target),
  );
  const { loads, errors } = await prepare(run, tables, []);
  // A table that the source has dropped has no newer description, and its watch must still end.
  const gone = mayRead.filter(({ target }) => !tables.some(({ route }) => route.target === target));
  return { loads: [...loads, ...gone], errors };
}

/** Reports each error once. An outage is thrown, for the worker to try again. */
function reporter({ listen }: MergeContext): (errors: StagemergeError[]) => void {
  const reported = new Set<string>();
  return (errors) => {
    for (const error of errors) {
      if (error.kind === "transient") throw error;
      // A load that another worker has taken has not failed.
      const failedLoad = error.kind === "conflict" ? undefined : error;
      if (!reported.has(error.message))
        listen({ type: "notice", message: `Initial load: ${withFix(error)}`, failedLoad });
      reported.add(error.message);
    }
  };
}
