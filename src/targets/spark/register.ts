import type { Engine } from "../../model/engine.js";
import type { TableName } from "../../model/table-name.js";
import { hadoopUrl, type S3Scheme } from "./hadoop-url.js";
import { schemaIdentifier, sql, tableIdentifier, text } from "./sql.js";

/** Gives the Delta table at `location` a name in Spark's catalog. False if another table has that name. */
export async function registerOnSpark(
  engine: Engine,
  table: TableName,
  { id, location }: { id: string; location: string },
  s3Scheme?: S3Scheme,
): Promise<boolean> {
  const found = await engine.describe(table);
  if (found) return found.id === id;
  const path = hadoopUrl(location, s3Scheme);
  await engine.query(sql("create-schema", { schema: schemaIdentifier(table) }));
  await engine.query(sql("create-external-delta", { table: tableIdentifier(table), location: text(path) }));
  return true;
}
