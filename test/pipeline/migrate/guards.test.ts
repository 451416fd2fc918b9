// A migration gets round neither an exclusion nor the DDL policy.
import { expect, test } from "vitest";
import { Lab } from "../../support/lab.js";
import { Binlog, tablesOf } from "./binlog.js";

const ITEM = { source: "shop.item", keys: ["id"], excludeColumns: ["v"] };
const OTHERS = { keys: ["id"] };

test.each([
  ["a rename that is only reported", "report", true, "RENAME TABLE item TO other"],
  ["a rename that is the first record", "apply", false, "RENAME TABLE item TO other"],
  ["LIKE", "apply", true, "CREATE TABLE other LIKE item"],
] as const)("an excluded column does not come in through %s", async (_, ddl, isLoaded, text) => {
  const [lab, log] = [new Lab({ ddl, map: [ITEM, OTHERS] }), new Binlog()];
  if (isLoaded) await lab.load(...log.filled("item", "secret"));
  const records = [log.ddl("other", text), log.insert("other", { id: 2, v: "secret" })];
  expect((await lab.tryLoad(...records)).errors[0].fix).toContain("`renameColumns: { v: v }`");
  expect(JSON.stringify(await tablesOf(lab))).not.toContain("secret");

  lab.settings.map = [ITEM, { ...OTHERS, source: "shop.other", renameColumns: { v: "v" } }];
  await lab.load(...records);
  expect((await tablesOf(lab)).other).toContain("2 secret");
});

test("LHM's tables get the exclusions of their original, and its swap holds nothing", async () => {
  const [lab, log] = [new Lab({ map: [ITEM, OTHERS] }), new Binlog()];
  const archive = "lhma_2026_03_01_09_15_02_123_item";
  await lab.load(
    ...log.filled("item", "secret"),
    ...log.filled("lhmn_item", "secret"),
    ...log.rename(`item ${archive}`, "lhmn_item item"),
    log.ddl(archive, `DROP TABLE ${archive}`),
  );
  expect(await tablesOf(lab)).toEqual({ item: ["1"], lhmn_item: ["1"], [archive]: ["1"] });
});

test("a shadow copy's ALTER meets the policy of its original", async () => {
  const lab = new Lab({ map: [{ source: "shop.item" }], ddl: [{ operation: "alter", action: "abort" }] });
  const log = new Binlog();
  const records = [
    ...log.filled("item", "a"),
    log.ddl("_item_gho", "CREATE TABLE _item_gho LIKE item"),
    log.ddl("_item_gho", "ALTER TABLE _item_gho ADD n int DEFAULT 5"),
    ...log.rename("item _item_del", "_item_gho item"),
  ];
  const { fix } = (await lab.tryLoad(...records)).errors.find(({ message }) => message.includes("abort"));
  await lab.use((stagemerge) => stagemerge.skipDdl(/ddl skip (\w+)/.exec(fix)[1]));
  await lab.load(...records);
  expect(await tablesOf(lab)).toEqual({ item: ["1 a"] });
});
