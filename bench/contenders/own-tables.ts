import { copyFile, link, mkdir, readdir, rm } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import type { SettingsInput } from "../../src/index.js";
import type { Column } from "../../src/model/column.js";
import { MODES } from "../../src/model/modes.js";
import { checkSettings } from "../../src/settings/load-settings.js";
import { FolderStore } from "../../src/storage/stores/folder-store.js";
import { openSparkEngine } from "../../src/targets/spark/spark-engine.js";
import { targetOf } from "../../src/targets/target.js";
import { CACHE, cached, codeKey, filesBelow, keyOf, scratchFolder } from "../cache.js";
import type { Dataset } from "../dataset.js";
import { columnsOf } from "../workload/columns.js";
import { literal, withDuckDb } from "../workload/duckdb.js";
import { tableNames } from "../workload/history.js";
import { SparkTables } from "./spark.js";

export const EMBEDDED_TABLE = "bronze.shop.orders_0";

const ADDED: Column[] = Object.entries(MODES.mirror.ownColumns).map(([name, type]) => ({ name, type }));

/** SQL for stagemerge's own columns, which after an initial load are alike in all rows. */
const ADDED_VALUES = ADDED.map(({ type }) => (type === "timestamp" ? "TIMESTAMP '2026-03-01 00:00:00'" : "'0'"));

/** Two million rows of ten columns. */
const FILES_PER_COMMIT = 8;

/** Tables that the Spark engine has created, filled with the starting rows. */
export async function ownSparkTables(url: string, data: Dataset): Promise<SparkTables> {
  const tables = await SparkTables.open(url, data);
  const engine = openSparkEngine({ url, format: "parquet", store: new FolderStore(scratchFolder()) });
  try {
    for (const table of tables.names) {
      await engine.create(table, tableColumns(data));
      await tables.fill(table, ADDED_VALUES);
    }
  } finally {
    await engine.close();
  }
  return tables;
}

/** Puts into `lake` the tables that the embedded engine has created, under these settings, and filled. */
export async function copyOwnLake(data: Dataset, lake: string, settings: SettingsInput): Promise<void> {
  const code = keyOf(
    ADDED,
    await codeKey("src/targets/embedded", "src/storage/delta", "sql/embedded", "bench/contenders"),
  );
  const original = await cached(`lakes/${code}/${keyOf(data.startingRows, data.workload.tables, settings)}`, (draft) =>
    fillLake(data, { ...settings, lake: draft }),
  );
  for (const other of await readdir(join(CACHE, "lakes")))
    if (other !== code) await rm(join(CACHE, "lakes", other), { recursive: true });
  for (const file of await filesBelow(original)) {
    const copy = join(lake, relative(original, file));
    await mkdir(dirname(copy), { recursive: true });
    // Delta never changes a Parquet file.
    await (file.endsWith(".parquet") ? link : copyFile)(file, copy);
  }
}

async function fillLake(data: Dataset, settings: SettingsInput): Promise<void> {
  const stage = scratchFolder();
  const columns = tableColumns(data);
  const engine = await targetOf(await checkSettings(settings)).open(new FolderStore(stage));
  try {
    const tables = tableNames(data.workload).map((name) => `bronze.shop.${name}` as const);
    for (const table of tables) await engine.create(table, columns);
    const files = await filesBelow(data.startingRows);
    for (let version = 1; files.length > 0; version++) {
      const path = join(stage, "rows.parquet");
      const { rowCount, range } = await writeInserts(data, files.splice(0, FILES_PER_COMMIT), path);
      for (const table of tables)
        await engine.merge({
          table,
          fence: { appId: "starting-rows", version },
          files: { folder: ".", paths: [basename(path)], columns, rowCount },
          keys: [{ name: "ID", hasNull: false, range }],
          partialColumns: [],
        });
    }
  } finally {
    await engine.close();
  }
}

/** Writes starting rows in the layout of a `MergeRequest`. */
function writeInserts(
  { workload }: Dataset,
  files: string[],
  path: string,
): Promise<{ rowCount: number; range: { low: string; high: string } }> {
  const values = [...columnsOf(workload).map(({ name }) => name), ...ADDED_VALUES];
  const rows = `read_parquet([${files.map(literal).join(", ")}])`;
  return withDuckDb(async (db) => {
    await db.run(`COPY (
      SELECT ${values.map((value, index) => `${value} AS c${index}`).join(", ")}, false AS deleted, NULL::TEXT AS absent
      FROM ${rows}) TO ${literal(path)}`);
    const [row] = (await db.runAndReadAll(`SELECT count(*), min(ID), max(ID) FROM ${rows}`)).getRows();
    return { rowCount: Number(row?.[0]), range: { low: String(row?.[1]), high: String(row?.[2]) } };
  });
}

function tableColumns({ workload }: Dataset): Column[] {
  return [...columnsOf(workload), ...ADDED];
}
