import { openFreshness } from "../../../src/app/health/freshness/place.js";
import { COLUMNS, type FreshnessRow } from "../../../src/app/health/freshness/rows.js";
import type { TableName } from "../../../src/model/table-name.js";
import { freshnessName } from "../../../src/settings/own-tables.js";
import { SmallTable } from "../../../src/storage/delta/small-table.js";
import type { Lab } from "../../support/lab.js";

/** The rows of the freshness table. `query` would need the stage and the engine, which an analyst's own engine does not. */
export function freshnessOf(lab: Lab): Promise<FreshnessRow[]> {
  return lab.use(async ({ context }) => {
    const store = await openFreshness(context, freshnessName(context.settings) as TableName);
    return new SmallTable<FreshnessRow>(store, COLUMNS).read();
  });
}
