// Joins the staged rows to the table. The planner is told how, because its statistics lag behind a copy: after a
// truncate it takes the table for empty, and would read all of it for each row.
import type { SqlValues } from "../../../model/sql-template.js";
import type { Session } from "./session.js";
import { statement } from "./sql.js";
import type { PgColumn, PgTable } from "./table.js";

/** `index` looks each staged row up, at a cost that hardly grows with the table. `scan` reads the table once. */
export type Join = "index" | "scan";

/** In a smaller table, the planner might not see the use of the index. */
const FEWEST_INDEXED_BYTES = 2 ** 20;

export async function joinForPlan(session: Session, { name }: PgTable): Promise<Join> {
  const [size] = await session.run("SELECT pg_relation_size($1)", [name.sql]);
  return Number(size?.[0]) >= FEWEST_INDEXED_BYTES ? "index" : "scan";
}

/** The values that merge.sql and refill.sql share. `nullKeys` are the key columns that are NULL in a staged row. */
export function joinValues({ name, columns, keys }: PgTable, join: Join, nullKeys: PgColumn[]): SqlValues {
  const same = (key: PgColumn): string => {
    const [old, staged] = [`old.${key.sql}`, `new.${key.staged}`];
    if (!nullKeys.includes(key)) return `${old} = ${staged}`;
    // IS NOT DISTINCT FROM allows neither an index nor a hash. In an array, NULL equals NULL.
    return join === "index"
      ? `(${old} = ${staged} OR ${old} IS NULL AND ${staged} IS NULL)`
      : `ARRAY[${old}] = ARRAY[${staged}]`;
  };
  return {
    planner: statement(`join-by-${join}`),
    table: name.sql,
    sameKey: keys.map(same).join(" AND "),
    columns: columns.map(({ sql }) => sql),
    values: columns.map(({ staged }) => `new.${staged}`),
  };
}
