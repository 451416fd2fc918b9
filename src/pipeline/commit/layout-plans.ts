// Applies `partitionBy`, `clusterByKey`, `changeFeed` and `tableProperties`. The table's state has them as they were last
// applied, so a plan is made only when they change, and what was never set is left to the table's owner.
import { isDeepStrictEqual } from "node:util";
import type { TableInfo } from "../../model/engine.js";
import { CHANGE_FEED, COLUMN_MAPPING, isOn, type LayoutChange, type TableLayout } from "../../model/layout.js";
import { findByName } from "../../model/names.js";
import type { Route } from "../../settings/map/table-map.js";
import { Hold } from "../schema/hold.js";
import { reconcile, type SchemaColumn, storedColumns, type TableSchema } from "../schema/schema.js";
import type { Done, Plan, Reshape } from "./plan.js";
import { reshapePlan } from "./recovery-plans.js";

/** Delta's limit. */
const MAX_CLUSTERING_COLUMNS = 4;

/** The layout that the settings ask for, as the table's state keeps it: `partitionBy` is as the user wrote it. */
export function wantedLayout(route: Route | undefined, schema: TableSchema): TableLayout | undefined {
  if (!route) return undefined;
  const { partitionBy, clusterByKey, changeFeed, tableProperties } = route.rule;
  const properties = { ...tableProperties, ...(changeFeed !== undefined && { [CHANGE_FEED]: String(changeFeed) }) };
  const layout = {
    ...(partitionBy && { partitionBy }),
    ...(clusterByKey !== undefined && { clusterBy: clusterByKey ? clusteringKeys(schema) : [] }),
    ...(Object.keys(properties).length > 0 && { properties }),
  };
  return Object.keys(layout).length > 0 ? layout : undefined;
}

/** The layout with which the engine is to create a table. */
export function layoutOfNewTable(route: Route | undefined, schema: TableSchema): TableLayout | undefined {
  const layout = wantedLayout(route, schema);
  return route && layout?.partitionBy ? { ...layout, partitionBy: partitionColumns(route, schema) } : layout;
}

/** The next plan that brings an existing table into line with settings that have changed, if there is one. */
export function planLayout(route: Route | undefined, last: Done, table: TableInfo): Plan | undefined {
  const { state } = last;
  const [applied, wanted] = [state.layout ?? {}, wantedLayout(route, state.schema) ?? {}];
  if (!route || isDeepStrictEqual(applied, wanted)) return undefined;
  const change = layoutChange(applied, wanted, table);
  const plan = (action: Reshape, layout: TableLayout): Plan => reshapePlan(last, table, action, { ...state, layout });
  const alter = (change: LayoutChange, layout: TableLayout): Plan =>
    plan({ kind: "add-columns", columns: [], change }, layout);

  const present = table.partitionBy ?? [];
  const partitionBy = isDeepStrictEqual(applied.partitionBy, wanted.partitionBy)
    ? present
    : partitionColumns(route, reconcile(state.schema, table.columns, []));
  if (change.clusterBy?.length && partitionBy.length > 0) {
    throw new Hold(
      `it is partitioned by ${present.join(", ")}, and Delta cannot cluster a partitioned table`,
      "Take out `clusterByKey`, or set `partitionBy: []`.",
    );
  }
  if (isDeepStrictEqual(partitionBy, present)) return alter(change, wanted);

  if (table.clusterBy) {
    throw new Hold(
      "Delta cannot partition a table that has been clustered",
      "Take out `partitionBy`, or drop the table and build it again with `stagemerge remerge`.",
    );
  }
  if (table.hasChangeFeed) {
    const { properties } = change;
    if (properties?.[CHANGE_FEED] !== undefined && !isOn(properties[CHANGE_FEED]))
      return alter({ properties }, { ...applied, properties: wanted.properties });
    throw new Hold(
      "another `partitionBy` writes every row anew, which the readers of its change data feed could not follow",
      `Set \`partitionBy: [${present.join(", ")}]\`. Or set \`changeFeed: false\` for one run, and let those readers begin afresh.`,
    );
  }
  const columns = table.columns.map(({ name, type }) => ({ name, type, from: name }));
  return plan({ kind: "rewrite", columns, partitionBy }, { ...applied, partitionBy: wanted.partitionBy });
}

/** What has been taken out of the settings is taken out of the table, except column mapping, which cannot be undone. */
function layoutChange(applied: TableLayout, wanted: TableLayout, table: TableInfo): LayoutChange {
  const removed = Object.keys(applied.properties ?? {}).filter((name) => name !== COLUMN_MAPPING);
  const clusterBy = wanted.clusterBy ?? (applied.clusterBy && []);
  return {
    properties: { ...Object.fromEntries(removed.map((name) => [name, null])), ...wanted.properties },
    ...(clusterBy && !isDeepStrictEqual(clusterBy, table.clusterBy ?? []) && { clusterBy }),
  };
}

/** Delta keeps no statistics of booleans and bytes. Without another key, any column keeps the table a clustered one. */
function clusteringKeys(schema: TableSchema): string[] {
  const usable = storedColumns(schema).filter(({ type }) => type !== "boolean" && type !== "binary");
  const keys = schema.keys.flatMap((id) => usable.filter((column) => column.id === id));
  return (keys.length > 0 ? keys.slice(0, MAX_CLUSTERING_COLUMNS) : usable.slice(0, 1)).map(({ name }) => name);
}

function partitionColumns({ rule, columns: choice }: Route, schema: TableSchema): string[] {
  const columns = storedColumns(schema);
  const find = (name: string): SchemaColumn | undefined => {
    const found = findByName(columns, name, (column) => column.source ?? column.name);
    return found ?? findByName(columns, renamedTo(schema, name), (column) => column.source ?? column.name);
  };
  const names = (rule.partitionBy ?? []).map((setting) => {
    const column = find(choice.nameOf(setting) ?? setting);
    if (!column) {
      throw new Hold(
        `\`partitionBy\` names ${setting}, and the table has no such column`,
        `Choose among ${columns.map(({ source, name }) => source ?? name).join(", ")}.`,
      );
    }
    if (column.type !== "binary") return column.name;
    throw new Hold(
      `\`partitionBy\` names ${setting}, whose bytes Delta would store as text and so change`,
      "Choose a column that is not binary.",
    );
  });
  return [...new Set(names)];
}

/** Today's name of a column that the source has renamed since the setting was written. */
function renamedTo({ log }: TableSchema, name: string): string {
  return log.reduce(
    (current, event) => (event.kind === "rename" && findByName([event.name], current, String) ? event.to : current),
    name,
  );
}
