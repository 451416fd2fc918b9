import { describe, expect, test } from "vitest";
import { targetPart } from "../../../src/model/names.js";
import { Lab, ogg } from "../../support/lab.js";
import { alter, insert, mysqlAlter, mysqlInsert, mysqlStatement, remerge, statement, valuesOf } from "../records.js";

const CREATE = "CREATE TABLE item (id int PRIMARY KEY, v int)";
const START = [mysqlStatement(1, CREATE), mysqlInsert(2, { id: 1, v: 1 })];
const ONLY_ITEM = [{ source: "shop.item" }];

function filedUnder(table: string | null, pos: number, ddl: string, db = "shop") {
  const event = mysqlStatement(pos, ddl);
  return { ...event, source: { ...event.source, db, table } };
}

async function skip(lab: Lab, { fix }: { fix?: string }) {
  const [, id = ""] = /`stagemerge ddl skip (\w+)`/.exec(fix ?? "") ?? [];
  await lab.use((stagemerge) => stagemerge.skipDdl(id));
}

describe("a DDL is judged under every table that it names", () => {
  test.each([
    ["old", "shop", "RENAME TABLE item TO old"],
    ["old", "shop", "ALTER TABLE `item` ADD w int, RENAME old"],
    ["item", "archive", "RENAME TABLE item TO archive.item"],
    ["old", "shop", "RENAME TABLE item TO old, fresh TO item"],
    ["other,item", "shop", "RENAME TABLE item TO tmp, other TO item, tmp TO other"],
    ["parts", "shop", "ALTER TABLE parts EXCHANGE PARTITION p WITH TABLE item"],
    ["other", "shop", "DROP TABLE other, item"],
    [null, "shop", "DROP DATABASE shop"],
  ])("filed under %s in %s: %s", async (table, db, ddl) => {
    for (const action of ["abort", "apply"] as const) {
      const lab = new Lab({ ddl: [{ operation: "create", action: "apply" }, { action }], map: ONLY_ITEM });
      const { errors } = await lab.tryLoad(...START, filedUnder(table, 3, ddl, db), mysqlInsert(4, { id: 2 }));
      expect(errors.map(({ kind, message }) => [kind, message.includes(ddl)])).toEqual([
        [action === "abort" ? "input" : "held", true],
      ]);
      expect(await valuesOf(lab)).toEqual([["1", "1"]]);
    }
  });

  test("and under no other", async () => {
    const lab = new Lab({ map: ONLY_ITEM });
    const others = [
      filedUnder("old", 3, "RENAME TABLE b.item TO b.old", "b"),
      filedUnder("old", 4, "RENAME TABLE item TO old", "b"),
      filedUnder(null, 5, "DROP DATABASE b", "b"),
    ];
    expect((await lab.tryLoad(...START, ...others)).errors).toEqual([]);
  });
});

describe("a table that is created again", () => {
  const again = (gone: object, create = CREATE) => [gone, mysqlStatement(4, create), mysqlInsert(5, { id: 2, v: 2 })];
  const drop = mysqlStatement(3, "DROP TABLE IF EXISTS `shop`.`item`");

  test.each([
    ["a skipped hold", "apply", again(drop)],
    ["a skipped abort", "abort", again(drop)],
    ["a report", "report", again(drop, "CREATE TABLE IF NOT EXISTS item (id int PRIMARY KEY, v int)")],
    ["an ignored rename", "ignore", again(filedUnder("old", 3, "RENAME TABLE item TO old"))],
  ] as const)("has none of its old rows after %s", async (_, action, records) => {
    const lab = new Lab({ ddl: [{ operation: ["drop", "rename"], action }], map: ONLY_ITEM });
    const [error] = (await lab.tryLoad(...START, ...records)).errors;
    if (error) await skip(lab, error);
    await lab.load(...START, ...records);
    expect(await valuesOf(lab)).toEqual([["2", "2"]]);
    await remerge(lab);
    expect(await valuesOf(lab)).toEqual([["2", "2"]]);
  });

  test("may give a column another type", async () => {
    const lab = new Lab({ ddl: [{ operation: "drop", action: "report" }] });
    await lab.load(...START, ...again(drop, "CREATE TABLE item (id int PRIMARY KEY, v date)"));
    await remerge(lab);
    expect(await valuesOf(lab)).toEqual([["2", "1970-01-03"]]);
  });

  test("is emptied once, however often its statements are delivered", async () => {
    const lab = new Lab({ ddl: "report", map: [{ mode: "append" }] });
    await lab.load(...START, drop);
    await lab.load(...START, ...again(drop));
    await lab.load(...again(drop));
    expect((await lab.rows()).map(({ optype }) => optype).sort()).toEqual(["I", "I", "T"]);
  });

  test("in GoldenGate's records too", async () => {
    const lab = new Lab({ ddl: "ignore" });
    await lab.load(insert(1, { ID: 1 }), statement(2, "drop table shop.item purge"));
    await lab.load(statement(3, "create table shop.item (id number)"), insert(4, { ID: 2 }));
    expect(await valuesOf(lab)).toEqual([["2"]]);
  });

  test("keeps its rows if it was never dropped", async () => {
    const lab = new Lab();
    await lab.load(...START, mysqlStatement(3, "CREATE TABLE IF NOT EXISTS item (id int PRIMARY KEY)"));
    expect(await valuesOf(lab)).toEqual([["1", "1"]]);
  });

  test("is neither held nor emptied by the statements of a blocking snapshot", async () => {
    const create = mysqlStatement(3, "CREATE TABLE `item` (\n `id` int NOT NULL, `v` int, PRIMARY KEY (`id`))");
    const together = new Lab({ ddl: [{ operation: "drop", action: "abort" }] });
    await together.load(...START, drop, create);
    const apart = new Lab({ ddl: [{ operation: "drop", action: "report" }] });
    await apart.load(...START, drop);
    await apart.load(create);
    expect([await valuesOf(together), await valuesOf(apart)]).toEqual([[["1", "1"]], [["1", "1"]]]);
  });
});

describe("the primary key", () => {
  test.each([
    ["constraint k primary key (id)", ["drop constraint k"], true],
    ["constraint k primary key (id)", ["rename constraint k to j", "disable constraint j"], true],
    ["constraint k primary key (id)", ["drop constraint other_pk"], false],
    ["unique (id)", ["drop constraint item_pk"], true],
    ["primary key (id)", ["drop constraint item_fk"], false],
  ])("%s, then %j: held is %s", async (key, clauses, isHeld) => {
    const { errors } = await new Lab().tryLoad(
      statement(1, `create table shop.item (id number, ${key})`),
      insert(2, { ID: 1 }),
      ...clauses.map((clause, at) => alter(3 + at, clause)),
    );
    expect(errors.map(({ message }) => message.includes("takes away the primary key"))).toEqual(isHeld ? [true] : []);
  });

  test("is gone where Debezium says so, whatever its name was", async () => {
    const tableChanges = [{ id: '"shop"."item"', table: { primaryKeyColumnNames: [] } }];
    const { errors } = await new Lab().tryLoad(...START, { ...mysqlAlter(3, "DROP CONSTRAINT c123"), tableChanges });
    expect(errors[0].message).toContain("takes away the primary key");
  });

  test.each([
    ["DROP PRIMARY KEY, ADD PRIMARY KEY (id, v)", { v: 2 }],
    ["ADD w int NOT NULL, DROP PRIMARY KEY, ADD PRIMARY KEY (w, id)", { v: 1, w: 2 }],
  ])("may grow by %s", async (clause, row) => {
    const lab = new Lab();
    await lab.load(...START, mysqlAlter(3, clause), mysqlInsert(4, { id: 1, ...row }));
    expect(await lab.rows()).toHaveLength(2);
  });

  test("may not become another", async () => {
    const { errors } = await new Lab().tryLoad(...START, mysqlAlter(3, "DROP PRIMARY KEY, ADD PRIMARY KEY (v)"));
    expect(errors[0].message).toContain("names the key (v)");
  });
});

describe("names in other scripts", () => {
  test("have distinct targets that never change", async () => {
    const lab = new Lab();
    const into = (table: string, pos: number) => ogg("I", pos, { table: `SHOP.${table}`, after: { ID: pos } });
    await lab.load(into("注文明細", 1), into("顧客台帳", 2), into("Заказ_2026", 3), into("GRÖSSE", 4));
    const targets = ["t_00b35def65", "t_cbbc87a9da", "2026_a0b35c888e", "gr_sse"];
    for (const [at, name] of targets.entries())
      expect(await lab.rows(`bronze.shop."${name}"`)).toEqual([{ ID: `${at + 1}` }]);
  });

  test("keep the target that an earlier version gave them", async () => {
    const lab = new Lab({ map: [{ target: "*.____" }] });
    await lab.load(ogg("I", 1, { table: "SHOP.注文明細", after: { ID: 1 } }));
    lab.settings.map = undefined;
    await lab.load(...["注文明細", "顧客台帳"].map((name) => ogg("I", 2, { table: `SHOP.${name}`, after: { ID: 2 } })));
    expect(await lab.rows("bronze.shop.____")).toEqual([{ ID: "1" }, { ID: "2" }]);
    expect(await lab.rows(`bronze.shop.${targetPart("顧客台帳")}`)).toEqual([{ ID: "2" }]);
  });
});
