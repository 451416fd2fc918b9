import { StagemergeError } from "../../model/errors.js";
import { BECOMES_NULL, FIX_BECOMES_NULL, type LayoutChange, NULL_IN_PARTITION } from "../../model/layout.js";
import type { TableName } from "../../model/table-name.js";
import type { Session } from "./session.js";
import { sql, tableIdentifier, text } from "./sql.js";
import { failedWith, StatementError } from "./statement-error.js";
import { clusteringKey, propertyPairs } from "./table-statements.js";
import { detailOf, propertiesOf } from "./tables.js";

/** Makes those parts of the change that the table lacks. */
export async function changeLayout(session: Session, name: TableName, change: LayoutChange): Promise<void> {
  const { clusterBy, properties = {} } = change;
  const table = tableIdentifier(name);
  if (clusterBy && String(clusterBy) !== String((await detailOf(session, name)).layout.clusterBy ?? [])) {
    const columns = clusterBy.length > 0 ? `(${clusterBy.map(clusteringKey).join(", ")})` : "NONE";
    await session.run(sql("cluster-by", { table, columns })).catch((cause: unknown) => {
      if (!failedWith(cause, "DELTA_ALTER_TABLE_CLUSTER_BY_NOT_ALLOWED")) throw cause;
      throw new StagemergeError("engine", `This Delta can cluster only a new table, and ${name} exists`, {
        fix: `Take out \`clusterByKey\`, or drop the table and build it again with \`stagemerge remerge ${name}\`.`,
        cause,
      });
    });
  }
  const present = await propertiesOf(session, name);
  const differing = Object.entries(properties).filter(([key, value]) => value !== (present.get(key) ?? null));
  const set = differing.filter((entry): entry is [string, string] => entry[1] !== null);
  const names = differing.flatMap(([key, value]) => (value === null ? text(key) : []));
  if (set.length > 0) await session.run(sql("set-properties", { table, properties: propertyPairs(set) }));
  if (names.length > 0) await session.run(sql("unset-properties", { table, names }));
}

/** A value for a partition column, which fails the statement where Delta would store it as NULL. */
export function partitionValue(value: string, { name, type }: { name: string; type: string }): string {
  if (type !== "string") return value;
  const refusal = `raise_error(${text(`the column ${name} ${BECOMES_NULL}`)})`;
  return `if(${value} IN (${NULL_IN_PARTITION.map(text).join(", ")}), ${refusal}, ${value})`;
}

/** Gives the refusal of `partitionValue` its fix. */
export function explainPartitionValue(error: unknown, table: TableName): unknown {
  const problem = error instanceof StatementError && new RegExp(`the column \\S+ ${BECOMES_NULL}`).exec(error.reason);
  if (!problem) return error;
  return new StagemergeError("engine", `Table ${table}: ${problem[0]}`, { fix: FIX_BECOMES_NULL, cause: error });
}
