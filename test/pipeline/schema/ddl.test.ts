import { expect, test } from "vitest";
import { Lab, ogg } from "../../support/lab.js";
import { alter, insert } from "../records.js";

const reports = (lab: Lab) => lab.use((stagemerge) => stagemerge.ddlReports());

test("after an abort, one DDL can be skipped and the next still aborts", async () => {
  const lab = new Lab({ ddl: [{ operation: "alter", object: "shop.i*", action: "abort" }] });
  const records = [insert(1, { ID: 1 }), alter(2, "add (a number)"), insert(3, { ID: 2 }), alter(4, "add (b number)")];
  const { errors } = await lab.tryLoad(...records);
  const [report] = await reports(lab);
  expect(report).toMatchObject({ action: "abort", position: "2", statement: "alter table SHOP.ITEM add (a number)" });
  expect(report.rule).toContain("rule 1");
  expect(errors[0].fix).toContain(`stagemerge ddl skip ${report.id}`);

  await lab.use((stagemerge) => stagemerge.skipDdl(report.id));
  expect((await lab.tryLoad(...records)).errors[0].message).toContain("add (b number)");
  expect(await lab.rows()).toEqual([{ ID: "1" }, { ID: "2" }]);
  expect((await reports(lab)).map(({ action }) => action)).toEqual(["abort", "skip", "abort"]);
});

test.each(["skip", "policy", "release"])(
  "a DDL that cannot be applied holds its table after what precedes it, until %s",
  async (way) => {
    const lab = new Lab();
    const { errors } = await lab.tryLoad(insert(1, { ID: 1 }), alter(2, "drop partition p1"), insert(3, { ID: 2 }));
    expect(errors[0].message).toContain("drop partition p1");
    expect(await lab.rows()).toEqual([{ ID: "1" }]);

    if (way === "policy") lab.settings.ddl = "report";
    else
      await lab.use(async (stagemerge) =>
        way === "skip"
          ? stagemerge.skipDdl((await stagemerge.ddlReports())[0].id)
          : stagemerge.release("bronze.shop.item"),
      );
    await lab.load();
    lab.settings.ddl = "apply";
    await lab.use((stagemerge) => stagemerge.remerge("bronze.shop.item"));
    expect(await lab.rows()).toEqual([{ ID: "1" }, { ID: "2" }]);
  },
);

test("ignore neither prints nor records, and a new column still arrives", async () => {
  const lab = new Lab({ ddl: "ignore" });
  await lab.load(insert(1, { ID: 1 }), alter(2, "add (a number default 5)"), insert(3, { ID: 2, A: 6 }));
  expect(await lab.rows()).toEqual([
    { ID: "1", A: null },
    { ID: "2", A: "6" },
  ]);
  expect(await reports(lab)).toEqual([]);
  expect(lab.events.filter(({ type }) => type === "notice")).toEqual([]);
});

test("CREATE TABLE gives types and key, and MODIFY widens but does not narrow", async () => {
  const lab = new Lab();
  const bare = (pos: number, after: object) => ogg("I", pos, { after, primary_keys: undefined });
  await lab.load(
    ogg("DDL", 1, {
      ddl: "create table shop.item (id number(9) primary key, p number(4,1), d date)",
      primary_keys: undefined,
    }),
  );
  await lab.load(bare(2, { ID: 1, P: 1.5, D: "2026-03-01:09:30:00" }));
  await lab.load(alter(3, "modify (p number(8,3))"), bare(4, { ID: 2, P: 1.125 }));
  expect(await lab.rows()).toEqual([
    { ID: "1", P: "1.5", D: "2026-03-01T09:30:00.000000Z" },
    { ID: "2", P: "1.125", D: null },
  ]);
  expect((await lab.tryLoad(alter(5, "modify (p number(8,1))"))).errors[0].message).toContain("no widening");
});

test("a dropped column stays, and is cleared when its name is added again", async () => {
  const lab = new Lab();
  await lab.load(insert(1, { ID: 1, V: "text" }));
  await lab.load(alter(2, "drop column v"));
  expect(await lab.rows()).toEqual([{ ID: "1", V: "text" }]);
  await lab.load(alter(3, "add (v number)"), insert(4, { ID: 2, V: 7 }));
  await lab.use((stagemerge) => stagemerge.remerge("bronze.shop.item"));
  expect(await lab.rows()).toEqual([
    { ID: "1", V: null },
    { ID: "2", V: "7" },
  ]);
});

test.each([undefined, ["ID"]])("the key column can be renamed, with keys: %j", async (keys) => {
  const lab = new Lab({ map: [{ keys }] });
  await lab.load(insert(1, { ID: 1, V: "a", W: "w" }));
  await lab.load(
    alter(3, "rename column id to nr"),
    ogg("U", 4, { primary_keys: ["NR"], before: { NR: 1 }, after: { NR: 2 } }),
  );
  await lab.load(ogg("U", 2, { after: { ID: 1, V: "late" } }));
  expect(await lab.rows()).toEqual([{ NR: "2", V: "late", W: "w" }]);
});

test.each(["add (v number)", "rename column w to v"])(
  "a column whose first record comes after its drop is cleared by %s",
  async (clause) => {
    const lab = new Lab();
    for (const record of [alter(2, "drop column v"), insert(1, { ID: 1, V: "old" }), alter(3, clause)])
      await lab.load(record);
    await lab.load(insert(4, { ID: 2, V: 7 }));
    expect(await lab.rows()).toEqual([
      { ID: "1", V: null },
      { ID: "2", V: "7" },
    ]);
  },
);

test("a repeated DDL does not fill its default again", async () => {
  const lab = new Lab();
  const add = alter(2, "add (flag char(1) default 'N')");
  await lab.load(insert(1, { ID: 1 }), add, ogg("U", 3, { after: { ID: 1, FLAG: "Y" } }));
  await lab.load(add);
  expect(await lab.rows()).toEqual([{ ID: "1", FLAG: "Y" }]);
});

test.each([
  ["apply", []],
  ["ignore", [{ ID: "1" }]],
] as const)("TRUNCATE TABLE follows truncates: %s", async (truncates, rows) => {
  const lab = new Lab({ truncates });
  await lab.load(insert(1, { ID: 1 }));
  await lab.load(ogg("DDL", 2, { ddl: "truncate table shop.item" }));
  expect(await lab.rows()).toEqual(rows);
  expect(await reports(lab)).toHaveLength(1);
});

test("renaming an excluded column stops the run before its values are staged under the new name", async () => {
  const lab = new Lab({ map: [{ excludeColumns: ["card"] }] });
  const records = [
    insert(1, { ID: 1, CARD: "4111" }),
    alter(2, "rename column card to pan"),
    insert(3, { ID: 2, PAN: "4222" }),
  ];
  expect((await lab.tryLoad(...records)).errors[0].fix).toContain("Add PAN to `excludeColumns`");
  lab.settings.map = [{ excludeColumns: ["card", "pan"] }];
  await lab.load(...records);
  expect(await lab.rows()).toEqual([{ ID: "1" }, { ID: "2" }]);
});

test("a Debezium snapshot's schema events name the key and drop nothing, even under abort", async () => {
  const lab = new Lab({ ddl: "abort" });
  const source = {
    connector: "mysql",
    db: "shop",
    table: "item",
    file: "bin.000001",
    pos: 154,
    row: 0,
    snapshot: "true",
    ts_ms: 1,
  };
  const table = { id: '"shop"."item"', table: { primaryKeyColumnNames: ["id"], columns: [] } };
  await lab.load(
    {
      source,
      databaseName: "shop",
      ddl: "DROP TABLE IF EXISTS `shop`.`item`",
      tableChanges: [{ type: "DROP", id: table.id }],
    },
    {
      source,
      databaseName: "shop",
      ddl: "CREATE TABLE `item` (`id` int NOT NULL, `v` varchar(9), PRIMARY KEY (`id`))",
      tableChanges: [{ type: "CREATE", ...table }],
    },
    { source, op: "r", after: { id: 1, v: "a" } },
  );
  expect(await lab.rows()).toEqual([{ id: "1", v: "a" }]);
});
