import { readdirSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import type { Cell } from "../../../src/model/column.js";
import { COLUMN_MAPPING, DELETION_VECTORS } from "../../../src/model/layout.js";
import { parseJdbcUrl } from "../../../src/settings/jdbc-url.js";
import { Session, type SparkConf } from "../../../src/targets/spark/session.js";
import { applyFeed, inOrder } from "../../support/change-feed.js";
import { hasSpark, sparkUrl } from "../../support/spark.js";
import { EDGE_ROWS, EVERY_TYPE, lakeOfEveryType, rewriteEveryType } from "./every-type.js";
import { drop, ITEM, Lake, put, rowsOf, TABLE } from "./lake.js";
import { FEED, HISTORY_COLUMNS, lakeWith, partitionedByEveryType, randomHistory } from "./layouts.js";
import { inlined, markedLake, replaceVector, SUMMARY } from "./vectors.js";

/** These only decide how times are printed. */
const PRINTING = { "spark.sql.session.timeZone": "UTC", "spark.sql.datetime.java8API.enabled": "true" };

const rebase = (mode: string): SparkConf => ({
  "spark.sql.parquet.datetimeRebaseModeInWrite": mode,
  "spark.sql.parquet.int96RebaseModeInWrite": mode,
});

/** An analyst's session, without the settings of the Spark engine's, in which `$table` is the lake's table. */
async function analyst(lake: Lake, settings: SparkConf = {}): Promise<(sql: string) => Promise<Cell[][]>> {
  const endpoint = parseJdbcUrl(await sparkUrl());
  const session = new Session({ endpoint, requestTimeoutMs: 60_000, statementTimeoutMs: 600_000 });
  onTestFinished(() => session.close());
  await session.open();
  await session.set({ ...PRINTING, ...settings });
  return (sql) => session.rows(sql.replace("$table", `delta.\`${lake.folder}\``));
}

/** These only make Spark quicker on a tiny table. */
const TINY = { "spark.databricks.delta.snapshotPartitions": "1", "spark.sql.shuffle.partitions": "1" };

const feedOf = ({ folder }: Lake, first: number, last?: number): string =>
  `SELECT * FROM table_changes_by_path('${folder}', ${last === undefined ? first : [first, last]})`;
const withoutTimes = (feed: Cell[][]): Cell[][] => inOrder(feed.map((row) => row.slice(0, -1)));

describe.runIf(hasSpark)("Spark", { timeout: 600_000 }, () => {
  test("reads every type with its default settings, also from a checkpoint alone and after a rewrite", async () => {
    const lake = await lakeOfEveryType();
    const spark = await analyst(lake);
    expect(await spark("SET spark.sql.parquet.datetimeRebaseModeInRead")).toEqual([[expect.anything(), "EXCEPTION"]]);
    await lake.checkpointAndTrim(EVERY_TYPE);
    expect(await spark("SELECT * FROM $table ORDER BY 1")).toEqual(EDGE_ROWS);

    // One condition that our statistics ruled out would lose the row.
    for (const row of EDGE_ROWS.slice(0, 3)) {
      const conditions = EVERY_TYPE.map(({ name, type }, index) => {
        const bytes = Buffer.from(row[index] as string, type === "binary" ? "base64" : "utf8").toString("hex");
        return `${name} = CAST(CAST(X'${bytes}' AS string) AS ${type})`;
      });
      expect(await spark(`SELECT id FROM $table WHERE ${conditions.join(" AND ")}`)).toEqual([[row[0]]]);
    }

    const rewritten = await rewriteEveryType(lake);
    expect(await spark("SELECT * FROM $table ORDER BY 1")).toEqual(rewritten);
  });

  test("merges into our table, and we go on from its checkpoint in parts", async () => {
    const lake = await Lake.with(ITEM, [put("1", "ours"), put("2", "ours")]);
    const spark = await analyst(lake, { "spark.databricks.delta.checkpoint.partSize": "1" });
    await spark("ALTER TABLE $table SET TBLPROPERTIES ('delta.checkpointInterval' = '3')");
    await spark(`MERGE INTO $table t USING (SELECT id FROM range(2, 4)) s ON t.id = s.id
      WHEN MATCHED THEN UPDATE SET name = 'spark' WHEN NOT MATCHED THEN INSERT (id, name) VALUES (s.id, 'spark')`);
    expect(readdirSync(lake.logFolder)).toContainEqual(expect.stringMatching(/^0+3\.checkpoint\.0+2\.\d+\.parquet$/));
    lake.trimLog(3);
    const restarted = await Lake.open(lake.root);
    await restarted.merge(ITEM, [put("3", "again")], { fence: lake.nextFence() });
    await lake.checkpointAndTrim(ITEM);
    expect(await spark("SELECT name FROM $table ORDER BY id")).toEqual([["ours"], ["spark"], ["again"]]);
  });

  test("makes a table that takes merges, which carry INT96 times, early dates and nested columns along", async () => {
    const lake = await Lake.open();
    const spark = await analyst(lake, rebase("CORRECTED"));
    await spark(`CREATE TABLE $table USING delta AS
      SELECT id, 'old' AS name, TIMESTAMP '0001-01-01 00:00:00.000001' AS made, DATE '1582-10-10' AS day,
        named_struct('a', array(id, NULL), 't', TIMESTAMP '1500-01-01') AS nested, map('k', 1.50) AS prices
      FROM range(1, 4)`);
    await lake.merge(ITEM, [put("1", "new"), drop("2"), put("4", "new")]);
    const times = ["0001-01-01T00:00:00.000001Z", "1582-10-10", "1500-01-01T00:00:00.000000Z"];
    expect(await spark("SELECT id, name, made, day, nested.t, nested.a[0], prices.k FROM $table ORDER BY id")).toEqual([
      ["1", "new", ...times, "1", "1.5"],
      ["3", "old", ...times, "3", "1.5"],
      ["4", "new", null, null, null, null, null],
    ]);
  });

  test("reads our deletion vectors, also from a checkpoint alone, and adds to them", async () => {
    const { lake, summary } = await markedLake();
    await lake.engine.maintain(TABLE, new Date(Date.now() + 1000));
    const spark = await analyst(lake);
    expect(await spark(`SELECT ${SUMMARY} FROM $table`)).toEqual([summary]);
    await spark("DELETE FROM $table WHERE id = 2");
    expect(lake.vectors(4)).toMatchObject([{ cardinality: 5003 }]);
    await lake.merge(ITEM, [drop("4")]);
    // Spark answers this from the statistics alone, where it takes them for tight.
    expect(await spark("SELECT count(*), min(id) FROM $table")).toEqual([["64999", "1"]]);
    expect(await rowsOf(lake.engine, `SELECT id FROM ${TABLE} WHERE id < 7 ORDER BY 1`)).toEqual([["1"], ["3"], ["5"]]);
  });

  test("writes deletion vectors that we read from its checkpoint, on the disk and inline, and purge", async () => {
    const lake = await Lake.open();
    const spark = await analyst(lake);
    await spark(`CREATE TABLE $table USING delta
      TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', 'delta.checkpointInterval' = '1')
      AS SELECT id, 'old' AS name FROM range(0, 330000, 1, 1)`);
    // These rows need each kind of Roaring container: an array, bits, none at all, and runs.
    await spark(`DELETE FROM $table
      WHERE id < 65536 AND id % 100 = 1 OR id BETWEEN 65536 AND 131071 AND id % 7 = 0 OR id BETWEEN 260000 AND 265000`);
    expect(lake.vectors(1)).toMatchObject([{ storageType: "u", cardinality: 15_019 }]);
    lake.trimLog(1);
    const expectSameRows = async (count: string): Promise<void> => {
      const ours = await rowsOf(lake.engine, `SELECT ${SUMMARY} FROM ${TABLE}`);
      expect([ours[0]?.[0], ours]).toEqual([count, await spark(`SELECT ${SUMMARY} FROM $table`)]);
    };
    await expectSameRows("314981");
    replaceVector(lake, 2, inlined(lake, 1));
    await expectSameRows("314981");
    expect(await lake.merge(ITEM, [put("1", "new"), put("2", "new")])).toMatchObject({ inserted: 1, updated: 1 });
    await lake.engine.maintain(TABLE, new Date(Date.now() + 60_000), { purge: true });
    expect(lake.vectorFiles()).toEqual([]);
    await expectSameRows("314982");
  });

  test.each(["DATE '1500-01-01'", "array(named_struct('t', TIMESTAMP '1500-01-01'))"])(
    "writes %s in its legacy calendar, which is refused rather than shifted",
    async (value) => {
      const lake = await Lake.open();
      const spark = await analyst(lake, rebase("LEGACY"));
      await spark(`CREATE TABLE $table USING delta AS SELECT 1L AS id, 'old' AS name, ${value} AS early`);
      await expect(lake.merge(ITEM, [put("1", "new")])).rejects.toThrow("legacy calendar");
    },
  );

  test("reads partitions of every type, and their feed", async () => {
    const { lake, rows, feed } = await partitionedByEveryType();
    const spark = await analyst(lake, TINY);
    expect(await spark("SELECT * FROM $table ORDER BY 1")).toEqual(rows);
    expect(withoutTimes(await spark(feedOf(lake, 0)))).toEqual(feed);
  });

  test("gets each version of a mapped table from the one before and the feed, on either side of a rename", async () => {
    const properties = { ...FEED, [DELETION_VECTORS]: "true", [COLUMN_MAPPING]: "id" };
    const lake = await lakeWith(HISTORY_COLUMNS, { partitionBy: ["region"], properties });
    const steps = await randomHistory(lake, 5, 12);
    const renamed = HISTORY_COLUMNS.map(({ name, type }) => ({ name: `new_${name}`, type, from: name }));
    const { version } = await lake.engine.rewrite(TABLE, renamed, lake.nextFence());
    await lake.merge(renamed, [put("99", "eu", "last", null)]);
    const spark = await analyst(lake, TINY);
    const feed = withoutTimes([
      ...(await spark(feedOf(lake, 0, version - 1))),
      ...(await spark(feedOf(lake, version))),
    ]);
    let rows: Cell[][] = [];
    for (const step of steps) {
      rows = applyFeed(rows, feed, step.version);
      expect(rows, `version ${step.version}`).toEqual(step.rows);
    }
    expect(applyFeed(applyFeed(rows, feed, version), feed, version + 1)).toEqual(
      inOrder(await spark("SELECT * FROM $table")),
    );
    await expect(spark(feedOf(lake, 0))).rejects.toThrow("DELTA_CHANGE_DATA_FEED_INCOMPATIBLE");
  });

  test.each([
    ["name", "CLUSTER BY (id, name)"],
    ["id", "PARTITIONED BY (name, made)"],
  ])("makes a table with column mapping by %s and %s, which we take over", async (mode, layout) => {
    const lake = await Lake.open();
    const spark = await analyst(lake, TINY);
    await spark(`CREATE TABLE $table USING delta ${layout}
      TBLPROPERTIES ('${COLUMN_MAPPING}' = '${mode}', 'delta.checkpointInterval' = '1')
      AS SELECT id, 'a/b' AS name, TIMESTAMP '2026-03-01 09:15:02.000001' AS made,
        named_struct('list', array(named_struct('n', id)), 'map', map('k', named_struct('n', id))) AS nested
      FROM range(1, 3, 1, 1)`);
    await lake.engine.addColumns(TABLE, [], { properties: FEED });
    const { version } = await lake.merge(ITEM, [put("1", "new"), put("3", null)]);
    lake.trimLog(version);
    const made = "2026-03-01T09:15:02.000001Z";
    const rows = [
      ["1", "new", made, "1", "1"],
      ["2", "a/b", made, "2", "2"],
      ["3", null, null, null, null],
    ];
    const select = (first: number): string => `SELECT id, name, made, nested.list[${first}].n, nested.map['k'].n`;
    expect(await rowsOf((await Lake.open(lake.root)).engine, `${select(1)} FROM ${TABLE} ORDER BY 1`)).toEqual(rows);
    expect(await spark(`${select(0)} FROM $table ORDER BY 1`)).toEqual(rows);
    expect(await spark(`${select(0)} FROM (${feedOf(lake, version)}) WHERE _change_type = 'update_postimage'`)).toEqual(
      [rows[0]],
    );
    expect((await spark("DESCRIBE DETAIL $table"))[0]).toContain(mode === "name" ? '["id","name"]' : '["name","made"]');
  });

  test("goes on clustering a table that we have clustered", { tags: ["long"] }, async () => {
    const lake = await Lake.with(ITEM, [put("2", "b")]);
    await lake.engine.addColumns(TABLE, [], { clusterBy: ["id", "name"], properties: { [COLUMN_MAPPING]: "name" } });
    await lake.merge(ITEM, [put("1", "a")]);
    const spark = await analyst(lake, TINY);
    await spark("OPTIMIZE $table");
    expect(lake.actions(4).flatMap(({ add }) => add ?? [])).toMatchObject([{ clusteringProvider: "liquid" }]);
    await lake.merge(ITEM, [drop("2", null)]);
    expect(await spark("SELECT * FROM $table")).toEqual([["1", "a"]]);
  });
});
