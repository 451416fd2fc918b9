import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";

/** Every value of an excluded column has this in it, and nothing else has. */
export const SECRET = "hush-hush";

/** The files under a folder that have an excluded value. */
export async function filesWithSecrets(folder: string): Promise<string[]> {
  const duckdb = await DuckDBInstance.create(":memory:", { threads: "1" });
  const connection = await duckdb.connect();
  const found: string[] = [];
  try {
    for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
      if (!entry.isFile()) continue;
      const path = join(entry.parentPath, entry.name);
      const bytes = readFileSync(path);
      // Parquet's pages are compressed.
      const search = `SELECT 1 FROM read_parquet($1) AS line WHERE contains(line::varchar, '${SECRET}')`;
      const rows = bytes.toString("latin1", 0, 4) === "PAR1" && (await connection.runAndReadAll(search, [path]));
      if (bytes.includes(SECRET) || (rows && rows.currentRowCount > 0)) found.push(path);
    }
    return found;
  } finally {
    connection.closeSync();
    duckdb.closeSync();
  }
}
