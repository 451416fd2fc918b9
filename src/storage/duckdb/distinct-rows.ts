import type { DuckDBConnection } from "@duckdb/node-api";

/** Whether no two rows of a relation are equal in `keys`, where NULL equals NULL. */
export async function areDistinct(connection: DuckDBConnection, from: string, keys: string[]): Promise<boolean> {
  const key = keys.length > 1 ? `row(${keys.join(", ")})` : keys[0];
  // Keys mostly rise, and seeing that takes a tenth of the time and no memory. Only the first has none below it.
  const unrisen = `SELECT 1 FROM ${from} QUALIFY (${key} > lag(${key}) OVER ()) IS NOT TRUE LIMIT 2`;
  if ((await connection.run(unrisen)).rowCount < 2) return true;
  const repeated = `SELECT 1 FROM ${from} GROUP BY ${keys.join(", ")} HAVING count(*) > 1 LIMIT 1`;
  return (await connection.run(repeated)).rowCount === 0;
}
