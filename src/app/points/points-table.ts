import type { Cell, Column, ColumnType } from "../../model/column.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { formatTimestamp } from "../../model/values/time.js";
import type { StoredPoint } from "../../pipeline/commit/point-log.js";
import { usualEngine } from "../../settings/engine-choice.js";
import { SmallTable } from "../../storage/delta/small-table.js";
import { openLake } from "../../storage/lake/open-lake.js";
import { within } from "../../storage/stores/within.js";
import type { StageContext } from "../open-stage.js";

/** One row for each table of each point. Several stages may share the table, and each numbers its own points. */
const TYPES = {
  point: "bigint",
  source_time: "timestamp",
  table_name: "string",
  version: "bigint",
  published_at: "timestamp",
  stage: "string",
} as const satisfies Record<string, ColumnType>;

const COLUMNS: Column[] = Object.entries(TYPES).map(([name, type]) => ({ name, type }));

type Row = Record<keyof typeof TYPES, Cell>;

const opened = new WeakMap<StageContext["stage"], SmallTable<Row>>();

/** The table's folder: in the lake if that is where tables usually go, else in the stage, which Spark reads. */
export async function openPoints({ settings, stage }: StageContext, name: TableName): Promise<Store> {
  if (usualEngine(settings) === "spark") return within(stage.store, "points/table");
  return (await openLake(settings)).filesOf(name).store;
}

/** Makes the table show these points of this stage. */
export async function writePointsTable(context: StageContext, name: TableName, points: StoredPoint[]): Promise<void> {
  const stage = await context.binding.stageId();
  const rows = points.flatMap(({ number, time, at, tables }) =>
    Object.entries(tables).map(([table, { version }]) => ({
      point: String(number),
      source_time: time === undefined ? null : formatTimestamp(BigInt(time)),
      table_name: table,
      version: String(version),
      published_at: formatTimestamp(BigInt(Date.parse(at)) * 1000n),
      stage,
    })),
  );
  const table = opened.get(context.stage) ?? new SmallTable<Row>(await openPoints(context, name), COLUMNS);
  opened.set(context.stage, table);
  // A stage that was lost has left rows of tables that are this one's now.
  const isOthers = (row: Row): boolean => row.stage !== stage && !context.stage.knownHead(row.table_name as TableName);
  await table.update((stored) => {
    const all = [...stored.filter(isOthers), ...rows];
    const sorted = (some: Row[]): string => JSON.stringify(some.map((row) => JSON.stringify(row)).sort());
    return sorted(all) === sorted(stored) ? undefined : all;
  });
}
