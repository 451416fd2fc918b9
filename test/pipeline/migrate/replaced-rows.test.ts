// What becomes of a target's rows when another table takes its name, under each setting.
import { describe, expect, test } from "vitest";
import { Lab, ogg } from "../../support/lab.js";
import { remerge, statement } from "../records.js";
import { Binlog, tablesOf } from "./binlog.js";

const KEYED = { keys: ["id"] };
const ONLY_ITEM = [{ source: "shop.item" }];
const risksOf = (lab: Lab) => lab.use(async (stagemerge) => (await stagemerge.status()).flatMap(({ risks }) => risks));

describe("a table that is created again keeps its old rows apart", () => {
  test.each([{ ddl: "report" }, { ddl: "ignore" }, { truncates: "ignore" }] as const)("under %o", async (settings) => {
    const [lab, log] = [new Lab({ ...settings, map: KEYED }), new Binlog()];
    await lab.load(...log.filled("item", "a", "b"), log.ddl("item", "DROP TABLE item"), ...log.filled("item", "z"));
    expect(await tablesOf(lab)).toEqual({ item: ["1 z"], item__replaced: ["1 a", "2 b"] });
  });

  test.each([
    ["soft-delete", "code char(1) PRIMARY KEY", { code: "x" }, "x"],
    ["history", "id char(1) PRIMARY KEY", { id: "x" }, "x"],
    ["history", "id int PRIMARY KEY, v date", { id: 1, v: 1 }, "1 1970-01-02"],
  ] as const)("in mode %s, if it then has (%s)", async (mode, columns, row, expected) => {
    const [lab, log] = [new Lab({ map: { mode } }), new Binlog()];
    await lab.load(
      ...log.filled("item", "a"),
      log.ddl("item", "DROP TABLE item"),
      log.ddl("item", `CREATE TABLE item (${columns})`),
      log.insert("item", row),
    );
    await remerge(lab);
    expect(await tablesOf(lab)).toEqual({ item: [expected], item__replaced: ["1 a"] });
  });
});

describe("a table that a snapshot has left in doubt", () => {
  const inDoubt = async (settings: object) => {
    const [lab, log] = [new Lab(settings), new Binlog()];
    const filled = log.filled("item", "a", "b");
    const { source, after } = log.insert("item", { id: 1, v: "a" });
    const onlyRow = { op: "r", after, source: { ...source, snapshot: "last" } };
    await lab.tryLoad(...filled, onlyRow);
    expect(await lab.use((stagemerge) => stagemerge.status())).toMatchObject([{ state: "untrusted" }]);
    return [lab, log] as const;
  };

  test("is kept with a risk when it is created again, and holds nothing", async () => {
    const [lab, log] = await inDoubt({});
    await lab.load(log.ddl("item", "DROP TABLE item"), ...log.filled("item", "z"));
    expect(await tablesOf(lab)).toEqual({ item: ["1 z"], item__replaced: ["1 a", "2 b"] });
    expect(await risksOf(lab)).toEqual([expect.stringMatching(/item__replaced.* a snapshot had left/)]);
  });

  test("passes the doubt on when its rows come back from the kept table", async () => {
    const [lab, log] = await inDoubt({ map: ONLY_ITEM });
    const { errors } = await lab.tryLoad(
      ...log.rename("item tmp"),
      ...log.filled("item", "z"),
      ...log.rename("item other", "tmp item"),
    );
    expect(errors.map(({ message }) => message)).toEqual([expect.stringMatching(/shop.item is held.* a snapshot had/)]);
  });
});

test("a history keeps its versions and their values through a swap that widens columns", async () => {
  const [lab, log] = [new Lab({ map: { mode: "history" } }), new Binlog()];
  await lab.load(
    ...log.filled("item", "a"),
    log.ddl("_item_gho", "CREATE TABLE _item_gho LIKE item"),
    log.ddl("_item_gho", "ALTER TABLE _item_gho MODIFY id bigint, MODIFY v text"),
    log.insert("_item_gho", { id: 1, v: "a" }),
    ...log.rename("item _item_del", "_item_gho item"),
    log.insert("item", { id: 2 ** 40, v: "b" }),
  );
  expect((await lab.rows()).map(({ id, v }) => `${id} ${v}`).sort()).toEqual(["1 a", "1 a", `${2 ** 40} b`]);
});

test("a history that is renamed and back keeps the default that an ALTER gave its rows", async () => {
  const [lab, log] = [new Lab({ map: { mode: "history" } }), new Binlog()];
  await lab.load(
    ...log.filled("item", "a"),
    log.ddl("item", "ALTER TABLE item ADD n int DEFAULT 7"),
    ...log.rename("item other"),
    ...log.rename("other item"),
  );
  expect((await tablesOf(lab)).item).toEqual(["1 a 7"]);
});

test("rows that overtake a swap keep their key, and a copy of unknown beginning is a risk", async () => {
  const lab = new Lab();
  const insert = (pos: number, ID: number, V: string, table = "SHOP.ITEM") =>
    ogg("I", pos, { table, after: { ID, V } });
  await lab.load(insert(1, 2, "old"), insert(3, 1, "n", "SHOP.COPY"), insert(6, 3, "c"), insert(7, 4, "d"));
  await lab.load(statement(4, "rename item to old"), statement(5, "rename copy to item"));
  expect(await tablesOf(lab)).toMatchObject({ item: ["1 n", "3 c", "4 d"], old: ["2 old"] });
  expect(await risksOf(lab)).toEqual([expect.stringContaining("may have had rows before the stream began")]);
});

describe("a target is held if what takes its name", () => {
  const play = async (map: object, records: (log: Binlog) => object[]) => {
    const [lab, log] = [new Lab({ map }), new Binlog()];
    const { errors } = await lab.tryLoad(...log.filled("item", "a", "b"), ...records(log));
    return errors.map(({ message }) => message).join();
  };

  test.each([
    ["a row", (log: Binlog) => log.delete("tmp", { id: 1 })],
    ["a statement", (log: Binlog) => log.ddl("tmp", "TRUNCATE TABLE tmp")],
  ])("has had %s under a name that the map leaves out", async (_, change) => {
    const away = (log: Binlog) => [...log.rename("item tmp"), change(log), ...log.rename("tmp item")];
    expect(await play(ONLY_ITEM, away)).toContain("has changed while it had a name that `map` leaves out");
    expect(await play(ONLY_ITEM, (log) => [...log.rename("item tmp"), ...log.rename("tmp item")])).toBe("");
  });

  test("is a tool's copy whose first rows the stream lacks", async () => {
    const swap = (log: Binlog) => [
      log.insert("_item_gho", { id: 2 }),
      ...log.rename("item _item_del", "_item_gho item"),
    ];
    expect(await play(KEYED, swap)).toContain("the stream began while shop._item_gho was being filled");
  });

  test("is only named like a tool's copy", async () => {
    const reload = (log: Binlog) => [
      log.ddl("_item_new", "CREATE TABLE _item_new LIKE item"),
      log.ddl("_item_new", "ALTER TABLE _item_new ADD INDEX (v)"),
      ...log.rename("item _item_old", "_item_new item"),
    ];
    expect(await play(ONLY_ITEM, reload)).toContain("whose rows were not staged");
  });
});

test("the rename of a table that has sent nothing holds nothing, also when it comes again", async () => {
  const [lab, log] = [new Lab({ map: KEYED }), new Binlog()];
  const records = [...log.rename("item article"), log.insert("article", { id: 1, v: "a" })];
  await lab.load(...records);
  await lab.load(...records, log.insert("article", { id: 2, v: "b" }));
  await lab.load(records[0]);
  expect(await tablesOf(lab)).toEqual({ article: ["1 a", "2 b"] });
});

test("statements that give no target another table change nothing", async () => {
  const [lab, log] = [new Lab(), new Binlog()];
  await lab.load(
    ...log.filled("item", "a"),
    log.ddl("other", "CREATE TABLE other (id int, day date PRIMARY KEY)"),
    log.ddl("item", "CREATE TABLE IF NOT EXISTS item LIKE other"),
    ...log.rename("a_view another_view"),
    log.insert("item", { id: 2, v: "b" }),
  );
  expect(await tablesOf(lab)).toEqual({ item: ["1 a", "2 b"], other: [] });
});
