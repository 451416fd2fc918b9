import { beforeAll, describe, expect, test } from "vitest";
import { release } from "../../../scripts/spark/releases.mjs";
import type { Column } from "../../../src/model/column.js";
import type { RewrittenColumn } from "../../../src/model/engine.js";
import { CHANGE_FEED, COLUMN_MAPPING, type TableLayout } from "../../../src/model/layout.js";
import { openSparkEngine } from "../../../src/targets/spark/spark-engine.js";
import { applyFeed } from "../../support/change-feed.js";
import { deltaRs, hasDeltaRs } from "../../support/delta-rs.js";
import { ID, NAME, NOTE, put, queryRows, remove, TestTable, tableMaker } from "../../support/engine-table.js";
import { hasSpark, sparkUrl } from "../../support/spark.js";

const copy = (column: Column, from = column.name): RewrittenColumn => ({ ...column, from });
const FEED = { [CHANGE_FEED]: "true" };
const MAPPED = { properties: { ...FEED, [COLUMN_MAPPING]: "name" } };

describe.runIf(hasSpark)("on Spark", { tags: ["long"], timeout: 600_000 }, () => {
  let url: string;
  beforeAll(async () => {
    url = await sparkUrl();
  });
  const tableWith = async (layout: TableLayout): Promise<TestTable> => {
    const { engine, store, name } = await tableMaker(({ store }) =>
      openSparkEngine({ url, format: "parquet", store }),
    )();
    await engine.create(name, [ID, NAME], layout);
    return new TestTable(engine, store, name, [ID, NAME]);
  };

  test("a rewrite goes on after a crash between its renames", async () => {
    const table = await tableWith(MAPPED);
    const { engine, name } = table;
    await table.merge([put("1", "a")]);
    await queryRows(engine, `ALTER TABLE ${name} RENAME COLUMN id TO code`);
    const [code, fence] = [{ ...ID, name: "code" }, table.nextFence()];
    await engine.rewrite(name, [copy(code, "id"), copy(NOTE, "name")], fence);
    expect(await engine.describe(name)).toMatchObject({ columns: [code, NOTE], fence });
    expect(await queryRows(engine, `SELECT * FROM table_changes('${name}', 3)`)).toEqual([]);
  });

  test("a refused rewrite sets its renames back", async () => {
    const table = await tableWith(MAPPED);
    const { engine, name } = table;
    await queryRows(engine, `ALTER TABLE ${name} ADD CONSTRAINT named CHECK (name IS NULL OR name <> 'x')`);
    const rewriting = engine.rewrite(
      name,
      [copy({ ...ID, name: "code" }, "id"), copy(NOTE, "name")],
      table.nextFence(),
    );
    await expect(rewriting).rejects.toMatchObject({ kind: "engine" });
    expect((await engine.describe(name))?.columns).toEqual([ID, NAME]);
  });

  test("a feed that a crash has left paused is switched on when the plan's commit is found", async () => {
    const table = await tableWith(MAPPED);
    const { engine, name } = table;
    const fence = table.nextFence();
    await engine.rewrite(name, [copy(ID)], fence);
    await engine.addColumns(name, [], {
      properties: { [CHANGE_FEED]: "false", "stagemerge.changeFeedPaused": "true" },
    });
    await engine.committed(name, fence);
    expect(await engine.describe(name)).toMatchObject({ hasChangeFeed: true });
  });

  test("a NOT NULL column can be vacated", async () => {
    const { engine, store, name } = await tableWith({});
    await engine.drop(name);
    const properties = `TBLPROPERTIES ('${CHANGE_FEED}' = 'true')`;
    await queryRows(engine, `CREATE TABLE ${name} (id bigint, name string NOT NULL) USING delta ${properties}`);
    const table = new TestTable(engine, store, name, [ID, NAME]);
    await table.merge([put("1", "a")]);
    await engine.rewrite(name, [copy(ID), { ...NAME, fill: null }, copy(NOTE, "name")], table.nextFence());
    expect(await table.rows()).toEqual([["1", null, "a"]]);
  });

  test("clustering an existing table is refused with a way to go on, where Delta cannot do it", async () => {
    const { engine, name } = await tableWith({});
    if (release().delta.startsWith("4.")) {
      await engine.addColumns(name, [], { clusterBy: ["id"] });
      return expect((await engine.describe(name))?.clusterBy).toEqual(["id"]);
    }
    await expect(engine.addColumns(name, [], { clusterBy: ["id"] })).rejects.toMatchObject({
      kind: "engine",
      fix: expect.stringContaining("clusterByKey"),
    });
  });

  test.runIf(hasDeltaRs)("delta-rs reads the feed of a partitioned table with deletion vectors", async () => {
    const table = await tableWith({ partitionBy: ["name"], properties: FEED });
    await table.merge([put("1", "a/b"), put("2", "a/b"), put("3", null)]);
    await table.merge([put("1", "c"), remove("3", null)]);
    const [detail = []] = await queryRows(table.engine, `DESCRIBE DETAIL ${table.name}`);
    const folder = detail.find((cell) => cell?.startsWith("file:"))?.slice("file:".length) as string;
    const [rows, feed] = (await deltaRs(folder, "say(rows()); say(feed(0))")) as string[][][];
    expect(rows).toEqual(await table.rows());
    expect(applyFeed(applyFeed([], feed ?? [], 1), feed ?? [], 2)).toEqual(rows);
  });
});
