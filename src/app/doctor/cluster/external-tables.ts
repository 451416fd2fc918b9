// What we assume of tables whose files are written without Spark.
import type { TableName } from "../../../model/table-name.js";
import { lakeFolder } from "../../../settings/local-path.js";
import { DeltaLog } from "../../../storage/delta/log.js";
import { newField } from "../../../storage/delta/schema.js";
import { createTable, readableState } from "../../../storage/delta/transaction.js";
import { fileFormat } from "../../../storage/files/file-format.js";
import { SparkCatalog } from "../../../targets/spark/register.js";
import { tableIdentifier } from "../../../targets/spark/sql.js";
import { openProbePlace } from "../probe-place.js";
import { type Assumption, expectEqual } from "./assumption.js";
import { FIX_GRANTS } from "./fixes.js";
import { ID, type Scratch } from "./scratch.js";

export const IN_THE_STAGE: Assumption<Scratch>[] = [
  {
    check: "landing table",
    needs: "staged file",
    fix: FIX_GRANTS,
    without: "Leave `landing` out of the map.",
    async attempt(scratch) {
      const { format } = scratch.engine;
      const { folder } = await scratch.stage(await (await fileFormat(format)).write([ID], [["1"]]), [ID], 1);
      const table = scratch.reserve("_landing");
      await scratch.engine.defineExternal(table, { folder, format, columns: [ID] });
      expectEqual("The landed rows", await scratch.query(`SELECT * FROM ${tableIdentifier(table)}`), [["1"]]);
      return "Read plain files in the stage as a table";
    },
  },
  {
    check: "freshness table",
    needs: "staged file",
    fix: FIX_GRANTS,
    without: "Analysts will not find the freshness table in the catalog.",
    async attempt(scratch) {
      await withNamedTable(scratch, scratch.settings.stage.url, async () => {});
      return "The cluster read a Delta table in the stage under a name in the catalog";
    },
  },
];

export const IN_THE_LAKE: Assumption<Scratch> = {
  check: "external table",
  needs: "session settings",
  fix: `${FIX_GRANTS} The cluster must also be able to read \`lake\`.`,
  async attempt(scratch) {
    const { settings, engine, catalog } = scratch;
    await withNamedTable(scratch, lakeFolder(settings) ?? settings.lake, async (spark, table, id) => {
      const renamed = scratch.reserve("_renamed");
      await spark.rename(table, renamed);
      expectEqual("The id of the renamed table", (await engine.describe(renamed))?.id, id);
      await spark.remove(renamed);
    });
    return `The cluster read a table of the lake under a name in ${catalog}, and under another`;
  },
};

/** Writes a Delta table below `url` without Spark, and gives it a name in the catalog while `work` runs. */
async function withNamedTable(
  scratch: Scratch,
  url: string,
  work: (spark: SparkCatalog, table: TableName, id: string) => Promise<void>,
): Promise<void> {
  const spark = new SparkCatalog(scratch.engine, scratch.settings.engine?.s3Scheme);
  const { store, tidy } = await openProbePlace(url, scratch.settings);
  const log = new DeltaLog(store);
  try {
    await createTable(log, [newField(ID)]);
    const { id } = (await readableState(log)).metadata;
    const table = scratch.reserve("_external");
    await spark.add(table, { id, location: store.locate("") });
    await work(spark, table, id);
    await spark.remove(table);
  } finally {
    await log.drop().finally(tidy);
  }
}
