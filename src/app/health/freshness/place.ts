import { sha256 } from "../../../model/digest.js";
import { StagemergeError } from "../../../model/errors.js";
import type { Store } from "../../../model/store.js";
import type { TableName } from "../../../model/table-name.js";
import { usualEngine } from "../../../settings/engine-choice.js";
import { freshnessName } from "../../../settings/own-tables.js";
import { openLake } from "../../../storage/lake/open-lake.js";
import { within } from "../../../storage/stores/within.js";
import type { StageContext } from "../../open-stage.js";
import { COLUMNS, type FreshnessRow } from "./rows.js";

type Place = Pick<StageContext, "settings" | "stage">;

/** The freshness table's folder: in the lake if that is where tables usually go, else in the stage, which Spark reads. */
export async function openFreshness({ settings, stage }: Place, name: TableName): Promise<Store> {
  if (usualEngine(settings) === "spark") return freshnessInStage(stage.store);
  return (await openLake(settings)).filesOf(name).store;
}

export function freshnessInStage(stage: Store): Store {
  return within(stage, "freshness/table");
}

/** Tells a stage's rows from those of others that share the lake. It goes by the place, which outlasts the content. */
export function stageMark({ stage }: Place): string {
  return sha256(stage.store.locate("")).slice(0, 16);
}

/** The tables that the freshness table has from this stage. None if there is no such table. */
export async function tablesInFreshness(place: Place): Promise<string[]> {
  const name = freshnessName(place.settings);
  if (!name) return [];
  const { SmallTable } = await import("../../../storage/delta/small-table.js");
  const rows = await new SmallTable<FreshnessRow>(await openFreshness(place, name), COLUMNS)
    .read()
    .catch((error: unknown) => (error instanceof StagemergeError ? [] : Promise.reject(error)));
  return rows.filter((row) => row.stage === stageMark(place)).map((row) => String(row.table_name));
}
