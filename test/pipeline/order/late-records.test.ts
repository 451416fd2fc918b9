import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Lab, ogg } from "../../support/lab.js";

const set = (op: string, pos: number, V: string, fields = {}) => ogg(op, pos, { after: { ID: 1, V }, ...fields });
const later = { op_ts: "2026-04-01 00:00:00.000000" };

describe.each([
  [
    "oracle",
    [
      { commit_scn: "99", scn: "98" },
      { commit_scn: "100", scn: "7", rs_id: "0x000001.00000009.0010" },
      { commit_scn: "100", scn: "7", rs_id: "0x000001.0000000a.0010" },
    ],
  ],
  [
    "postgresql",
    [
      { sequence: '["90","200"]', lsn: 200 },
      { sequence: '["210","95"]', lsn: 95 },
      { sequence: '["210","1000"]', lsn: 1000 },
    ],
  ],
  [
    "mysql",
    [
      { file: "bin.000009", pos: 900, row: 0 },
      { file: "bin.000010", pos: 40, row: 9 },
      { file: "bin.000010", pos: 40, row: 10 },
    ],
  ],
  [
    "sqlserver",
    ["0009:0002", "000a:0001", "000a:0002"].map((lsn) => ({
      commit_lsn: `00000031:0000${lsn}`,
      change_lsn: "00000031:00000001:0001",
      event_serial_no: 1,
    })),
  ],
])("Debezium's %s positions", (connector, positions) => {
  test("put late updates in their place", async () => {
    const source = { connector, db: "shop", ...(connector !== "mysql" && { schema: "shop" }), table: "item", ts_ms: 1 };
    const images = [{ A: 1, B: 1, C: 1 }, { B: 2, C: 2 }, { C: 3 }];
    const lab = new Lab({ map: [{ keys: ["ID"] }] });
    for (const step of [2, 0, 1])
      await lab.load({ op: "u", after: { ID: 1, ...images[step] }, source: { ...source, ...positions[step] } });
    expect(await lab.rows()).toEqual([{ ID: "1", A: "1", B: "2", C: "3" }]);
  });
});

describe("a re-created trail", () => {
  test("stops the run until a new epoch begins, and old files stay old after that", async () => {
    const lab = new Lab();
    await lab.load(set("I", 5000, "old"));
    const { errors } = await lab.tryLoad(set("U", 3, "new", later));
    expect(errors[0].message).toContain("2.jsonl:1: the position falls back from 5000 to 3");
    expect(errors[0].fix).toContain("stagemerge epoch");

    await lab.use((stagemerge) => stagemerge.beginEpoch());
    await lab.load(set("U", 3, "new", later));
    await lab.load(set("U", 4000, "late, from the old trail"));
    expect(await lab.rows()).toEqual([{ ID: "1", V: "new" }]);
  });

  test("may use a position again for the same change", async () => {
    const lab = new Lab();
    await lab.load(set("I", 1, "a"), set("U", 2, "b"));
    await lab.use((stagemerge) => stagemerge.beginEpoch());
    await lab.load(set("I", 1, "a", later));
    expect(await lab.rows()).toEqual([{ ID: "1", V: "a" }]);
  });
});

test("positions of another kind of source are not compared", async () => {
  const lab = new Lab();
  await lab.load(set("I", 5000, "a"));
  const { errors } = await lab.tryLoad({
    op: "u",
    after: { ID: 1, V: "b" },
    source: { connector: "oracle", schema: "SHOP", table: "ITEM", scn: "7" },
  });
  expect(errors[0].message).toContain("cannot be compared");
});

test("with order: arrival a repeat still has no effect, however it is spelled", async () => {
  const lab = new Lab({ order: "arrival" });
  await lab.load(set("I", 9, "a"), set("U", 2, "b"));
  const { tables } = await lab.load(JSON.stringify(ogg("I", 9, { after: { V: "a", ID: "@" } })).replace('"@"', "1.0"));
  expect(tables["bronze.shop.item"].repeats).toBe(1);
  expect(await lab.rows()).toEqual([{ ID: "1", V: "b" }]);
});

describe("files that were loaded before", () => {
  const bare = (V: string) => ({ table: "SHOP.ITEM", op_type: "U", primary_keys: ["ID"], after: { ID: 1, V } });
  const loadFile = (lab: Lab, path: string) => lab.use((stagemerge) => stagemerge.load([path]));

  test("are passed over even without positions, and only the new tail of one that grew is read", async () => {
    const lab = new Lab({ map: [{ mode: "append" }] });
    await loadFile(lab, lab.write([bare("a"), bare("b")], "feed.json"));
    const { alreadyLoaded } = await loadFile(lab, lab.write([bare("a"), bare("b"), bare("a")], "feed.json"));
    expect(alreadyLoaded).toBe(2);
    expect((await lab.rows()).map(({ V }) => V)).toEqual(["a", "a", "b"]);
  });

  test("do not hide a new change that has no position and looks the same", async () => {
    const lab = new Lab();
    for (const value of ["a", "b", "a"]) await lab.load(bare(value));
    expect(await lab.rows()).toEqual([{ ID: "1", V: "a" }]);
  });

  test("are known under another name", async () => {
    const lab = new Lab();
    await lab.load(set("I", 1, "a"));
    copyFileSync(join(lab.folder, "1.jsonl"), join(lab.folder, "copy.jsonl"));
    expect(await loadFile(lab, join(lab.folder, "copy.jsonl"))).toMatchObject({ alreadyLoaded: 1, staged: 0 });
  });

  test("are read again for a table that is mapped later", async () => {
    const lab = new Lab({ map: [{ source: "shop.item" }] });
    const file = lab.write([set("I", 1, "a"), set("I", 2, "o", { table: "SHOP.OTHER" })]);
    expect((await loadFile(lab, file)).skipped).toEqual({ "SHOP.OTHER": 1 });
    lab.settings.map = undefined;
    expect(await loadFile(lab, file)).toMatchObject({ alreadyLoaded: 1, staged: 1 });
    expect(await lab.rows("bronze.shop.other")).toEqual([{ ID: "1", V: "o" }]);
  });
});

test("an update of a missing row inserts it and is counted", async () => {
  const lab = new Lab();
  await lab.load(set("I", 1, "a"));
  const { tables } = await lab.load(
    set("U", 2, "b"),
    ogg("U", 3, { after: { ID: 2, V: "c" } }),
    ogg("I", 4, { after: { ID: 3 } }),
  );
  expect(tables["bronze.shop.item"]).toMatchObject({ insert: 1, update: 2, missing: 1 });
  expect((await lab.use((stagemerge) => stagemerge.status()))[0].counts).toMatchObject({
    insert: 2,
    update: 2,
    missing: 1,
  });
});

test("a stream that starts before what the table holds does not empty a row whose key it changes", async () => {
  const lab = new Lab();
  await new Lab({ lake: join(lab.folder, "lake") }).load(ogg("I", 1, { after: { ID: 3, V: "b", DOC: "kept" } }));
  const move = (from: number) => ogg("U", 10 + from, { before: { ID: from }, after: { ID: from + 1 } });
  await lab.load(set("U", 10, "b"), move(1), move(2));
  expect(await lab.rows()).toEqual([{ ID: "3", V: "b", DOC: "kept" }]);
});

test("a key part that one image lacks comes from the other", async () => {
  const lab = new Lab({ map: [{ keys: ["a", "b"] }] });
  await lab.load(ogg("I", 1, { after: { A: 1, B: 1, V: "v" } }));
  await lab.load(
    ogg("U", 2, { before: { A: 1, B: 1 }, after: { B: 2 } }),
    ogg("U", 3, { before: { B: 2 }, after: { A: 1, B: 3 } }),
  );
  expect(await lab.rows()).toEqual([{ A: "1", B: "3", V: "v" }]);
});

test("a wrong key that is corrected brings back the rows that it ran together", async () => {
  const lab = new Lab({ map: [{ keys: ["A"] }] });
  await lab.load(ogg("I", 1, { after: { A: 1, B: 1 } }), ogg("I", 2, { after: { A: 1, B: 2 } }));
  lab.settings.map = [{ keys: ["A", "B"] }];
  await lab.load(ogg("I", 3, { after: { A: 1, B: 3 } }));
  expect((await lab.rows()).map(({ B }) => B)).toEqual(["1", "2", "3"]);
});

test("a key that names no column holds the table, and no record is to blame", async () => {
  const lab = new Lab({ map: [{ keys: ["IDD"] }] });
  expect((await lab.tryLoad(set("I", 1, "a"))).errors[0].message).toContain(
    "the key column IDD is not among its columns (ID, V)",
  );
  expect((await lab.use((stagemerge) => stagemerge.release("bronze.shop.item"))).released).toBe(0);
});

test("with order: arrival a snapshot row that comes again does not undo what followed it", async () => {
  const lab = new Lab({ order: "arrival", map: [{ keys: ["ID"] }] });
  const source = { connector: "oracle", schema: "SHOP", table: "ITEM", scn: "1" };
  const row = { op: "r", after: { ID: 1, V: "old" }, source: { ...source, snapshot: "true" } };
  await lab.load(row, { op: "u", after: { ID: 1, V: "new" }, source: { ...source, scn: "2" } });
  await lab.load(row);
  expect(await lab.rows()).toEqual([{ ID: "1", V: "new" }]);
});

test.each([
  ["commit number", { csn: 9 }],
  ["commit time", { op_ts: "2026-03-01 10:00:00.000000" }],
])("keys that shift in one statement without an xid are known by their %s", async (_, commit) => {
  const lab = new Lab();
  await lab.load(...[1, 2].map((ID) => ogg("I", ID, { after: { ID, V: `was ${ID}` } })));
  for (const ID of [1, 2]) await lab.load(ogg("U", 2 + ID, { before: { ID }, after: { ID: ID + 1 }, ...commit }));
  expect(await lab.rows()).toEqual([
    { ID: "2", V: "was 1" },
    { ID: "3", V: "was 2" },
  ]);
});
