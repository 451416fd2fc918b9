import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Cell } from "../../../src/model/column.js";
import { inOrder } from "../../support/change-feed.js";
import { deltaRs, hasDeltaRs } from "../../support/delta-rs.js";
import { Lab, ogg } from "../../support/lab.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { Lake, TABLE } from "../../targets/embedded/lake.js";
import { alter, insert } from "../records.js";

const MAPPED = { "delta.columnMapping.mode": "name" };

const described = async (lab: Lab) => (await Lake.open(join(lab.folder, "lake"))).engine.describe(TABLE);
const notices = (lab: Lab): string => lab.events.map((event) => (event.type === "notice" ? event.message : "")).join();

async function query(lab: Lab, sql: string): Promise<Cell[][]> {
  return lab.use(async (stagemerge) => {
    const rows: Cell[][] = [];
    for await (const row of (await stagemerge.query(sql)).rows) rows.push(row);
    return rows;
  });
}

describe("a reader of the feed", { timeout: 600_000 }, () => {
  const records = [
    insert(1, { ID: 1, NAME: "a" }),
    alter(2, "add (size_cm number(5) default 7 not null)"),
    alter(3, "rename column NAME to TITLE"),
    ogg("U", 4, { before: { ID: 1 }, after: { ID: 1, TITLE: "b" } }),
  ];
  /** The columns ID, NAME, SIZE_CM and TITLE. */
  const feed = inOrder([
    ["1", "a", null, null, "insert"],
    ["1", "a", null, null, "update_preimage"],
    ["1", "a", "7", null, "update_postimage"],
    ["1", "a", "7", null, "update_preimage"],
    ["1", null, "7", "a", "update_postimage"],
    ["1", null, "7", "a", "update_preimage"],
    ["1", null, "7", "b", "update_postimage"],
  ]);

  test.runIf(hasDeltaRs)("sees a default and a rename as updates, in delta-rs", async () => {
    const lab = new Lab({ map: [{ changeFeed: true }] });
    for (const record of records) await lab.load(record);
    const [rows] = (await deltaRs(join(lab.folder, "lake/bronze/shop/item"), "say(feed(0))")) as [Cell[][]];
    expect(inOrder(rows.map((row) => [...row.slice(0, 2), ...row.slice(6, 9)]))).toEqual(feed);
    expect(notices(lab)).toContain("has moved the values of NAME to TITLE");
  });

  test.runIf(hasSpark)("sees a default and a rename as updates, on Spark", async () => {
    const target = `${uniqueSchema()}.item`;
    const lab = new Lab({ engine: { url: await sparkUrl() }, map: [{ target, changeFeed: true }] });
    for (const record of records) await lab.load(record);
    const sql = `SELECT ID, NAME, SIZE_CM, TITLE, _change_type FROM table_changes('${target}', 0)`;
    expect(inOrder(await query(lab, sql))).toEqual(feed);
  });
});

describe("with a change feed", () => {
  test("the name that a rename has vacated can be taken again", async () => {
    const lab = new Lab({ map: [{ changeFeed: true }] });
    await lab.load(insert(1, { ID: 1, A: "a" }));
    await lab.load(alter(2, "rename column A to B"));
    await lab.load(alter(3, "rename column B to A"));
    expect(await lab.rows()).toEqual([{ ID: "1", A: "a", B: null }]);
    await lab.load(alter(4, "add (B varchar2(9) default 'new' not null)"), insert(5, { ID: 2, A: "x", B: "y" }));
    expect(await lab.rows()).toEqual([
      { ID: "1", A: "a", B: "new" },
      { ID: "2", A: "x", B: "y" },
    ]);
    expect(notices(lab)).not.toContain("written anew");
  });

  test.each([
    ["moved", undefined, { A: null }],
    ["mapped", MAPPED, {}],
  ])("a late key change reads its old row from before a %s rename", async (_, tableProperties, vacated) => {
    const lab = new Lab({ map: [{ changeFeed: true, tableProperties }] });
    await lab.load(insert(1, { ID: 1, A: "first" }));
    await lab.load(insert(3, { ID: 1, A: "second" }));
    await lab.load(alter(4, "rename column A to B"));
    await lab.load(ogg("U", 2, { before: { ID: 1 }, after: { ID: 2 } }));
    expect(await lab.rows()).toEqual([
      { ID: "1", ...vacated, B: "second" },
      { ID: "2", ...vacated, B: "first" },
    ]);
  });

  test("a wider type is announced, and takes the vacated columns out", async () => {
    const lab = new Lab({ map: [{ changeFeed: true }] });
    await lab.load(insert(1, { ID: 1, A: 1 }));
    await lab.load(alter(2, "rename column A to B"));
    await lab.load(insert(3, { ID: 2, B: 0.5 }));
    expect(notices(lab)).toContain("must read the whole table again");
    expect(await lab.rows()).toEqual([
      { ID: "1", B: "1" },
      { ID: "2", B: "0.5" },
    ]);
  });
});

describe("changed settings", () => {
  test("are applied once to a table that has nothing to merge, and undone when they are taken out", async () => {
    const lab = new Lab();
    await lab.load(insert(1, { ID: 1, REGION: "eu" }));
    lab.settings.map = [{ partitionBy: "region", changeFeed: true }];
    await lab.load();
    const changed = await described(lab);
    expect(changed).toMatchObject({ partitionBy: ["REGION"], hasChangeFeed: true });
    await lab.load();
    expect(await described(lab)).toEqual(changed);

    lab.settings.map = [{ partitionBy: [], changeFeed: true }];
    expect((await lab.tryLoad()).errors[0]?.fix).toContain("changeFeed: false");
    lab.settings.map = [{ clusterByKey: true }];
    await lab.load(insert(2, { ID: 2, REGION: "" }));
    expect(await described(lab)).toMatchObject({ clusterBy: ["ID"] });
    expect(Object.keys((await described(lab)) ?? {})).not.toContain("hasChangeFeed");
    expect(await lab.rows()).toHaveLength(2);

    lab.settings.map = [{ partitionBy: "REGION" }];
    expect((await lab.tryLoad()).errors[0]?.message).toContain("has been clustered");
  });

  test("free a table that an empty partition value has held", async () => {
    const lab = new Lab({ map: [{ partitionBy: ["REGION"] }] });
    expect((await lab.tryLoad(insert(1, { ID: 1, REGION: "" }))).errors[0]?.fix).toContain("partitionBy");
    lab.settings.map = [{ partitionBy: [] }];
    await lab.load();
    expect(await lab.rows()).toEqual([{ ID: "1", REGION: "" }]);
  });

  test("name the source's columns, also after a rename, and a table that is built again has them", async () => {
    const lab = new Lab({ map: [{ partitionBy: ["REGOIN"], renameColumns: { DAY: "ON DAY" } }] });
    const { errors } = await lab.tryLoad(insert(1, { ID: 1, REGION: "eu", DAY: "mon" }));
    expect(errors[0]?.message).toContain("names REGOIN");
    lab.settings.map = [{ partitionBy: ["REGION", "DAY"], renameColumns: { DAY: "ON DAY" } }];
    await lab.load(alter(2, "rename column REGION to AREA"));
    expect(await described(lab)).toMatchObject({ partitionBy: ["AREA", "ON_DAY"] });
    await (await Lake.open(join(lab.folder, "lake"))).engine.drop(TABLE);
    await lab.use((stagemerge) => stagemerge.remerge(TABLE));
    expect(await described(lab)).toMatchObject({ partitionBy: ["AREA", "ON_DAY"] });
    expect(await lab.rows()).toEqual([{ ID: "1", AREA: "eu", ON_DAY: "mon" }]);
  });
});

test.each([
  [{ partitionBy: "A", clusterByKey: true }, "cannot cluster a partitioned table"],
  [{ mode: "append", clusterByKey: true }, "has no key"],
  [{ mode: "append", landing: "{schema}/{table}", changeFeed: true }, "plain files"],
  [{ partitionBy: ["A", "A"] }, "each column once"],
  [{ tableProperties: { "delta.appendOnly": true } }, "forbids the updates"],
  [{ changeFeed: true, tableProperties: { "delta.enableChangeDataFeed": false } }, "contradicts"],
] as const)("the settings refuse %j", async (rule, message) => {
  await expect(new Lab({ map: [rule as object] }).open()).rejects.toThrow(message);
});
