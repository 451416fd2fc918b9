// The names of the tables that stagemerge keeps about itself.

import { foldTablePart } from "../model/names.js";
import { partsOf, type TableName } from "../model/table-name.js";
import type { Settings } from "./settings.js";

export const OWN_SCHEMA = "stagemerge";

/** Undefined if the settings turn the freshness table off. */
export function freshnessName(settings: Settings): TableName | undefined {
  const name = settings.monitor.freshness ?? (`${targetCatalogs(settings)[0]}.${OWN_SCHEMA}.freshness` as const);
  return name === "off" ? undefined : name;
}

/** By default the table of points lies beside the freshness table, and is not written if that is not. */
export function pointsName(settings: Settings): TableName | undefined {
  if (settings.points) return settings.points === "off" ? undefined : settings.points;
  const freshness = freshnessName(settings);
  const [catalog, schema] = freshness ? partsOf(freshness) : [];
  return freshness && `${catalog}.${schema}.points`;
}

/** The catalogs that tables go to, in the order of the map. `catalog` may not be among them, and need not exist. */
export function targetCatalogs({ catalog, map = [] }: Settings): [string, ...string[]] {
  const named = map
    .filter(({ skip }) => !skip)
    .map(({ target }) => foldTablePart((target.split(".").at(-3) ?? "*").replaceAll("*", catalog)));
  const [first = catalog, ...others] = new Set(named);
  return [first, ...others];
}
