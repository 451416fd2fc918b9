import { describe, expect, onTestFinished, test, vi } from "vitest";
import { maintainJob } from "../../../jobs/maintain.js";
import { StagemergeError } from "../../../src/index.js";
import { Lab, ogg } from "../../support/lab.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { dropTable, remerge, statement, TABLE, takenOver } from "../records.js";
import { Binlog, tablesOf } from "./binlog.js";

const ONLY_ITEM = [{ source: "shop.item" }];
const statusOf = async (lab: Lab, table = TABLE) =>
  (await lab.use((stagemerge) => stagemerge.status())).find((status) => status.table === table);

/** Lets retention remove every batch so far. */
async function expire(lab: Lab, table = TABLE) {
  lab.settings.stage = { ...lab.settings.stage, retention: "1ms" };
  await lab.use(async (stagemerge) => maintainJob(await stagemerge.withEngine(), table));
  lab.settings.stage.retention = "7d";
  expect(await lab.use((stagemerge) => stagemerge.batches(table))).toEqual([]);
}

describe("a renamed table", () => {
  test("brings its rows, key and types to its new target, and the old one has ended", async () => {
    const [lab, log] = [new Lab(), new Binlog()];
    await lab.load(
      log.ddl("item", "CREATE TABLE item (id int PRIMARY KEY, day date, v text)"),
      log.insert("item", { id: 1, day: 1, v: "a" }),
      log.ddl("item", "ALTER TABLE item RENAME COLUMN v TO w, ADD n int DEFAULT 5"),
      log.ddl("article", "ALTER TABLE item ADD m int DEFAULT 6, RENAME TO article"),
      log.insert("article", { id: 2, day: 2, w: "b", n: 0, m: 0 }),
    );
    expect((await tablesOf(lab)).article).toEqual(["1 1970-01-02 a 5 6", "2 1970-01-03 b 0 0"]);
    expect(await statusOf(lab)).toMatchObject({ state: "ended", ended: "The source has renamed it to shop.article" });
  });

  test.each(["mirror", "soft-delete", "history"] as const)(
    "in mode %s has rows that retention has left no batch of",
    async (mode) => {
      const [lab, log] = [new Lab({ map: { mode }, stage: { maxBytes: "1KB" } }), new Binlog()];
      await lab.load(
        log.ddl(
          "item",
          "CREATE TABLE item (id int PRIMARY KEY, at datetime(6), price decimal(5,2), b blob, ok boolean)",
        ),
        ...[1, 2, 3, 4, 5, 6, 7, 8].map((id) => log.insert("item", { id, at: id, price: "AMg=", b: "AAE=", ok: true })),
        log.delete("item", { id: 8 }),
      );
      await expire(lab);
      await lab.load(log.update("item", { id: 1, at: 9 }), log.delete("item", { id: 2 }));
      const { item } = await tablesOf(lab);
      await lab.load(
        ...log.rename("item article"),
        log.insert("article", { id: 9, at: 9, price: "AQ==", b: null, ok: false }),
      );
      expect(item).toHaveLength(6);
      expect((await tablesOf(lab)).article).toEqual([...item, "9 1970-01-01T00:00:00.000009Z 0.01 null false"]);
    },
  );

  test("that another stage has filled brings those rows", async () => {
    const [first, log] = [new Lab(), new Binlog()];
    await first.load(...log.filled("item", "a", "b"));
    const lab = await takenOver(first, { keys: ["id"] });
    await lab.load(...log.rename("item article"), log.delete("article", { id: 1 }));
    expect((await tablesOf(lab)).article).toEqual(["2 b"]);
  });

  test("keeps its history, and its changes in an append table", async () => {
    for (const mode of ["history", "append"] as const) {
      const [lab, log] = [new Lab({ map: { mode } }), new Binlog()];
      await lab.load(...log.filled("item", "a"), log.update("item", { id: 1, v: "b" }), ...log.rename("item article"));
      const own = ["_cdc_valid_from", "_cdc_valid_to", "_cdc_position"];
      expect(await lab.rows("bronze.shop.article", own)).toEqual(await lab.rows(TABLE, own));
      expect(await lab.rows()).toHaveLength(2);
    }
  });

  test("stays in its target if the map sends both names there", async () => {
    const [lab, log] = [new Lab({ map: { target: "shop.item" } }), new Binlog()];
    const records = [
      ...log.filled("item", "a"),
      ...log.rename("item article"),
      log.insert("article", { id: 2, v: "b" }),
    ];
    await lab.load(...records);
    await lab.load(...records.slice(1));
    expect(await tablesOf(lab)).toEqual({ item: ["1 a", "2 b"] });
    const { errors } = await lab.tryLoad(log.insert("item", { id: 3 }));
    expect(errors[0].message).toContain("would both go to");
  });

  test("follows the settings of its new name", async () => {
    const map = [{ source: "shop.item", renameColumns: { v: "label" } }, { renameColumns: { id: "key" } }];
    const [lab, log] = [new Lab({ map }), new Binlog()];
    await lab.load(...log.filled("item", "a"), ...log.rename("item article"), log.insert("article", { id: 2, v: "b" }));
    expect(await lab.rows("bronze.shop.article")).toEqual([
      { key: "1", v: "a" },
      { key: "2", v: "b" },
    ]);
  });

  test("stops the run before a column that was excluded can come under the new name", async () => {
    const [lab, log] = [new Lab({ map: [{ source: "shop.item", excludeColumns: ["v"] }, {}] }), new Binlog()];
    const file = lab.write([
      ...log.filled("item", "a"),
      ...log.rename("item article"),
      log.insert("article", { id: 2, v: "b" }),
    ]);
    const { errors } = await lab.use((stagemerge) => stagemerge.load([file]));
    expect(errors[0].fix).toContain("`excludeColumns: [v]`");
    lab.settings.map = [{ source: "shop.item", excludeColumns: ["v"] }, { excludeColumns: ["v"] }];
    await lab.use((stagemerge) => stagemerge.load([file]));
    expect((await tablesOf(lab)).article).toEqual(["1", "2"]);
  });

  test("in Oracle's spellings", async () => {
    const lab = new Lab();
    const about = (table: string, record: object) => ({ ...record, table: `SHOP.${table}` });
    await lab.load(
      ogg("I", 1, { after: { ID: 1 } }),
      statement(2, "rename item to article"),
      about("ARTICLE", statement(3, 'ALTER TABLE "SHOP"."ARTICLE" RENAME TO "WARE"')),
      about("WARE", ogg("I", 4, { after: { ID: 2 } })),
    );
    expect((await tablesOf(lab)).ware).toEqual(["1", "2"]);
  });
});

describe("a table that is dropped", () => {
  test("and created again has nothing of the old one, which is kept", async () => {
    const [lab, log] = [new Lab(), new Binlog()];
    await lab.load(...log.filled("item", "old"));
    expect((await lab.tryLoad(log.ddl("item", "DROP TABLE item"))).errors[0].message).toContain("drops the table");
    await lab.load(
      log.ddl("item", "CREATE TABLE item (code varchar(3) PRIMARY KEY, id date)"),
      ...["x", "y"].map((code) => log.insert("item", { code, id: 1 })),
    );
    const expected = { item: ["1970-01-02 x", "1970-01-02 y"], item__replaced: ["1 old"] };
    expect(await tablesOf(lab)).toEqual(expected);
    await remerge(lab);
    expect(await tablesOf(lab)).toEqual(expected);
    dropTable(lab);
    await remerge(lab);
    expect(await tablesOf(lab)).toEqual(expected);
  });

  test("and created again leaves a kept table that can be dropped for good", async () => {
    const [lab, log] = [new Lab(), new Binlog()];
    await lab.load(...log.filled("item", "old"), log.ddl("item", "DROP TABLE item"), ...log.filled("item", "new"));
    const [, { table: kept }] = await lab.use((stagemerge) => stagemerge.status());
    await lab.use((stagemerge) => stagemerge.drop(kept));
    await lab.load(log.insert("item", { id: 2, v: "next" }));
    expect(await statusOf(lab, kept)).toMatchObject({ state: "ended", hold: null });
    await expire(lab, kept);
  });

  test("and created without a key is emptied, and takes identical rows", async () => {
    const [lab, log] = [new Lab(), new Binlog()];
    await lab.load(...log.filled("item", "old"), log.ddl("item", "CREATE OR REPLACE TABLE item (n int)"));
    expect(await tablesOf(lab)).toEqual({ item: [], item__replaced: ["1 old"] });
    await lab.load(log.insert("item", { n: 1 }), log.insert("item", { n: 1 }));
    expect((await tablesOf(lab)).item).toEqual(["1", "1"]);
  });

  test("goes on although rows of the new table, which do not fit the old one, came first", async () => {
    const [lab, log] = [new Lab(), new Binlog()];
    await lab.load(...log.filled("item", "old"));
    const statements = [
      log.ddl("item", "DROP TABLE item"),
      log.ddl("item", "CREATE TABLE item (id text, PRIMARY KEY (id(9)))"),
    ];
    expect((await lab.tryLoad(log.insert("item", { id: "x" }))).errors).toHaveLength(1);
    await lab.load(...statements);
    expect(await tablesOf(lab)).toEqual({ item: ["x"], item__replaced: ["1 old"] });
  });

  test("holds nothing if there was no such table, and holds if Oracle has moved it to the recycle bin", async () => {
    const [lab, log] = [new Lab(), new Binlog()];
    await lab.load(log.ddl("other", "DROP TABLE IF EXISTS other"));
    const { errors } = await new Lab().tryLoad(
      ogg("I", 1, { after: { ID: 1 } }),
      statement(2, 'ALTER TABLE "SHOP"."ITEM" RENAME TO "BIN$x3Jg==$0"'),
    );
    expect(errors.map(({ message }) => message)).toEqual([expect.stringContaining("drops the table")]);
  });

  test("and filled from a query is held, as the stream lacks its rows", async () => {
    const lab = new Lab();
    const { errors } = await lab.tryLoad(
      ogg("I", 1, { after: { ID: 1 } }),
      statement(2, "drop table shop.item"),
      statement(3, "create table shop.item as select * from shop.other"),
    );
    expect(errors[0].message).toContain("fills the new table from a query");
    expect((await tablesOf(lab)).item__replaced).toEqual(["1"]);
  });
});

describe("an online schema change", () => {
  /** gh-ost's statements. `copy` makes the rows of the shadow table. */
  const ghost = (log: Binlog, clause: string, copy: () => object[]) => [
    ...["_item_ghc", "_item_gho"].map((name) => log.ddl(name, `drop /* gh-ost */ table if exists \`${name}\``)),
    log.ddl("_item_ghc", "create /* gh-ost */ table `shop`.`_item_ghc` (id bigint primary key, hint varchar(64))"),
    log.insert("_item_ghc", { id: 1, hint: "state" }),
    log.ddl("_item_gho", "create /* gh-ost */ table `shop`.`_item_gho` like `shop`.`item`"),
    log.ddl("_item_gho", `alter /* gh-ost */ table \`shop\`.\`_item_gho\` ${clause}`),
    ...copy(),
    log.ddl("_item_del", "create /* gh-ost */ table `shop`.`_item_del` (id int auto_increment primary key)"),
    log.ddl("_item_del", "drop /* gh-ost */ table if exists `shop`.`_item_del`"),
    ...log.rename("item _item_del", "_item_gho item"),
    ...["_item_ghc", "_item_del"].map((name) => log.ddl(name, `DROP TABLE IF EXISTS \`${name}\``)),
  ];

  test.each([
    ["ADD at datetime DEFAULT CURRENT_TIMESTAMP", { id: 1, v: "a", at: 1000 }, "1 a 1970-01-01T00:00:01.000000Z"],
    ["MODIFY v int", { id: 1, v: 0 }, "1 0"],
    ["DROP PRIMARY KEY, ADD PRIMARY KEY (v), DROP id", { v: "a" }, "a"],
  ])("may %s, since the copy has the result", async (clause, row, expected) => {
    const [lab, log] = [new Lab(), new Binlog()];
    await lab.load(...log.filled("item", "a"), ...ghost(log, clause, () => [log.insert("_item_gho", row)]));
    expect(await tablesOf(lab)).toMatchObject({ item: [expected], _item_del: ["1 a"] });
  });

  test.each([
    ["the map", ONLY_ITEM],
    ["the connector", undefined],
  ])("is applied in place, each time, where %s leaves the copy's rows out", async (_, map) => {
    const [lab, log] = [new Lab({ map }), new Binlog()];
    const records = [
      ...log.filled("item", "a"),
      ...ghost(log, "ADD n int DEFAULT 5", () => []),
      ...ghost(log, "CHANGE v w text", () => []),
      log.insert("item", { id: 2, w: "b", n: 6 }),
    ];
    await lab.load(...records);
    await lab.load(...records.slice(1));
    expect(await lab.rows()).toEqual([
      { id: "1", w: "a", n: "5" },
      { id: "2", w: "b", n: "6" },
    ]);
    const { errors } = await lab.tryLoad(...ghost(log, "ADD UNIQUE (n)", () => []));
    expect(errors[0].message).toContain("leaves out the rows that break a new unique key");
  });

  test("ends a history's versions where the copy's begin, and adds nothing to an append table", async () => {
    const play = async (mode: "history" | "append") => {
      const [lab, log] = [new Lab({ map: { mode } }), new Binlog()];
      const copy = () => [log.insert("_item_gho", { id: 1, v: "a", n: 5 })];
      await lab.load(...log.filled("item", "a"), ...ghost(log, "ADD n int DEFAULT 5", copy));
      return lab.rows(TABLE, ["_cdc_valid_from", "_cdc_valid_to"]);
    };
    const [current, ended] = (await play("history")).sort((a) => (a._cdc_valid_to ? 1 : -1));
    expect(current).toMatchObject({ n: "5", _cdc_valid_from: ended._cdc_valid_to, _cdc_valid_to: null });
    expect(await play("append")).toHaveLength(1);
  });

  test("by DBMS_REDEFINITION swaps the table with its interim table", async () => {
    const lab = new Lab();
    await lab.load(
      ogg("I", 1, { after: { ID: 1, V: "old" } }),
      ogg("I", 2, { table: "SHOP.ITEM_INT", after: { ID: 1, W: "new" } }),
      statement(
        3,
        "BEGIN dbms_redefinition.finish_redef_table('shop', orig_table => 'item', int_table => 'item_int'); END;",
      ),
      ogg("I", 4, { after: { ID: 2, W: "next" } }),
    );
    expect(await tablesOf(lab)).toMatchObject({ item: ["1 new", "2 next"], item_int: ["1 old"] });
  });

  test("holds a row that comes after an ALTER which took its table for empty", async () => {
    const [lab, log] = [new Lab(), new Binlog()];
    const [create, late] = log.filled("item", "a");
    await lab.load(create, log.ddl("item", "ALTER TABLE item ADD at datetime DEFAULT now()"));
    expect((await lab.tryLoad(late)).errors[0].message).toContain("as if the table had been empty");
  });
});

describe("a table whose rows were not staged", () => {
  test("holds the name that it takes, and a skip keeps the rows", async () => {
    const [lab, log] = [new Lab({ map: ONLY_ITEM }), new Binlog()];
    const { errors } = await lab.tryLoad(...log.filled("item", "a"), ...log.rename("item old", "copy item"));
    expect(errors.map(({ message }) => message)).toEqual([expect.stringContaining("puts shop.copy in its place")]);
    await lab.use((stagemerge) => stagemerge.skipDdl(/ddl skip (\w+)/.exec(errors[0].fix)[1]));
    await lab.load(log.insert("item", { id: 2, v: "b" }));
    expect(await tablesOf(lab)).toEqual({ item: ["1 a", "2 b"], item__replaced: ["1 a"] });
  });

  test("is a risk if it is mapped and has sent no row", async () => {
    const [lab, log] = [new Lab(), new Binlog()];
    const like = () => log.ddl("fresh", "CREATE TABLE fresh LIKE item");
    await lab.load(...log.filled("item", "a"), like(), ...log.rename("item old", "fresh item"));
    expect(await tablesOf(lab)).toMatchObject({ item: [], old: ["1 a"] });
    expect((await statusOf(lab)).risks).toEqual([expect.stringContaining("does not capture it")]);
  });
});

test("a migration that arrives after a later one holds the table", async () => {
  const [lab, log] = [new Lab(), new Binlog()];
  await lab.load(...log.filled("item", "a"), ...log.filled("copy", "b"));
  const late = log.rename("item old", "copy item");
  await lab.load(log.ddl("item", "DROP TABLE item"), ...log.filled("item", "c"));
  const { errors } = await lab.tryLoad(...late);
  expect(errors[0].message).toContain("after a later migration");
  expect((await tablesOf(lab)).item).toEqual(["1 c"]);
});

test("a new stage does not follow again what its tables have had", async () => {
  const [first, log] = [new Lab(), new Binlog()];
  const records = [...log.filled("item", "a"), ...log.rename("item old"), ...log.filled("item", "b", "c")];
  await first.load(...records);
  const lab = await takenOver(first, { keys: ["id"] });
  await lab.load(...records.slice(2));
  expect(await tablesOf(lab)).toEqual({ item: ["1 b", "2 c"], old: ["1 a"] });
});

test("a copy that is interrupted at any manifest goes on, and doubles no change", async () => {
  for (let manifests = 1, wasInterrupted = true; wasInterrupted; manifests++) {
    const [lab, log] = [new Lab({ map: { mode: "history" }, stage: { maxBytes: "400B" } }), new Binlog()];
    await lab.load(...log.filled("item", "a", "b", "c", "d", "e"));
    const file = lab.write(log.rename("item article"));
    const stagemerge = await lab.open();
    const { stage } = stagemerge.context;
    const [commit, left] = [stage.commit.bind(stage), { count: manifests }];
    const spy = vi.spyOn(stage, "commit").mockImplementation((...args) => {
      return left.count-- > 0 ? commit(...args) : Promise.reject(new StagemergeError("store", "The disk is gone"));
    });
    onTestFinished(() => spy.mockRestore());
    await stagemerge.load([file]).catch(() => {});
    wasInterrupted = left.count < 0;
    expect((await lab.use((again) => again.load([file]))).errors).toEqual([]);
    expect(await lab.rows("bronze.shop.article")).toEqual(await lab.rows());
    expect((await statusOf(lab, "bronze.shop.article")).state).toBe("merged");
  }
});

test.runIf(hasSpark)(
  "on Spark, a table takes another's place with rows from an old version",
  { tags: ["longest"], timeout: 600_000 },
  async () => {
    const schema = uniqueSchema();
    const lab = new Lab({ engine: { url: await sparkUrl() }, map: { target: `${schema}.*` } });
    const log = new Binlog();
    await lab.load(...log.filled("item", "a", "b"));
    await expire(lab, `${schema}.item`);
    await lab.load(log.delete("item", { id: 1 }), log.ddl("item", "CREATE OR REPLACE TABLE item (n int)"));
    expect(await tablesOf(lab)).toEqual({ item: [], item__replaced: ["2 b"] });
  },
);
