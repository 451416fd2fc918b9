import type { Store } from "../../../model/store.js";
import type { TableName } from "../../../model/table-name.js";
import { usualEngine } from "../../../settings/engine-choice.js";
import type { Settings } from "../../../settings/settings.js";
import { openLake } from "../../../storage/lake/open-lake.js";
import { within } from "../../../storage/stores/within.js";
import type { StageContext } from "../../open-stage.js";
import { OWN_SCHEMA, targetCatalogs } from "./catalogs.js";

/** Undefined if the settings turn the freshness table off. */
export function freshnessName(settings: Settings): TableName | undefined {
  const name = settings.monitor.freshness ?? (`${targetCatalogs(settings)[0]}.${OWN_SCHEMA}.freshness` as const);
  return name === "off" ? undefined : name;
}

/** The freshness table's folder: in the lake if that is where tables usually go, else in the stage, which Spark reads. */
export async function openFreshness({ settings, stage }: StageContext, name: TableName): Promise<Store> {
  if (usualEngine(settings) === "spark") return freshnessInStage(stage.store);
  return (await openLake(settings)).filesOf(name).store;
}

export function freshnessInStage(stage: Store): Store {
  return within(stage, "freshness/table");
}
