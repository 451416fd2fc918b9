import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { ExternalTable } from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import { quoted } from "../../model/sql-template.js";
import type { Store } from "../../model/store.js";
import { deltaType, sqlType } from "../../storage/delta/schema.js";
import { scan } from "../../storage/duckdb/sql-text.js";
import { getJson } from "../../storage/stores/json.js";
import { localPath } from "./staged-rows.js";

/** There is no catalog, so a file in the table's folder says where its rows are. */
const POINTER = "_external.json";

export function defineExternal(tableFolder: Store, table: ExternalTable): Promise<void> {
  return tableFolder.put(POINTER, Buffer.from(JSON.stringify(table)));
}

/** A query for all rows; undefined if the table is not an external one. */
export async function selectExternal(
  tableFolder: Store,
  store: Store,
  tempFolder: string,
): Promise<string | undefined> {
  const pointer = await getJson<ExternalTable>(tableFolder, POINTER);
  if (pointer === undefined) return undefined;
  const { folder, format, columns } = pointer;
  if (format !== "parquet") {
    throw new StagemergeError("engine", "its files are Avro, which the embedded engine cannot query", {
      fix: `Read ${store.locate(folder)} with Spark or another Avro reader.`,
    });
  }
  const copies = await mkdtemp(join(tempFolder, "external-"));
  const paths: string[] = [];
  for await (const path of store.list(folder)) {
    if (path.endsWith(".parquet")) paths.push(await localPath(store, path, join(copies, `${paths.length}.parquet`)));
  }
  const scanned = columns.map(({ name, type }, index) => ({
    name,
    alias: `c${index}`,
    sqlType: sqlType(deltaType(type)),
  }));
  return `SELECT ${scanned.map(({ alias, name }) => `${alias} AS ${quoted(name)}`).join(", ")} FROM (${scan(paths, scanned)})`;
}
