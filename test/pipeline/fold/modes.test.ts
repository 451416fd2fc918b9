import { expect, test } from "vitest";
import { Lab, ogg } from "../../support/lab.js";
import {
  alter,
  dropTable,
  insert,
  labWith,
  remerge,
  statement,
  TABLE,
  takenOver,
  update,
  valuesOf,
} from "../records.js";

test.each([
  ["double", "NaN", "-Infinity"],
  ["float", 0.1, 1e30],
  ["binary", "AP8=", ""],
  ["boolean", true, false],
  ["timestamp", "0001-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999"],
  ["date", "1582-10-10", "9999-12-31"],
  ["decimal(38,10)", "-0.0000000001", "9999999999999999999999999999.5"],
  ["string", `${"\u{10ffff}".repeat(70)}'`, "a\0 "],
  ["string", "", null],
])("history follows a %s key through a change and a late update", async (type, from, to) => {
  const lab = labWith({ mode: "history", types: { ID: type } });
  await lab.load(insert(1, { ID: from, V: "v" }));
  await lab.load(update(3, { ID: to }, { ID: from }));
  await lab.load(update(2, { ID: from, V: "w" }));
  const versions = await lab.rows(TABLE, ["_cdc_valid_to"]);
  expect(versions.map(({ V, _cdc_valid_to }) => `${V} ${_cdc_valid_to?.slice(17, 19) ?? "now"}`).sort()).toEqual([
    "v 02",
    "w 03",
    "w now",
  ]);
});

test("an appended update has its key, even if only the before image did", async () => {
  const lab = labWith({ mode: "append" });
  await lab.load({ ...update(7, { V: "b" }, { ID: 1, V: "a", W: "w" }), csn: 900 });
  expect(await lab.rows()).toEqual([{ ID: "1", V: "b", optype: "U", scn: "900", rsn: "7" }]);
});

test.each(["append", "history"])("%s knows a repeat from before a column was excluded", async (mode) => {
  const lab = labWith({ mode });
  await lab.load(insert(1, { ID: 1, C: "x" }));
  lab.settings.map[0].excludeColumns = ["C"];
  await lab.load(insert(2, { ID: 2, C: "y" }), insert(1, { ID: 1, C: "x" }));
  expect(await lab.rows()).toHaveLength(2);
});

test.each([
  ["soft-delete", 2],
  ["history", 4],
  ["append", 5],
])("a mirror that another stage filled is taken over as %s", async (mode, rowCount) => {
  const first = new Lab();
  await first.load(insert(1, { ID: 1, V: "a" }), insert(2, { ID: 2, V: "b" }));
  const lab = await takenOver(first, { mode });
  await lab.load(update(5, { ID: 1, W: 1 }), ogg("D", 6, { before: { ID: 2 } }));
  await lab.load(update(4, { ID: 1, V: "c" }));
  const rows = await lab.rows(TABLE, ["_cdc_valid_to", "_cdc_deleted"]);
  expect(rows).toHaveLength(rowCount);
  await remerge(lab);
  expect(await lab.rows(TABLE, ["_cdc_valid_to", "_cdc_deleted"])).toEqual(rows);
});

test("another stage's history is not taken over as a mirror", async () => {
  const first = labWith({ mode: "history" });
  await first.load(insert(1, { ID: 1, V: "a" }), update(2, { ID: 1, V: "b" }));
  const { errors } = await (await takenOver(first, {})).tryLoad(update(5, { ID: 1, V: "c" }));
  expect(errors[0].message).toContain("filled with `mode: history`");
});

test("an append table that is rebuilt as a mirror gets the key and the defaults of its DDL", async () => {
  const lab = labWith({ mode: "append" });
  await lab.load(statement(1, "create table shop.item (id number(9) primary key)"));
  await lab.load(insert(2, { ID: 1 }, { primary_keys: undefined }), alter(3, "add (a number default 5)"));
  dropTable(lab);
  lab.settings.map = undefined;
  await remerge(lab);
  expect(await valuesOf(lab)).toEqual([["1", "5"]]);
});

test("a column SCN makes way when its table is rebuilt as append", async () => {
  const lab = new Lab();
  await lab.load(insert(1, { ID: 1, SCN: 7 }));
  dropTable(lab);
  lab.settings.map = [{ mode: "append" }];
  await remerge(lab);
  expect(await lab.rows()).toMatchObject([{ SCN_2: "7", scn: null }]);
});

test.each(["history", "append"])(
  "a snapshot that a mirror got twice is there once when rebuilt as %s",
  async (mode) => {
    const source = { connector: "oracle", schema: "SHOP", table: "ITEM", scn: "900", ts_ms: 1, snapshot: "true" };
    const row = (ID: number) => ({ op: "r", source, after: { ID, V: "a" } });
    const lab = labWith({ keys: "ID" });
    // The second file differs, as it would where a connector stamps each event with the time of sending.
    for (const ts_ms of [1, 2]) {
      const records = [1, 2].map((id) => ({ ...row(id), ts_ms }));
      await lab.use((stagemerge) => stagemerge.load([lab.write(records, "snapshot.jsonl")]));
    }
    dropTable(lab);
    lab.settings.map[0].mode = mode;
    await remerge(lab);
    expect((await lab.rows()).map(({ ID }) => ID)).toEqual(["1", "2"]);
  },
);
