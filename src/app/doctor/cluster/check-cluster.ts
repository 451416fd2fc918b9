import { isKind, messageOf } from "../../../model/errors.js";
import type { Store } from "../../../model/store.js";
import { usesEngine } from "../../../settings/engine-choice.js";
import { parseJdbcUrl } from "../../../settings/jdbc-url.js";
import { targetCatalogs } from "../../../settings/own-tables.js";
import type { Settings } from "../../../settings/settings.js";
import { FolderStore } from "../../../storage/stores/folder-store.js";
import { SparkCatalog } from "../../../targets/spark/register.js";
import type { SparkEngine } from "../../../targets/spark/spark-engine.js";
import type { Ways } from "../../../targets/spark/ways.js";
import { openSpark } from "../../../targets/target.js";
import type { CheckRunner, Outcome } from "../check-runner.js";
import { Trial, WrongOutcome, withNeeds } from "./assumption.js";
import { type Cluster, CONNECTION, CREDENTIALS } from "./connection.js";
import { IN_THE_LAKE, IN_THE_STAGE } from "./external-tables.js";
import { FIX_GRANTS } from "./fixes.js";
import { MERGING } from "./merging.js";
import { RESHAPING } from "./reshaping.js";
import { Scratch } from "./scratch.js";
import { UPKEEP } from "./upkeep.js";

/** Tries all that we assume of a cluster, in each target catalog. `stage` is undefined if that cannot be used. */
export async function checkCluster(
  runner: CheckRunner,
  settings: Settings,
  url: string,
  stage: Store | undefined,
  only?: string[],
): Promise<void> {
  const { identity, aidp } = parseJdbcUrl(url);
  const store = stage ?? new FolderStore(settings.folder);
  const trial = new Trial(runner);
  if (!stage) trial.block("stage");

  let engine: SparkEngine | undefined;
  const open = async (): Promise<SparkEngine> => (engine ??= await openSpark(settings, url, store));
  const ways = (): Ways => (engine as SparkEngine).sessions.ways;
  const close = async (): Promise<void> => {
    await runner.withTimeout(() => engine?.close()).catch(() => {});
  };
  const cluster: Cluster = { settings, identity, isAidp: aidp !== undefined, report: runner.report, engine: open };
  await trial.run([...(aidp ? [CREDENTIALS] : []), ...CONNECTION], cluster, ways);

  const all = [
    ...(usesEngine(settings, "spark") ? [...MERGING, ...UPKEEP, ...RESHAPING, ...IN_THE_STAGE] : []),
    ...(usesEngine(settings, "embedded") ? [IN_THE_LAKE] : []),
  ];
  const assumptions = only ? withNeeds(all, only) : all;
  for (const [index, catalog] of targetCatalogs(settings).entries()) {
    // Each catalog may take other ways, so it gets an engine that has learnt none.
    if (index > 0 && engine) engine = await close().then(() => openSpark(settings, url, store));
    // Without an engine, every check is skipped.
    const scratch = new Scratch(engine as SparkEngine, store, catalog, settings, runner.report);
    await trial.run(assumptions, scratch, ways);
    if (scratch.tables.length === 0) continue;
    const fix = `Drop the tables ${scratch.nameOf("")}*. ${FIX_GRANTS}`;
    await runner.check("clean-up", fix, () => cleanUp(scratch));
  }
  await close();
}

async function cleanUp({ engine, store, tables, paths }: Scratch): Promise<Outcome> {
  const left = new Map<string, unknown>();
  for (const table of tables) {
    try {
      await engine.drop(table);
      if (await new SparkCatalog(engine).entryOf(table))
        throw new WrongOutcome("A table is still there after DROP TABLE");
    } catch (error) {
      // Where there is no such catalog, no table was made.
      if (!isKind(error, "config")) left.set(table, error);
    }
  }
  for (const path of paths) await store.delete(path);
  if (left.size === 0) return "Removed the tables and files that were made for these checks";
  const [cause] = left.values();
  return {
    status: "failed",
    message: messageOf(cause),
    fix: `Drop ${[...left.keys()].join(", ")}. ${FIX_GRANTS}`,
    cause,
  };
}
