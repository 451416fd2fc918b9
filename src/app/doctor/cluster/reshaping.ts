// What we assume when a table's columns or layout change, and when it is emptied or dropped.
import type { Cell, Column } from "../../../model/column.js";
import { CHANGE_FEED, COLUMN_MAPPING } from "../../../model/layout.js";
import { type Assumption, expectEqual } from "./assumption.js";
import { FIX_GRANTS, FIX_REPORT } from "./fixes.js";
import { ID, NAME, put, type Scratch, ScratchTable } from "./scratch.js";

/** For each type, a value that a cluster with other settings would change. */
const AWKWARD: [Column["type"], Cell][] = [
  ["boolean", "true"],
  ["tinyint", "-128"],
  ["smallint", "32767"],
  ["int", "-2147483648"],
  ["bigint", "9007199254740993"],
  ["float", "0.1"],
  ["double", "5e-324"],
  ["decimal(38,10)", "9999999999999999999999999999.0000000001"],
  ["string", "é😀 it's \\ $x\n"],
  ["binary", "//8A"],
  ["date", "1582-10-10"],
  ["timestamp", "0001-01-01T00:00:00.000001Z"],
];
const TYPED = AWKWARD.map(([type], index): Column => ({ name: `v${index}`, type }));

const KEPT_ID = { ...ID, from: ID.name };
const KEPT_NAME = { ...NAME, from: NAME.name };
const WAYS_ON = "docs/how-to/spark.md has the ways on.";

export const RESHAPING: Assumption<Scratch>[] = [
  {
    check: "column default",
    needs: "history",
    steps: ["overwrite", "rewritten rows"],
    fix: WAYS_ON,
    without: "A table will be held when it gains a column with a default.",
    async attempt({ engine, main }) {
      const fill = "it's \\ $x";
      await engine.rewrite(main.name, [KEPT_ID, KEPT_NAME, { name: "added", type: "string", fill }], main.nextFence());
      const filled = main.expected.map((row) => [...row, fill]);
      expectEqual("The rows with a new default", await main.select(["id", "name", "added"]), filled);
      return "Gave every row a new column's default in one commit";
    },
  },
  {
    check: "new columns",
    needs: "catalog",
    fix: FIX_GRANTS,
    async attempt({ engine, main }) {
      await engine.addColumns(main.name, TYPED);
      expectEqual("The added columns", (await engine.describe(main.name))?.columns.slice(-TYPED.length), TYPED);
      return "Added a column of each type";
    },
  },
  {
    check: "values",
    needs: ["new columns", "merge"],
    fix: `Such values would be changed, so merge nothing on this cluster. ${FIX_REPORT}`,
    async attempt(scratch) {
      const values = AWKWARD.map(([, value]) => value);
      const rows = [put("10", "typed", ...values)];
      await scratch.main.merge(rows, { files: await scratch.stageRows(rows, [ID, NAME, ...TYPED]) });
      const names = TYPED.map(({ name }) => name);
      const [found = []] = await scratch.main.select(names, "WHERE id = 10");
      for (const [index, [type, value]] of AWKWARD.entries()) expectEqual(`The ${type}`, found[index], value);
      return "A value of each type came back exactly";
    },
  },
  {
    check: "truncate",
    needs: "history",
    fix: `It needs WHEN NOT MATCHED BY SOURCE. ${FIX_REPORT}`,
    without: "A table will be held when its source is truncated, or its rows are loaded afresh.",
    async attempt({ main }) {
      await main.merge([put("1", "stays")], { others: { action: "delete" } });
      await main.expectRows("after a truncate");
      return "One MERGE deleted all rows but those that it was given";
    },
  },
  {
    check: "rewrite",
    needs: "history",
    steps: ["replacement", "rewritten rows"],
    fix: WAYS_ON,
    without: "A table will be held when a column is renamed, dropped or given another type.",
    async attempt({ engine, main }) {
      const columns = [
        { ...KEPT_ID, type: "decimal(20,0)" },
        { ...KEPT_NAME, name: "renamed" },
      ];
      const fence = main.nextFence();
      const { version } = await engine.rewrite(main.name, columns, fence);
      const wanted = columns.map(({ name, type }) => ({ name, type }));
      expectEqual("The catalog's columns after a rewrite", (await engine.describe(main.name))?.columns, wanted);
      await main.expectRows("after a rewrite", "renamed");
      expectEqual("The commits in the history", (await engine.history(main.name, 0)).length, version + 1);
      return "Renamed, retyped and dropped columns in one commit, and the history stayed";
    },
  },
  {
    check: "drop",
    needs: "catalog",
    fix: FIX_GRANTS,
    without: "The command `drop` will not work, nor a source's table that is dropped and made again.",
    async attempt({ engine, main }) {
      await engine.drop(main.name);
      expectEqual("The description of a dropped table", (await engine.describe(main.name)) ?? null, null);
      await main.create();
      expectEqual("The version of a table that is made again", (await engine.describe(main.name))?.version, 0);
      return "Dropped the table, and a new one of its name was empty";
    },
  },
  {
    check: "partitions",
    needs: "merge",
    fix: FIX_REPORT,
    without: "Leave `partitionBy` out of the map.",
    async attempt(scratch) {
      const table = await new ScratchTable(scratch, "_partitions").create({ partitionBy: [NAME.name] });
      await table.merge([put("1", "a/b"), put("2", null)]);
      await table.expectRows("of a partitioned table");
      expectEqual("The partitioning", (await scratch.engine.describe(table.name))?.partitionBy, [NAME.name]);
      return "Merged into a partitioned table";
    },
  },
  {
    check: "clustering",
    needs: "merge",
    fix: FIX_REPORT,
    without: "Leave `clusterByKey` out of the map.",
    async attempt(scratch) {
      const table = await new ScratchTable(scratch, "_clustering").create({ clusterBy: [ID.name] });
      await table.merge([put("1", "one")]);
      await table.expectRows("of a clustered table");
      expectEqual("The clustering", (await scratch.engine.describe(table.name))?.clusterBy, [ID.name]);
      return "Merged into a clustered table";
    },
  },
  {
    check: "change feed",
    needs: "history",
    fix: FIX_REPORT,
    without: "Turn on neither the change data feed nor column mapping.",
    async attempt(scratch) {
      const properties = { [CHANGE_FEED]: "true", [COLUMN_MAPPING]: "name" };
      const table = await new ScratchTable(scratch, "_feed").create({ properties });
      const { tableId } = await table.merge([put("1", "one")]);
      const columns = [KEPT_ID, { ...KEPT_NAME, name: "renamed" }, { name: "added", type: "int", fill: "7" } as const];
      const commit = await scratch.engine.rewrite(table.name, columns, table.nextFence());
      expectEqual("The table's id after a change in place", commit.tableId, tableId);
      expectEqual("The rows after it", await table.select(["id", "renamed", "added"]), [["1", "one", "7"]]);
      return "Renamed and added a column in place, in a table with a change data feed";
    },
  },
];
