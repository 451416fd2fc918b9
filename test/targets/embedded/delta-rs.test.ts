import { describe, expect, test } from "vitest";
import type { Cell, Column } from "../../../src/model/column.js";
import { COLUMN_MAPPING, DELETION_VECTORS, type TableLayout } from "../../../src/model/layout.js";
import { applyFeed, inOrder } from "../../support/change-feed.js";
import { deltaRs, hasDeltaRs } from "../../support/delta-rs.js";
import { EDGE_ROWS, EVERY_TYPE, lakeOfEveryType, rewriteEveryType } from "./every-type.js";
import { drop, ITEM, Lake, put, TABLE } from "./lake.js";
import { FEED, HISTORY_COLUMNS, lakeWith, partitionedByEveryType, randomHistory } from "./layouts.js";
import { lakeOf, markedLake, SUMMARY } from "./vectors.js";

describe.runIf(hasDeltaRs)("delta-rs", () => {
  test("reads every type, also from a checkpoint alone and after a rewrite", async () => {
    const lake = await lakeOfEveryType();
    expect(await deltaRs(lake.folder, "say(rows())")).toEqual([EDGE_ROWS]);
    await lake.checkpointAndTrim(EVERY_TYPE);
    const fence = await deltaRs(lake.folder, "say(rows()); say(DeltaTable(folder).transaction_version('test'))");
    expect(fence).toEqual([EDGE_ROWS, 20]);
    const rewritten = await rewriteEveryType(lake);
    expect(await deltaRs(lake.folder, "say(rows())")).toEqual([rewritten]);
  });

  test("finds each edge value through our statistics", async () => {
    const lake = await lakeOfEveryType();
    const script = `
dataset = DeltaTable(folder).to_pyarrow_dataset()
table = dataset.to_table()
for name in table.column_names:
    values = [value for value in table[name] if value.is_valid and value.as_py() == value.as_py()]
    say([name, all(dataset.count_rows(filter=pa.dataset.field(name) == value) > 0 for value in values)])`;
    expect(await deltaRs(lake.folder, script)).toEqual(EVERY_TYPE.map(({ name }) => [name, true]));
  });

  test("makes a table that takes merges, which carry its other columns along", async () => {
    const lake = await Lake.open();
    await deltaRs(
      lake.folder,
      `
for id in (1, 2, 3):
    row = {"id": id, "name": "old", "nested": {"a b": [id, None]}, "local": datetime(2026, 3, 1, 9, 15)}
    write_deltalake(folder, pa.Table.from_pylist([row]), mode="append")
DeltaTable(folder).create_checkpoint()`,
    );
    lake.trimLog(2);
    await lake.merge(ITEM, [put("1", "new"), drop("2"), put("4", "new")]);
    await lake.checkpointAndTrim(ITEM);
    const rows = [
      ["1", "new", '{"a b":[1,null]}', "2026-03-01T09:15:00.000000Z"],
      ["3", "old", '{"a b":[3,null]}', "2026-03-01T09:15:00.000000Z"],
      ["4", "new", null, null],
    ];
    expect(await lake.rows()).toEqual(rows);
    expect(await deltaRs(lake.folder, "say(rows())")).toEqual([rows]);
  });

  test("writes rounded statistics that hide no key", async () => {
    const lake = await Lake.open();
    const keys = ["9007199254740993", "1234567890123456789012345678901", "-1234567890123456789012345678901"];
    await deltaRs(
      lake.folder,
      `
for key in ${JSON.stringify(keys)}:
    write_deltalake(folder, pa.table({"id": pa.array([Decimal(key)], pa.decimal128(38, 0))}), mode="append")`,
    );
    const columns: Column[] = [{ name: "id", type: "decimal(38,0)" }];
    for (const key of keys) expect(await lake.mergeOne(columns, put(key))).toMatchObject({ inserted: 0, updated: 1 });
  });

  test("reads our deletion vectors with its DataFusion engine, also from a checkpoint alone", async () => {
    const { lake, summary } = await markedLake();
    const script = `
query = QueryBuilder().register("t", DeltaTable(folder)).execute("SELECT ${SUMMARY} FROM t")
say([str(column[0]) for column in pa.table(query.read_all()).columns])
say(rows("id < 7"))`;
    const first = [
      ["1", "new"],
      ["2", "old"],
      ["3", "new"],
      ["4", "old"],
      ["5", "old"],
    ];
    expect(await deltaRs(lake.folder, script)).toEqual([summary, first]);
    await lake.engine.maintain(TABLE, new Date(Date.now() + 1000));
    expect(await deltaRs(lake.folder, script)).toEqual([summary, first]);
  });

  test("turns deletion vectors on for a table that exists", async () => {
    const lake = await lakeOf(4, false);
    await deltaRs(
      lake.folder,
      `DeltaTable(folder).alter.set_table_properties({"delta.enableDeletionVectors": "true"})`,
    );
    const { version } = await lake.merge(ITEM, [drop("1")]);
    expect(lake.vectors(version)).toMatchObject([{ cardinality: 1 }]);
  });

  test("appends small files, which maintenance joins", async () => {
    const lake = await Lake.open();
    await deltaRs(lake.folder, `for id in range(10): write_deltalake(folder, pa.table({"id": [id]}), mode="append")`);
    await lake.engine.maintain(TABLE, new Date(Date.now() + 1000));
    expect(lake.dataFiles()).toHaveLength(1);
    expect(await deltaRs(lake.folder, "say(rows())")).toEqual([Array.from({ length: 10 }, (_, id) => [String(id)])]);
  });

  test("reads partitions of every type, and their feed", async () => {
    const { lake, rows, feed } = await partitionedByEveryType();
    const [read, changes] = (await deltaRs(lake.folder, "say(rows()); say(feed(0))")) as Cell[][][];
    expect(read).toEqual(rows);
    expect(inOrder(changes ?? [])).toEqual(feed);
  });

  test.each<[number, TableLayout]>([
    [1, { properties: FEED }],
    [2, { properties: { ...FEED, [DELETION_VECTORS]: "true" }, clusterBy: ["id"] }],
    [3, { properties: FEED, partitionBy: ["region"] }],
    [4, { properties: { ...FEED, [DELETION_VECTORS]: "true" }, partitionBy: ["gone", "region"] }],
  ])("gets each version from the one before and the feed, with seed %i and %j", async (seed, layout) => {
    const lake = await lakeWith(HISTORY_COLUMNS, layout);
    const steps = await randomHistory(lake, seed, 24);
    const script = `say(rows()); say(feed(0, ${JSON.stringify(HISTORY_COLUMNS.map(({ name }) => name))}))`;
    const [last = [], feed = []] = (await deltaRs(lake.folder, script)) as Cell[][][];
    let rows: Cell[][] = [];
    for (const { version, inserted, updated, deleted, rows: expected } of steps) {
      rows = applyFeed(rows, feed, version);
      expect(rows, `version ${version}`).toEqual(expected);
      const count = (type: string) => feed.filter((row) => row.at(-2) === type && row.at(-1) === `${version}`).length;
      expect(["insert", "update_postimage", "delete"].map(count)).toEqual([inserted, updated, deleted]);
    }
    expect(inOrder(last)).toEqual(rows);
    expect(inOrder(await lake.rows())).toEqual(rows);
  });

  test.each(["name", "id"])("reads a table with column mapping by %s, but not its feed", async (mode) => {
    const lake = await lakeWith(ITEM, { partitionBy: ["name"], properties: { ...FEED, [COLUMN_MAPPING]: mode } });
    await lake.merge(ITEM, [put("1", "a"), put("2", null)]);
    const renamed = ITEM.map(({ name, type }) => ({ name: `new_${name}`, type, from: name }));
    await lake.engine.rewrite(TABLE, renamed, lake.nextFence());
    expect(await deltaRs(lake.folder, `say(rows("new_id < 2"))`)).toEqual([[["1", "a"]]]);
    await expect(deltaRs(lake.folder, "say(feed(0))")).rejects.toThrow("Column mapping is not supported");
  });

  test("makes a partitioned table with a feed, which we take over", async () => {
    const lake = await Lake.open();
    const create = `data = pa.table({"id": [1, 2, 3], "name": ["a b/%é", None, "c"]})
write_deltalake(folder, data, partition_by=["name"], configuration=${JSON.stringify(FEED)})`;
    await deltaRs(lake.folder, create);
    await lake.merge(ITEM, [put("1", undefined), put("2", "c"), drop("3", null)]);
    const [rows, feed = []] = (await deltaRs(lake.folder, "say(rows()); say(feed(0))")) as Cell[][][];
    expect(rows).toEqual([
      ["1", "a b/%é"],
      ["2", "c"],
    ]);
    expect(applyFeed(applyFeed([], feed, 0), feed, 1)).toEqual(rows);
  });
});
