// What we assume of deletion vectors and of a table's maintenance.
import type { TableName } from "../../../model/table-name.js";
import { hadoopPath } from "../../../targets/spark/hadoop-url.js";
import { historyOf } from "../../../targets/spark/history.js";
import { optimize, purge } from "../../../targets/spark/maintenance.js";
import { SparkCatalog } from "../../../targets/spark/register.js";
import { sql, tableIdentifier, text } from "../../../targets/spark/sql.js";
import { detailOf, propertiesOf, type TableDetail } from "../../../targets/spark/tables.js";
import { vacuum } from "../../../targets/spark/vacuum.js";
import { type Assumption, expectEqual, WrongOutcome } from "./assumption.js";
import { FIX_GRANTS } from "./fixes.js";
import { lookUpThird } from "./merging.js";
import { put, remove, type Scratch, type ScratchTable } from "./scratch.js";

const PROBE = "stagemerge.probe";
const RETENTION = "delta.deletedFileRetentionDuration";
const DAY_MS = 86_400_000;

export const UPKEEP: Assumption<Scratch>[] = [
  {
    check: "deletion vectors",
    needs: "history",
    steps: ["table with vectors", "merge with vectors"],
    fix: "Set `engine.deletionVectors: false` before the tables are created.",
    async attempt({ main, settings }) {
      if (settings.engine?.deletionVectors === false) return "`engine.deletionVectors` turns them off";
      // A vector is written only for a file that keeps some of its rows.
      await main.merge(["5", "6", "7", "8"].map((id) => put(id, "marked")));
      await main.merge([remove("5")], { asIfLarge: true });
      await main.expectRows("after a MERGE with deletion vectors");
      if ((await newestMetric(main, "numTargetDeletionVectorsAdded")) > 0) return "A MERGE marked a row as deleted";
      const fix = "The rows are right, but merges into large tables take longer. Nothing needs to be changed.";
      return { status: "warning", message: "A MERGE rewrote a file instead of marking a row in it", fix };
    },
  },
  {
    check: "maintenance purge",
    needs: "deletion vectors",
    steps: ["purge"],
    fix: "Set `engine.deletionVectors: false` before the tables are created.",
    without: "Deleted rows would stay on the disk, and `erase` would stop.",
    async attempt({ main }) {
      if (!(await newestMetric(main, "numTargetDeletionVectorsAdded"))) return "There is no deletion vector to purge";
      const { layout } = await detail(main);
      await main.inSession("purge deleted rows", (session) => purge(session, main.name, layout));
      await main.expectRows("after a purge");
      if (!(await newestMetric(main, "numRemovedFiles"))) throw new WrongOutcome("The purge rewrote no file");
      return "Wrote a file anew without its deleted row";
    },
  },
  {
    check: "maintenance compact",
    needs: "history",
    steps: ["compaction"],
    fix: FIX_GRANTS,
    without: "Small files would pile up, and slow merges and queries.",
    async attempt({ main }) {
      await main.merge([put("9", "in a file of its own")]);
      const before = (await detail(main)).fileCount;
      await main.inSession("compact the table", (session) => optimize(session, main.name));
      await main.expectRows("after OPTIMIZE");
      expectEqual("The number of files after OPTIMIZE", (await detail(main)).fileCount, 1);
      return `Made one file of ${before}`;
    },
  },
  {
    check: "maintenance tidy",
    needs: "stage table",
    fix: FIX_GRANTS,
    without: "The stage tables that a crash leaves would stay, and maintenance would report that each time.",
    async attempt(scratch) {
      const { engine, main } = scratch;
      const left = await leaveStageTable(scratch);
      await main.inSession("drop old stage tables", (session) => engine.staged.dropLeftovers(session, main.name));
      if (!left) return "No stage tables are made that a crash could leave";
      if (await new SparkCatalog(engine).entryOf(left)) throw new WrongOutcome("An old stage table was not dropped");
      return "Found an old stage table, and dropped it";
    },
  },
  {
    check: "table properties",
    needs: "catalog",
    fix: `Maintenance and \`erase\` set them. ${FIX_GRANTS}`,
    async attempt({ engine, main }) {
      const read = (): Promise<Map<string, string>> =>
        main.inSession("read properties", (session) => propertiesOf(session, main.name));
      await engine.addColumns(main.name, [], { properties: { [PROBE]: "set", [RETENTION]: "interval 0 seconds" } });
      expectEqual("A property that was set", (await read()).get(PROBE), "set");
      await engine.addColumns(main.name, [], { properties: { [PROBE]: null } });
      expectEqual("A property that was removed", (await read()).get(PROBE) ?? null, null);
      return "Set a property, and removed it";
    },
  },
  {
    check: "maintenance vacuum",
    needs: ["time travel", "table properties"],
    steps: ["vacuum"],
    fix: FIX_GRANTS,
    without: "Old files, and the deleted rows in them, would stay on the disk.",
    async attempt(scratch) {
      const { main } = scratch;
      // The table's retention is nil by now, and nothing is to be kept.
      await main.inSession("vacuum the table", (session) => vacuum(session, main.name, new Date(Date.now() + DAY_MS)));
      await main.expectRows("after VACUUM");
      if (await lookUpThird(scratch, main.merges[0]?.commit.version as number))
        throw new WrongOutcome("A deleted row can still be read after VACUUM");
      return "Removed the files of old versions, and the rows stayed";
    },
  },
];

/** Makes a stage table as a crash would have left it two days ago, unless the engine makes none. */
async function leaveStageTable(scratch: Scratch): Promise<TableName | undefined> {
  const { engine, main, store, settings, stageTable, tables } = scratch;
  if (!stageTable || tables.includes(stageTable)) return undefined;
  const name = stageTable.replace(/_stage_\d+/, `_stage_${Date.now() - 2 * DAY_MS}`) as TableName;
  const { folder } = await scratch.stageRows([put("1", "left")]);
  const location = text(hadoopPath(store.locate(folder), settings.engine?.s3Scheme));
  const values = { name: tableIdentifier(name), columns: "c0 bigint", format: engine.format, location };
  tables.push(name);
  await main.inSession("make a stage table", (session) => session.run(sql("create-stage-table", values)));
  return name;
}

function detail(table: ScratchTable): Promise<TableDetail> {
  return table.inSession("describe the table", (session) => detailOf(session, table.name));
}

async function newestMetric(table: ScratchTable, name: string): Promise<number> {
  const [newest] = await table.inSession("read the history", (session) => historyOf(session, table.name, 1));
  return Number(JSON.parse(newest?.operationMetrics ?? "{}")[name] ?? 0);
}
