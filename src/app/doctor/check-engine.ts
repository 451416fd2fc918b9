import type { Column } from "../../model/column.js";
import { attemptId } from "../../model/digest.js";
import type { Engine } from "../../model/engine.js";
import { isKind, messageOf } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import { partsOf, type TableName } from "../../model/table-name.js";
import { usesEngine } from "../../settings/engine-choice.js";
import { lakeFolder } from "../../settings/local-path.js";
import type { Settings } from "../../settings/settings.js";
import { DeltaLog } from "../../storage/delta/log.js";
import { newField } from "../../storage/delta/schema.js";
import { createTable, readableState } from "../../storage/delta/transaction.js";
import { encodeMergeRows } from "../../storage/files/row-files.js";
import { FolderStore } from "../../storage/stores/folder-store.js";
import { SparkCatalog } from "../../targets/spark/register.js";
import { targetOf } from "../../targets/target.js";
import { OWN_SCHEMA, targetCatalogs } from "../monitor/freshness/catalogs.js";
import type { CheckRunner, Outcome } from "./check-runner.js";
import { openProbePlace } from "./probe-place.js";

const COLUMNS: Column[] = [{ name: "id", type: "bigint" }];

const APP_ID = "stagemerge-doctor";

const FIX_URL = "Check `engine.url`, and that the cluster is running: a start takes minutes.";
const FIX_GRANTS = "Let this user create schemas and tables in the catalog. docs/how-to/aidp.md lists the grants.";

export async function checkLake(runner: CheckRunner, settings: Settings): Promise<void> {
  const fix = "Set `lake` to a folder on a local disk, or a bucket, that this user may write to.";
  await runner.check("lake", fix, async () => {
    const folder = lakeFolder(settings) ?? settings.lake;
    const { store, tidy } = await openProbePlace(folder, settings);
    try {
      await store.putIfAbsent("probe", Buffer.from("probe"));
      await store.delete("probe");
      return `The embedded engine can write to ${folder}`;
    } catch (error) {
      // The store's own fix names `stage.url`.
      return { status: "failed", message: messageOf(error), fix };
    } finally {
      await tidy();
    }
  });
}

/** `store` is undefined if the stage cannot be used, and then nothing is merged. */
export async function checkCluster(runner: CheckRunner, settings: Settings, store?: Store): Promise<void> {
  const target = targetOf(settings, "spark");
  let engine: Engine | undefined;
  const answers = await runner.check("endpoint", FIX_URL, async () => {
    engine = await target.open(store ?? new FolderStore(settings.folder));
    await engine.query("SELECT 1");
    return `${target.identity} answers, and keeps its sessions apart`;
  });
  for (const catalog of targetCatalogs(settings)) {
    if (!engine || !answers) break;
    if (usesEngine(settings, "spark")) await checkCatalog(runner, engine, catalog, store);
    if (usesEngine(settings, "embedded")) await checkRegistration(runner, engine, catalog, settings);
  }
  await runner.withTimeout(() => engine?.close()).catch(() => {});
}

/** Gives a temporary table in the lake a name in the catalog. */
async function checkRegistration(
  runner: CheckRunner,
  engine: Engine,
  catalog: string,
  settings: Settings,
): Promise<void> {
  const table: TableName = `${catalog}.${OWN_SCHEMA}.doctor_${attemptId()}`;
  const spark = new SparkCatalog(engine, settings.engine?.s3Scheme);
  await runner.check("external table", `${FIX_GRANTS} The cluster must also be able to read \`lake\`.`, async () => {
    const { store, tidy } = await openProbePlace(lakeFolder(settings) ?? settings.lake, settings);
    const log = new DeltaLog(store);
    try {
      await createTable(log, COLUMNS.map(newField));
      await spark.add(table, { id: (await readableState(log)).metadata.id, location: store.locate("") });
      await spark.remove(table);
      return `The cluster read a table of the lake under a name in ${catalog}`;
    } finally {
      await log.drop().finally(tidy);
    }
  });
}

/** Tries each step of a merge on a temporary table. */
async function checkCatalog(runner: CheckRunner, engine: Engine, catalog: string, store?: Store): Promise<void> {
  const table: TableName = `${catalog}.${OWN_SCHEMA}.doctor_${attemptId()}`;
  const isCreated = await runner.check("catalog", FIX_GRANTS, async () => {
    await engine.create(table, COLUMNS);
    return `Created a Delta table in ${catalog}`;
  });
  const drop = `DROP TABLE IF EXISTS ${partsOf(table).map(engine.capabilities.quote).join(".")}`;
  if (!isCreated) return void (await runner.withTimeout(() => engine.query(drop)).catch(() => {}));

  const path = `rows/probe.${engine.format}`;
  if (store) await runner.check("staged file", FIX_URL, () => mergeProbe(engine, table, store, path));
  await runner.check("rewrite", FIX_GRANTS, () => rewriteProbe(engine, table));
  await runner.check("clean-up", FIX_GRANTS, async () => {
    await store?.delete(path);
    const fix = `Drop ${table}. ${FIX_GRANTS}`;
    return engine.query(drop).then(
      (): Outcome => "Dropped the table",
      (error: unknown): Outcome => ({ status: "failed", message: messageOf(error), fix }),
    );
  });
}

/** The engine fails unless it finds as many rows as were staged. */
async function mergeProbe(engine: Engine, table: TableName, store: Store, path: string): Promise<Outcome> {
  await store.putIfAbsent(path, await encodeMergeRows(engine.format, COLUMNS, [{ deleted: false, cells: ["1"] }]));
  await engine.merge({
    table,
    fence: { appId: APP_ID, version: 1 },
    files: { folder: "rows", paths: [path], columns: COLUMNS, rowCount: 1 },
    keys: [{ name: "id", hasNull: false }],
    partialColumns: [],
  });
  return `The cluster read a staged ${engine.format} file and merged it`;
}

/** A failed rewrite is only a warning, since tables merge without one until a column is renamed, dropped or retyped. */
async function rewriteProbe(engine: Engine, table: TableName): Promise<Outcome> {
  try {
    await engine.rewrite(table, [{ name: "renamed", type: "string", from: "id" }], { appId: APP_ID, version: 2 });
  } catch (error) {
    if (!isKind(error, "engine")) throw error;
    const fix =
      "A table will be held when a column is renamed, dropped or given another type. docs/how-to/aidp.md has the ways on.";
    return { status: "warning", message: error.message, fix };
  }
  const [column] = (await engine.describe(table))?.columns ?? [];
  if (column?.name === "renamed") return "Changed a column's name and type in one commit";
  const fix = "Set `ddl` to abort on changes of columns, and load such a table afresh.";
  return { status: "failed", message: "The table was rewritten, but its catalog still shows the old columns", fix };
}
