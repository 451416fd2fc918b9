import { foldTablePart } from "../../../model/names.js";
import type { Settings } from "../../../settings/settings.js";

/** The schema of the tables that are stagemerge's own. */
export const OWN_SCHEMA = "stagemerge";

/** The catalogs that tables go to, in the order of the map. `catalog` may not be among them, and need not exist. */
export function targetCatalogs({ catalog, map = [] }: Settings): [string, ...string[]] {
  const named = map
    .filter(({ skip }) => !skip)
    .map(({ target }) => foldTablePart((target.split(".").at(-3) ?? "*").replaceAll("*", catalog)));
  const [first = catalog, ...others] = new Set(named);
  return [first, ...others];
}
