import type { QueryResult } from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { PointLog, type StoredPoint } from "../../pipeline/commit/point-log.js";
import { checkTable } from "../../pipeline/commit/table-check.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import { tablesNamedIn } from "../../targets/named-tables.js";
import { readStandings, revised, type Standings } from "./next-record.js";
import { NO_END, TURNED_OFF } from "./obstacles.js";
import { obstacleOf, type Point, shown, withTables } from "./point-status.js";

export interface ConsistentResult extends QueryResult {
  /** The point at which every table was read. */
  point: Point;
}

/** Runs SQL at the newest point that has all its tables. The point is checked again, as it may just have been overtaken. */
export async function queryAtPoint(context: MergeContext, sql: string): Promise<ConsistentResult> {
  const { stage, settings, engine } = context;
  await context.binding.check();
  const record = await PointLog.of(stage).read();
  const manifest = await stage.newest();
  const published = settings.points === "off" ? [] : withTables(record.points);
  const obstacle = settings.points === "off" ? TURNED_OFF : obstacleOf(manifest, record);
  if (published.length === 0) {
    const { message, fix } = obstacle ?? NO_END;
    throw new StagemergeError("config", `There is no consistent point: ${message}`, { fix });
  }
  const tables = [...new Set(tablesNamedIn(sql))].filter((table) => manifest.heads[table]);
  const standings = await readStandings(context, manifest, tables);
  const points = tables.length === 0 ? published : published.map((point) => revised(point, standings));
  const index = points.findIndex((point) => point && tables.every((table) => point.tables[table]));
  if (index < 0) throw notInAPoint(tables, points, record.points[0] as StoredPoint, standings);
  await refuseLost(context, standings);
  const { tables: others, ...found } = published[index] as StoredPoint;
  const point = shown({ ...found, tables: { ...others, ...points[index]?.tables } });
  const versionOf = (table: TableName): number => {
    if (tables.includes(table)) return point.versions[table] as number;
    throw refusal(`${table} is in no consistent point, as it is not one of the tables that the stream feeds`);
  };
  return { ...(await engine.queryAt(sql, versionOf)), point };
}

function notInAPoint(
  tables: TableName[],
  points: (StoredPoint | undefined)[],
  newest: StoredPoint,
  standings: Standings,
): StagemergeError {
  const table = tables.find((name) => !points.some((point) => point?.tables[name]));
  if (!table) return refusal(`No consistent point has all of ${tables.join(", ")}`);
  const [standing, entry] = [standings.get(table), newest.tables[table]];
  const withdrawn = entry && standing?.revise(entry, newest.number);
  const reason = !standing?.isFed
    ? "the stream feeds no Delta table of that name"
    : withdrawn
      ? ("reason" in withdrawn && withdrawn.reason) || "a late record has withdrawn them"
      : (newest.leftOut[table] ?? "its first change has come after the newest");
  return refusal(`${table} is in no consistent point, as ${reason}`);
}

/** A table that was dropped or restored behind the stage's back has other rows under the same version numbers. */
async function refuseLost(context: MergeContext, standings: Standings): Promise<void> {
  for (const [table, { done }] of standings) {
    const log = new TableLog(context.stage.store, table);
    const { kind } = await checkTable(context, log, done, await context.engine.describe(table));
    // On a busy table, `ahead` is only the next merge.
    if (kind !== "agrees" && kind !== "ahead")
      throw refusal(`${table} is in no consistent point, as it has been dropped, replaced or restored`);
  }
}

function refusal(message: string): StagemergeError {
  return new StagemergeError("config", message, {
    fix: "`stagemerge status` shows the points. Wait for the next one, or query without --consistent.",
  });
}
