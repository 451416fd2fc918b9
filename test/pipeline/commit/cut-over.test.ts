import { describe, expect, test } from "vitest";
import { checkSettings } from "../../../src/settings/load-settings.js";
import { LoadLab } from "../../app/initial-load/support.js";
import { Lab, ogg } from "../../support/lab.js";
import { alter, insert, mysqlInsert, statement, TABLE, takenOver, update, valuesOf } from "../records.js";

const move = (pos: number, from: number, to: number, xid?: string) => ({
  ...update(pos, { ID: to }, { ID: from }),
  xid,
});

/** A table with these rows, of which none has a position. */
async function filledWith(rows: object[], rule = {}) {
  const other = new Lab();
  await other.load(...rows.map((row) => insert(0, row, { pos: undefined })));
  return takenOver(other, rule);
}

describe.each([
  ["in one merge", (lab: Lab, changes: object[]) => lab.load(...changes)],
  [
    "in a merge each",
    async (lab: Lab, changes: object[]) => {
      for (const change of changes) await lab.load(change);
    },
  ],
])("a key change onto a loaded row, %s", (_, load) => {
  test("keeps that row's columns where it is the moved row itself", async () => {
    const lab = await filledWith([{ ID: 3, V: "b", DOC: "kept" }]);
    await load(lab, [update(1, { ID: 1, V: "b" }), move(2, 1, 2, "t1"), move(3, 2, 3, "t2")]);
    expect(await valuesOf(lab)).toEqual([["3", "b", "kept"]]);
  });

  test("takes along a row that the stream has inserted, whatever has its keys now", async () => {
    const newcomer = { ID: 2, V: "new" };
    const lab = await filledWith([newcomer, { ID: 3, V: "moved" }]);
    const gone = ogg("D", 1, { before: { ID: 3 } });
    await load(lab, [gone, insert(2, { ID: 1, V: "moved" }), move(3, 1, 2), move(4, 2, 3), insert(5, newcomer)]);
    expect(await lab.rows()).toEqual([
      { ID: "2", V: "new" },
      { ID: "3", V: "moved" },
    ]);
  });

  test("does not displace it for another transaction of the same commit time", async () => {
    const lab = await filledWith([{ ID: 2, V: "a" }]);
    const op_ts = "2026-03-01 10:00:00.000000";
    await load(
      lab,
      [move(1, 1, 2), move(2, 2, 3)].map((change) => ({ ...change, op_ts })),
    );
    expect(await valuesOf(lab)).toEqual([["3", "a"]]);
  });

  test("displaces one that its transaction moves on", async () => {
    const lab = await filledWith([
      { ID: 1, V: null },
      { ID: 2, V: "b" },
    ]);
    await load(lab, [update(1, { ID: 1 }), move(2, 1, 2, "t"), move(3, 2, 3, "t")]);
    expect(await lab.rows()).toEqual([
      { ID: "2", V: null },
      { ID: "3", V: "b" },
    ]);
  });
});

describe("a stream that renames a column which the load has under its new name", () => {
  const before = insert(1, { ID: 1, V: "a" });
  const rest = [alter(2, "rename column v to w"), insert(3, { ID: 2, W: "b" })];

  test("keeps the values of an export", async () => {
    const lab = new LoadLab({ map: [{ keys: "ID", types: { ID: "bigint" } }] });
    await lab.snapshot({ exports: [lab.file("SHOP.ITEM.csv", "ID,W\n0,z\n1,a\n2,b\n")] });
    await lab.load(before);
    await lab.load(...rest);
    expect((await lab.rows()).map(({ W }) => W)).toEqual(["z", "a", "b"]);
  });

  test("keeps the values of a snapshot", async () => {
    const lab = new Lab();
    await lab.load(insert(0, { ID: 0, W: "z" }));
    await lab.load(before);
    await lab.load(...rest);
    expect((await lab.rows()).map(({ W }) => W)).toEqual(["z", "a", "b"]);
  });

  test("holds a table that another tool filled, and leaves its column", async () => {
    const lab = await filledWith([{ ID: 0, W: "z" }]);
    expect((await lab.tryLoad(before, ...rest)).errors[0].message).toContain("had W already");
    expect((await lab.rows())[0]).toMatchObject({ W: "z" });
  });
});

describe("afterScn", () => {
  const at = (csn: number | string, record: object) => ({ ...record, csn });
  const fromOracle = (op: string | undefined, source: object, rest: object) => ({
    op,
    source: { connector: "oracle", schema: "SHOP", table: "ITEM", ...source },
    ...rest,
  });
  const applied = [
    at(8, alter(1, "rename column A to V")),
    ...[move(2, 1, 9, "t"), move(3, 2, 1, "t"), move(4, 9, 2, "t")].map((record) => at(9, record)),
  ];

  test.each([
    ["mirror", ["1 b", "2 c"]],
    ["history", ["1 b", "2 a", "2 c"]],
    ["append", ["1 b", "2 a", "2 c"]],
  ])("passes over the swap and the DDL that a %s table has had", async (mode, expected) => {
    const lab = await filledWith(
      [
        { ID: 1, V: "b" },
        { ID: 2, V: "a" },
      ],
      { mode },
    );
    lab.settings.afterScn = 9;
    await lab.load(...applied, at(10, update(5, { ID: 2, V: "c" })));
    expect((await lab.rows()).map(({ ID, V }) => `${ID} ${V}`)).toEqual(expected);
    expect(lab.events.filter(({ type }) => type === "notice").map(({ message }) => message)).toEqual([
      `Passing over the changes of ${TABLE} up to SCN 9, as \`afterScn\` says`,
    ]);
  });

  test("passes over an older snapshot too, but takes the key from it", async () => {
    const lab = new Lab({ afterScn: 9 });
    const snapshot = { scn: "5", snapshot: "true" };
    const tableChanges = [{ id: '"SHOP"."ITEM"', table: { primaryKeyColumnNames: ["ID"] } }];
    await lab.load(
      fromOracle(undefined, snapshot, { ddl: "CREATE TABLE ITEM (ID NUMBER)", tableChanges }),
      fromOracle("r", snapshot, { after: { ID: 1 } }),
      fromOracle("c", { scn: "8", commit_scn: "10" }, { after: { ID: 2 } }),
    );
    expect(await valuesOf(lab)).toEqual([["2"]]);
  });

  test("takes the key from a CREATE TABLE that it passes over, and nothing else", async () => {
    const lab = new Lab({ afterScn: 9 });
    await lab.load(
      at(1, statement(1, "create table shop.item (id number primary key, gone date)")),
      at(10, insert(2, { ID: 1 }, { primary_keys: undefined })),
    );
    expect(await lab.rows()).toEqual([{ ID: "1" }]);
  });

  test("still stops at the rename of an excluded column", async () => {
    const lab = new Lab({ afterScn: 9, map: [{ excludeColumns: "A" }] });
    const { errors } = await lab.tryLoad(...applied, at(10, insert(5, { ID: 1, V: "secret" })));
    expect(errors[0].fix).toContain("Add V to `excludeColumns`");
  });

  test("that was too high is mended by loading the file again", async () => {
    const lab = new Lab({ afterScn: 20, map: [{ mode: "append" }] });
    const file = lab.write([10, 20, 30].map((csn) => at(csn, insert(csn, { ID: csn }))));
    await lab.use((stagemerge) => stagemerge.load([file]));
    lab.settings.afterScn = 10;
    await lab.use((stagemerge) => stagemerge.load([file], { again: true }));
    expect((await lab.rows()).map(({ ID }) => ID)).toEqual(["20", "30"]);
  });

  test("of a table wins, and is compared with every digit", async () => {
    const lab = new Lab({ afterScn: 1, map: [{ afterScn: "9007199254740992" }] });
    await lab.load(at("9007199254740992", insert(1, { ID: 1 })), at("9007199254740993", insert(2, { ID: 2 })));
    expect(await valuesOf(lab)).toEqual([["2"]]);
  });

  test.each([
    ["GoldenGate without csn", ogg("I", 1, { after: { ID: 1 } }), "ID"],
    ["Debezium without commit_scn", fromOracle("c", { scn: "10" }, { after: { ID: 1 } }), "ID"],
    ["MySQL", mysqlInsert(1, { id: 1 }), "id"],
  ])("stops at a record of %s, and loses nothing", async (_, record, keys) => {
    const lab = new Lab({ afterScn: 9, map: [{ keys }] });
    const file = lab.write([record]);
    const load = () => lab.use((stagemerge) => stagemerge.load([file]));
    expect((await load()).errors[0].message).toMatch(/1\.jsonl:1: the record has no Oracle commit SCN/);
    lab.settings.afterScn = undefined;
    await load();
    expect(await valuesOf(lab)).toEqual([["1"]]);
  });

  test.each([2 ** 53, -1, 1.5, "0.4821", true])("refuses %j", async (afterScn) => {
    await expect(checkSettings({ afterScn })).rejects.toThrow("afterScn: expected an SCN");
  });
});
