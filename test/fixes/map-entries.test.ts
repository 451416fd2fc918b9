import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { whyLeftOut } from "../../src/app/operations/left-out.js";
import { insert, TABLE, update } from "../pipeline/records.js";
import { Lab } from "../support/lab.js";
import { contents, fixOf, paste } from "./follow.js";

const OTHER = "bronze.shop.other";
const keyless = { primary_keys: undefined };
const other = (pos: number, after: object) => insert(pos, after, { table: "SHOP.OTHER" });

test("a first entry gives the table its key, and the other tables go on", async () => {
  const lab = new Lab();
  paste(lab, await fixOf(lab, insert(1, { ID: 1, V: "a" }, keyless), other(2, { ID: 1 })));
  await lab.load(insert(3, { ID: 1, V: "b" }, keyless), other(4, { ID: 2 }));
  expect([await contents(lab), await contents(lab, OTHER)]).toEqual(["1,b", "1 2"]);
});

test("an entry in front of a wildcard keeps its target, mode, types, renames and exclusions", async () => {
  const types = { v: "int", AT: "timestamp(truncate)" };
  const rule = {
    source: "SHOP.*",
    target: "raw.x_*",
    mode: "soft-delete",
    types,
    renameColumns: { V: "null" },
  } as const;
  const lab = new Lab({ map: [{ ...rule, excludeColumns: ["PIN", "ONLY_ELSEWHERE"] }] });
  const AT = "2026-03-01 09:00:00.123456789";
  paste(lab, await fixOf(lab, insert(1, { ID: 1, V: "n/a", PIN: 1234, AT })));
  await lab.load(insert(2, { ID: 2, V: 7, PIN: 4321, AT }), other(3, { ID: 1, V: 5, PIN: 1 }));
  const kept = { AT: "2026-03-01T09:00:00.123456Z", _cdc_deleted: "false" };
  expect(await lab.rows("bronze.raw.x_item", ["_cdc_deleted"])).toEqual([
    { ID: "1", null: "n/a", ...kept },
    { ID: "2", null: "7", ...kept },
  ]);
  expect(await contents(lab, "bronze.raw.x_other")).toBe("1,5");
});

test("names that mean something in YAML or in a pattern stay text", async () => {
  const lab = new Lab();
  const fields = { table: 'SHOP."a.b: #${HOME}"' };
  const column = "x`, y: [";
  await lab.load(insert(1, { ID: 1, [column]: true }, fields));
  paste(lab, await fixOf(lab, insert(2, { ID: 2, [column]: { deep: 1 } }, fields)));
  await lab.load();
  const [{ table }] = await lab.use((stagemerge) => stagemerge.status());
  expect(await contents(lab, table)).toBe('1,true 2,{"deep":1}');
});

test("a table that has its own entry gets no second one", async () => {
  const lab = new Lab({ map: [{ source: "shop.item" }] });
  expect(await fixOf(lab, insert(1, { ID: 1 }, keyless))).toMatch(/^[^\n]*Restart a running worker[^\n]*\.$/);
});

test.each([
  ["no `map`", undefined, "1,b,7"],
  ["a wildcard entry", [{ excludeColumns: "PIN" }], "1,b"],
])("with a Replicat and %s, its MAPs go on choosing tables and targets", async (_, map, expected) => {
  const lab = new Lab({ replicat: "r.prm", ...(map && { map }) });
  writeFileSync(join(lab.folder, "r.prm"), "REPLICAT r\nMAP SHOP.*, TARGET lake.raw.*;\n");
  paste(lab, await fixOf(lab, insert(1, { ID: 1, V: "a", PIN: 7 }, keyless)));
  const { skipped } = await lab.load(
    insert(2, { ID: 1, V: "b", PIN: 7 }, keyless),
    other(3, { ID: 1 }),
    insert(4, { ID: 1 }, { table: "HR.PAY" }),
  );
  expect([await contents(lab, "lake.raw.item"), await contents(lab, "lake.raw.other")]).toEqual([expected, "1"]);
  expect(skipped).toEqual({ "HR.PAY": 1 });
});

test("keys that do not tell rows apart are replaced by those that the records name", async () => {
  const lab = new Lab({ map: [{ keys: "R" }] });
  paste(lab, await fixOf(lab, insert(1, { ID: 1, R: "x" }), insert(2, { ID: 2, R: "x" })));
  await lab.load(update(3, { ID: 2, R: "y" }));
  expect(await contents(lab)).toBe("1,x 2,y");
});

test("a changed mode is set back for the one table", async () => {
  const lab = new Lab();
  await lab.load(insert(1, { ID: 1 }));
  lab.settings.map = [{ mode: "append" }];
  paste(lab, await fixOf(lab, insert(2, { ID: 2 })));
  await lab.load();
  expect(await contents(lab)).toBe("1 2");
});

test("of two sources for one target, one gets its own, and the rest go on", async () => {
  const lab = new Lab();
  const records = [1, 2].map((ID) => insert(ID, { ID }, { table: `PDB${ID}.SHOP.ITEM` }));
  const [, lastEntry] = (await fixOf(lab, ...records)).split("so end it with:\n");
  paste(lab, `Restart a running worker\nmap:\n  - { source: PDB2.SHOP.ITEM, target: shop.second }\n${lastEntry}`);
  await lab.load(...records, other(3, { ID: 3 }));
  const tables = [TABLE, "bronze.shop.second", OTHER];
  for (const [index, table] of tables.entries()) expect(await contents(lab, table)).toBe(String(index + 1));
});

test("an export without types is refused with the entry that declares them", async () => {
  const lab = new Lab({ map: [{ keys: "ID" }] });
  const exports = [lab.write(["ID", "1"], "SHOP.ITEM.csv")];
  const snapshot = async () => (await lab.use((stagemerge) => stagemerge.snapshot({ exports }))).errors;
  paste(lab, (await snapshot())[0]?.fix as string);
  expect(await snapshot()).toEqual([]);
  await lab.load(other(1, { ID: 2 }));
  expect([await contents(lab), await contents(lab, OTHER)]).toEqual(["1", "2"]);
});

test.each([
  [[{}], null],
  [[{ source: "SHOP.OTHER" }], expect.stringContaining("leaves out SHOP.ITEM")],
  [[{ target: "raw.*" }], expect.stringContaining("to bronze.raw.item")],
])("under the map %j, a staged table is told why it gets no more changes", async (map, expected) => {
  const { context } = await new Lab({ map }).open();
  await context.stage.newest();
  expect(whyLeftOut(context.map, TABLE, { schema: "SHOP", name: "ITEM" })).toEqual(expected);
});
