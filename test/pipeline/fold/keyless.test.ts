import { describe, expect, test } from "vitest";
import { Lab, ogg } from "../../support/lab.js";
import { Binlog } from "../migrate/binlog.js";
import { labWith, remerge, TABLE, takenOver, valuesOf } from "../records.js";

const NONE = { keys: "none" };
const [BOLT, NUT] = [
  { NAME: "bolt", N: 1 },
  { NAME: "nut", N: null },
];

const change = (op: string, pos: number, fields: object) => ogg(op, pos, { primary_keys: undefined, ...fields });
const insert = (pos: number, after: object, fields = {}) => change("I", pos, { after, ...fields });
const remove = (pos: number, before: object, fields = {}) => change("D", pos, { before, ...fields });
const update = (pos: number, before: object | undefined, after: object) => change("U", pos, { before, after });
const ddl = (pos: number, text: string) => change("DDL", pos, { ddl: text });
const threeBolts = (fields = {}) => [1, 2, 3].map((pos) => insert(pos, BOLT, fields));

const namesIn = async (lab: Lab, table = TABLE) => (await lab.rows(table)).map(({ NAME }) => NAME);
const holdOf = async (lab: Lab, ...records: object[]) => (await lab.tryLoad(...records)).errors[0];

test("a delete or an update of one of three identical rows touches exactly one", async () => {
  const lab = labWith(NONE);
  await lab.load(...threeBolts(), insert(4, NUT), insert(5, NUT));
  await lab.load(remove(6, BOLT), update(7, BOLT, { N: 2 }), remove(8, NUT));
  const expected = [
    ["bolt", "1"],
    ["bolt", "2"],
    ["nut", null],
  ];
  expect(await valuesOf(lab)).toEqual(expected);
  await lab.load(insert(3, BOLT), remove(6, BOLT));
  await remerge(lab);
  expect(await valuesOf(lab)).toEqual(expected);
});

test("rows are found by values of every type", async () => {
  const types = { F: "float", D: "double", M: "decimal(9,2)", B: "binary", T: "timestamp", DAY: "date", OK: "boolean" };
  const row = { F: 0.1, D: "NaN", M: 1.5, B: "AAE=", T: "2026-03-01 09:00:00.5", DAY: "2026-03-01", OK: true, S: "" };
  const lab = labWith({ ...NONE, types });
  await lab.load(insert(1, row), insert(2, row), insert(3, { ...row, S: null }), insert(4, { ...row, S: " " }));
  await lab.load(remove(5, { ...row, M: "1.50" }), remove(6, { ...row, S: null }));
  expect((await lab.rows()).map(({ S }) => S).sort()).toEqual(["", " "]);
});

describe("columns that change", () => {
  test("a column that is added without a DDL is NULL in the older rows", async () => {
    const lab = labWith(NONE);
    await lab.load(...threeBolts());
    await lab.load(update(5, { ...BOLT, C: null }, { C: "x" }));
    await lab.load(remove(4, BOLT));
    expect((await lab.rows()).map(({ C }) => C)).toEqual(["x", null]);
  });

  test("rows are found after their only column has been widened, also in the table's older versions", async () => {
    const lab = labWith(NONE);
    await lab.load(ddl(1, "create table SHOP.ITEM (F binary_float)"), ...[2, 3, 4].map((at) => insert(at, { F: 0.1 })));
    await lab.load(remove(6, { F: 0.1 }));
    await lab.load(ddl(7, "alter table SHOP.ITEM modify (F binary_double)"), remove(9, { F: Math.fround(0.1) }));
    await lab.load(insert(8, { F: Math.fround(0.1) }));
    expect(await valuesOf(lab)).toEqual(Array(2).fill([String(Math.fround(0.1))]));
  });

  test("a column that PostgreSQL drops, of which no record tells, stops counting", async () => {
    const source = (lsn: number) => ({ connector: "postgresql", schema: "shop", table: "item", lsn, ts_ms: lsn });
    const lab = labWith(NONE);
    await lab.load(...[1, 2, 3].map((N) => ({ op: "c", after: { NAME: "bolt", N }, source: source(N) })));
    await lab.load({ op: "d", before: { NAME: "bolt" }, source: source(4) });
    await remerge(lab);
    expect(await namesIn(lab)).toEqual(["bolt", "bolt"]);
  });

  test("a row that has overtaken a rename is not taken for a copy of what it looked like until then", async () => {
    const lab = labWith(NONE);
    await lab.load(insert(1, NUT));
    await lab.load(insert(4, { NAME: "nut", M: 1 }));
    await lab.load(ddl(2, "alter table SHOP.ITEM rename column N to M"), remove(5, { NAME: "nut", M: null }));
    expect(await valuesOf(lab)).toEqual([["nut", "1"]]);
  });

  test("rows that an exclusion makes identical all stay", async () => {
    const lab = labWith(NONE);
    await lab.load(...[1, 2, 3].map((N) => insert(N, { NAME: "bolt", N })));
    lab.settings = { map: [{ ...NONE, excludeColumns: ["N"] }] };
    await lab.load(remove(4, { NAME: "bolt", N: 1 }));
    await remerge(lab);
    expect(await valuesOf(lab)).toEqual([["bolt"], ["bolt"]]);
  });
});

test("filters, masks and computed columns apply to the old image as they do to the new", async () => {
  const addColumns = { TWICE: "N * 2", OP: "OPERATION()" };
  const lab = labWith({ ...NONE, where: "N < 5", addColumns, maskColumns: { NAME: "redact" } });
  const big = { ...BOLT, N: 9 };
  await lab.load(...threeBolts(), insert(4, big), insert(5, big), insert(6, { ...BOLT, NAME: "nut" }));
  await lab.load(update(7, BOLT, big), update(8, big, { N: 2 }), remove(9, big), remove(10, BOLT));
  await lab.load(update(11, BOLT, { N: 3 }));
  expect((await lab.rows()).map(({ TWICE }) => TWICE)).toEqual(["2", "4", "6"]);
});

describe("a record that lacks columns", () => {
  test.each([
    ["delete", remove(4, { NAME: "bolt" }), "N"],
    ["update", update(4, undefined, BOLT), "NAME, N"],
  ])("holds the table: %s", async (operation, record, lacking) => {
    const lab = labWith(NONE);
    await lab.load(...threeBolts());
    expect((await holdOf(lab, record)).message).toMatch(
      new RegExp(`the ${operation} at .* old value of ${lacking}, so`),
    );
    expect(await namesIn(lab)).toHaveLength(3);
  });

  test("goes through once the column is excluded", async () => {
    const lab = labWith(NONE);
    await lab.load(...threeBolts());
    expect((await holdOf(lab, remove(4, { NAME: "bolt" }))).fix).toContain("`excludeColumns`");
    lab.settings = { map: [{ ...NONE, excludeColumns: ["N"] }] };
    await lab.load();
    await lab.load(remove(5, { NAME: "bolt" }));
    expect(await valuesOf(lab)).toEqual([["bolt"]]);
  });
});

test("a delete that finds no row puts a table in doubt that should have all rows, until a late insert explains it", async () => {
  const doubtOf = async (lab: Lab) => (await lab.use((stagemerge) => stagemerge.status()))[0].doubt?.message;
  const [whole, begunLater] = [new Lab(), labWith(NONE)];
  await whole.load(ddl(0, "create table SHOP.ITEM (NAME varchar2(9), N number(3))"));
  for (const lab of [whole, begunLater]) await lab.tryLoad(insert(1, BOLT), remove(4, NUT), remove(5, NUT));
  expect(await doubtOf(begunLater)).toBeUndefined();
  await whole.tryLoad(insert(2, NUT));
  expect(await doubtOf(whole)).toContain("has found no row");
  await whole.load(insert(3, NUT));
  expect([await doubtOf(whole), await namesIn(whole)]).toEqual([undefined, ["bolt"]]);
});

describe("who says that there is no key", () => {
  test("records that only name none hold the table, until `keys: none` says so", async () => {
    const lab = new Lab();
    expect((await holdOf(lab, ...threeBolts({ primary_keys: [] }))).fix).toContain("`keys: none`");
    lab.settings = { map: [NONE] };
    await lab.load();
    expect(await namesIn(lab)).toHaveLength(3);
  });

  test("a CREATE TABLE does, unless a key is added before the first row", async () => {
    const create = ddl(0, "create table SHOP.ITEM (NAME varchar2(9), N number(3))");
    const [keyless, keyed] = [new Lab(), new Lab()];
    await keyless.load(create);
    await keyless.load(...threeBolts(), remove(4, BOLT));
    expect(await namesIn(keyless)).toHaveLength(2);
    await keyed.load(create, ddl(1, "alter table SHOP.ITEM add primary key (N)"), insert(2, BOLT), remove(3, { N: 1 }));
    expect(await namesIn(keyed)).toEqual([]);
  });

  const ALL_COLUMNS = { primary_keys: ["NAME", "N"] };

  test("a second identical row does, where GoldenGate names all columns", async () => {
    const lab = new Lab();
    const [first, ...others] = threeBolts(ALL_COLUMNS);
    await lab.load(first);
    expect(await lab.rows(TABLE, ["_cdc_change_id"])).toEqual([{ NAME: "bolt", N: "1" }]);
    await lab.load(...others, remove(4, BOLT, ALL_COLUMNS));
    expect(await namesIn(lab)).toHaveLength(2);
    expect(lab.events).toContainEqual({ type: "notice", message: expect.stringContaining("has no key at its source") });
  });

  test("which holds a table in a mode that needs a key", async () => {
    const hold = await holdOf(labWith({ mode: "history" }), ...threeBolts(ALL_COLUMNS));
    expect(hold.message).toContain("adds a row that it has already");
  });

  describe("where GoldenGate names all columns but a LOB, a second row holds the table", () => {
    const bolt = (pos: number) => insert(pos, { ...BOLT, DOC: `text ${pos}` }, ALL_COLUMNS);

    test.each([
      [NONE, ["text 1", "text 2"]],
      [{ ...NONE, excludeColumns: ["DOC"] }, [undefined, undefined]],
      [{ keys: ["NAME", "N"] }, ["text 2"]],
    ])("until it has %o", async (rule, expected) => {
      const lab = new Lab();
      await lab.load(bolt(1));
      expect((await holdOf(lab, bolt(2))).fix).toContain("`excludeColumns: [DOC]`");
      lab.settings = { map: [rule] };
      await lab.load();
      expect((await lab.rows()).map(({ DOC }) => DOC).sort()).toEqual(expected);
    });

    test.each([
      ["clob", 1],
      ["blob", 1],
      ["varchar2(9)", 0],
      ["clob, primary key (N)", 0],
    ])("unless DDL shows a real key or no LOB: %s", async (type, holds) => {
      const row = (pos: number) => insert(pos, { N: 1, DOC: "AAE=" }, { primary_keys: ["N"] });
      const create = ddl(0, `create table SHOP.ITEM (N number(3), DOC ${type})`);
      expect((await new Lab().tryLoad(create, row(1), row(2))).errors).toHaveLength(holds);
    });
  });

  test("`keys: none` brings back the rows that a declared key had made one", async () => {
    const lab = labWith({ keys: ["NAME", "N"] });
    await lab.load(...threeBolts());
    lab.settings = { map: [NONE] };
    await remerge(lab);
    expect(await namesIn(lab)).toHaveLength(3);
  });

  test("a keyless table gets a key by being built anew", async () => {
    const lab = labWith(NONE);
    await lab.load(insert(1, BOLT));
    lab.settings = { map: [{ keys: ["NAME"] }] };
    expect((await holdOf(lab, update(2, undefined, { ...BOLT, N: 2 }))).message).toContain("filled with `keys: none`");
    await lab.use((stagemerge) => stagemerge.drop(TABLE));
    await remerge(lab);
    expect(await lab.rows(TABLE, ["_cdc_change_id"])).toEqual([{ NAME: "bolt", N: "2" }]);
  });

  test.each([{ mode: "history" }, { mode: "soft-delete" }, { clusterByKey: true }])("refuses %o", async (rule) => {
    await expect(labWith({ ...NONE, ...rule }).open()).rejects.toThrow(/needs a key|has no key/);
  });
});

describe("a table that is taken over", () => {
  test("goes on with later changes, and is held at those that it may have had", async () => {
    const first = labWith(NONE);
    await first.load(...threeBolts(), remove(4, BOLT));
    expect((await holdOf(await takenOver(first, {}), remove(4, BOLT))).message).toContain("may have had the record");
    const second = await takenOver(first, {});
    await second.load(remove(5, BOLT, { op_ts: new Date(Date.now() + 15 * 3_600_000).toISOString() }));
    expect(await namesIn(second)).toEqual(["bolt"]);
  });

  test("is held if its rows were written by a key", async () => {
    const first = labWith({ keys: ["NAME"] });
    await first.load(insert(1, BOLT));
    const later = insert(2, BOLT, { op_ts: new Date(Date.now() + 15 * 3_600_000).toISOString() });
    expect((await holdOf(await takenOver(first, NONE), later)).message).toContain("were not written for that");
  });
});

describe("a connector's snapshot", () => {
  const read = (lsn: number, micros: number, snapshot = "true") => ({
    op: "r",
    after: BOLT,
    source: { connector: "postgresql", schema: "shop", table: "item", lsn, ts_ms: lsn, snapshot },
    ts_us: 1_772_355_600_000_000 + lsn * 1_000_000 + micros,
  });

  test("keeps identical rows across files, and drops copies of its messages", async () => {
    const lab = labWith(NONE);
    await lab.load(read(10, 1), read(10, 2));
    await lab.load(read(10, 2), read(10, 1000));
    await lab.load({ ...read(10, 1000), transaction: null });
    expect(await namesIn(lab)).toHaveLength(3);
  });

  test("that starts over at the same position leaves only the rows of its last attempt", async () => {
    const lab = labWith(NONE);
    await lab.load(read(10, 1, "first"), read(10, 2));
    await lab.load(read(10, 11, "first"), read(10, 21, "first"), read(10, 22));
    await lab.load(read(10, 21, "first"), read(10, 23, "last"));
    await remerge(lab);
    expect(await namesIn(lab)).toHaveLength(3);
  });

  test("that is taken again replaces the copies that it has", async () => {
    const lab = labWith(NONE);
    await lab.load(read(10, 1), read(10, 2), read(10, 3));
    await lab.load(read(20, 1));
    await lab.load(read(20, 2));
    expect(await namesIn(lab)).toHaveLength(2);
  });

  describe("that was asked for in mid-stream", () => {
    const SENT = 1_772_355_610_000;
    const at = (lsn: number, more: object) => ({ ...read(lsn, 1).source, sequence: `["${lsn}","${lsn}"]`, ...more });
    const added = (lsn: number, ts_ms: number) => ({
      op: "c",
      after: BOLT,
      source: at(lsn, { snapshot: "false", ts_ms }),
    });
    const row = (snapshot: string) => ({ ...read(10, 1), source: at(10, { snapshot, ts_ms: SENT - 5000 }) });

    test.each([
      ["may have a change from before its row was sent", "untrusted", [row("last"), added(20, SENT - 1000)]],
      ["also if that change arrives first", "untrusted", [added(20, SENT - 1000), row("last")]],
      ["has no later change", "merged", [row("last"), added(20, SENT + 61_000)]],
      ["is in its place in the stream if it is incremental", "merged", [row("incremental"), added(20, SENT - 1000)]],
    ])("%s", async (_, state, records) => {
      const lab = labWith(NONE);
      for (const record of [added(8, SENT - 9000), ...records]) await lab.tryLoad(record);
      expect(await lab.use((stagemerge) => stagemerge.status())).toMatchObject([{ state }]);
    });
  });
});

test("a connector that restarts among equal rows is a risk, also where only the source has said that there is no key", async () => {
  const [lab, log] = [new Lab(), new Binlog()];
  const tableChanges = [{ type: "CREATE", id: '"shop"."item"', table: { primaryKeyColumnNames: [] } }];
  const create = { ...log.ddl("item", "CREATE TABLE item (NAME text)"), tableChanges };
  const row = log.insert("item", { NAME: "bolt" });
  await lab.load(create, { ...row, ts_us: 1_000_001 }, { ...row, ts_us: 9_000_001 });
  const [{ risks }] = await lab.use((stagemerge) => stagemerge.status());
  expect(risks).toEqual([expect.stringContaining("its connector restarted")]);
});

test("a table that is renamed takes all its copies along", async () => {
  const [lab, log] = [new Lab(), new Binlog()];
  const bolt = () => log.insert("item", { NAME: "bolt" });
  await lab.load(log.ddl("item", "CREATE TABLE item (NAME text)"), bolt(), bolt());
  await lab.load(bolt(), ...log.rename("item part"));
  await lab.load(log.delete("part", { NAME: "bolt" }));
  expect(await namesIn(lab, "bronze.shop.part")).toEqual(["bolt", "bolt"]);
});
