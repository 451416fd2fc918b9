import { describe, expect, it } from "vitest";
import { Lab } from "../../support/lab.js";
import { isFull } from "../../support/size.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { dropTable, remerge, TABLE, takenOver } from "../records.js";
import { A, B, C, COMBINED, labOf, linesOf, pastRetention, statusOf } from "./support.js";

describe("rows", () => {
  it("move with an unchanged key, whichever half comes first, and are both kept while two sources have them", async () => {
    const lab = labOf();
    await lab.load(A.insert(1, { ID: 1, V: "old" }), A.insert(2, { ID: 2, V: "a" }));
    await lab.load(B.insert(4, { ID: 1, V: "moved" }), B.insert(5, { ID: 2, V: "b" }));
    await lab.load(A.remove(3, 1));
    expect(await linesOf(lab)).toEqual(["1 moved B", "2 a A", "2 b B"]);
    expect(await statusOf(lab)).toMatchObject({ state: "merged", source: "SHOP.ITEM_A, SHOP.ITEM_B" });
  });

  it("may have a computed column in their key", async () => {
    const lab = labOf({ addColumns: { PART: "SOURCE_TABLE()" }, keys: ["PART", "ID"] });
    await lab.load(A.insert(1, { ID: 1, V: "a" }), B.insert(1, { ID: 1, V: "b" }));
    await lab.load(A.update(2, { ID: 2 }, { ID: 1 }), B.remove(2, 1));
    expect(await linesOf(lab)).toEqual(["ITEM_A 2 a A"]);
  });

  it("that are in order need no earlier batch, however the positions of their sources compare", async () => {
    const lab = labOf();
    await lab.load(A.insert(900, { ID: 1, V: "a" }), B.insert(1, { ID: 1, V: "b" }));
    await pastRetention(lab);
    await lab.load(B.update(2, { ID: 1, V: "b2" }), A.update(901, { ID: 1, V: "a2" }), C.insert(1, { ID: 1, V: "c" }));
    expect(await linesOf(lab)).toEqual(["1 a2 A", "1 b2 B", "1 c C"]);
    expect((await lab.tryLoad(A.update(899, { ID: 1, V: "late" }))).errors[0]?.message).toContain("stage.retention");
  });

  it("that go by arrival are no repeats of another source's", async () => {
    const lab = labOf({}, { order: "arrival" });
    await lab.load(A.insert(1, { ID: 1 }), B.insert(1, { ID: 1 }));
    await lab.load(C.insert(1, { ID: 1 }), A.truncate(2), A.insert(1, { ID: 1 }));
    expect(await linesOf(lab)).toEqual(["1 B", "1 C"]);
  });

  it("are looked up in their own source's part, where a filter needs a column that an update lacks", async () => {
    const lab = labOf({ where: "R = 'EU' AND N > 0" });
    const row = { ID: 1, R: "EU", N: 1 };
    await lab.load(A.insert(1, row), B.insert(1, row), A.remove(2, 1), B.update(2, { ID: 1, N: 5 }));
    expect(await linesOf(lab)).toEqual(["1 EU 5 B"]);
  });

  it("are landed with the name of their source", async () => {
    const lab = labOf({ mode: "append", landing: "{schema}/{table}" });
    await lab.load(A.insert(1, { ID: 1 }), B.insert(1, { ID: 1 }));
    expect(await linesOf(lab)).toEqual(["I null 1 1 A", "I null 1 1 B"]);
  });

  it("that were released go back to their own source", async () => {
    const lab = labOf({ types: { N: "int" } });
    await lab.tryLoad(A.insert(1, { ID: 1, N: 1 }), B.insert(1, { ID: 1, N: "two" }), B.update(2, { ID: 1, V: "b" }));
    await lab.use((stagemerge) => stagemerge.release(TABLE));
    for await (const { discards } of (await lab.open()).discards())
      await lab.load(...discards.map(({ record }) => String(record).replace('"two"', "2")));
    expect(await linesOf(lab)).toEqual(["1 1 null A", "1 2 b B"]);
  });
});

describe.each(hasSpark ? ["embedded", "Spark"] : ["embedded"])("on %s", { timeout: 600_000 }, (engine) => {
  it.each([
    ["mirror", [], ["1 c C", "2 new A"]],
    ["soft-delete", ["_cdc_deleted"], ["1 a true A", "1 b true B", "1 c false C", "2 new false A"]],
    [
      "history",
      ["_cdc_valid_to"],
      ["1 a 2026-03-01T09:00:05.000000Z A", "1 b 2026-03-01T09:00:07.000000Z B", "1 c null C", "2 new null A"],
    ],
  ])("a truncate or a drop takes only its own rows from a %s table", async (mode, own, lines) => {
    const target = `${uniqueSchema()}.item` as const;
    const lab = labOf(
      { mode, target, changeFeed: true },
      engine === "Spark" ? { engine: { url: await sparkUrl() } } : {},
    );
    await lab.load(A.insert(1, { ID: 1, V: "a" }), B.insert(1, { ID: 1, V: "b" }), C.insert(1, { ID: 1, V: "c" }));
    await lab.load(B.drop(7), A.truncate(5), A.insert(6, { ID: 2, V: "new" }));
    expect(await linesOf(lab, own, target)).toEqual(lines);
  });

  it.each(engine === "Spark" && !isFull ? [false] : [false, true])(
    "a default reaches only its shard's rows, with changeFeed: %s",
    async (changeFeed) => {
      const target = `${uniqueSchema()}.item` as const;
      const lab = labOf({ target, changeFeed }, engine === "Spark" ? { engine: { url: await sparkUrl() } } : {});
      const add = "add V varchar2(9) default 'it''s'";
      await lab.load(A.insert(1, { ID: 1 }), B.insert(1, { ID: 1 }));
      await lab.load(A.alter(2, add));
      expect(await linesOf(lab, [], target)).toEqual(["1 it's A", "1 null B"]);
      await lab.load(B.alter(2, add), A.alter(3, "drop column V"), A.alter(4, "add V varchar2(9)"));
      expect(await linesOf(lab, [], target)).toEqual(["1 it's B", "1 null A"]);
    },
  );
});

describe("DDL", () => {
  it("gives its default to a shard that has it later, and leaves the values of one that had the column", async () => {
    const lab = labOf();
    await lab.load(A.insert(1, { ID: 1 }), C.insert(1, { ID: 1, N: 3 }));
    await lab.load(A.alter(2, "add N number(3) default 7"));
    await lab.load(B.insert(1, { ID: 1 }), C.update(2, { ID: 1 }));
    await lab.load(B.alter(2, "add N number(3) default 7"));
    expect(await linesOf(lab)).toEqual(["1 3 C", "1 7 A", "1 7 B"]);
  });

  it("gives each shard's default to its own rows, also to those that retention has left only in the table", async () => {
    const lab = labOf();
    await lab.load(A.insert(1, { ID: 1 }), B.insert(1, { ID: 1 }), C.insert(1, { ID: 1, N: 3 }));
    await pastRetention(lab);
    await lab.load(A.alter(2, "add N number(3) default 7"), B.insert(2, { ID: 2 }));
    expect(await linesOf(lab)).toEqual(["1 3 C", "1 7 A", "1 null B", "2 null B"]);
    await pastRetention(lab);
    await lab.load(B.alter(3, "add N number(3) default 8"));
    expect(await linesOf(lab)).toEqual(["1 3 C", "1 7 A", "1 8 B", "2 8 B"]);
  });

  it("gives the default to the rows of a table that is combined in the same merge", async () => {
    const lab = labOf({ combine: false });
    await lab.load(A.insert(1, { ID: 1 }));
    lab.settings.map = [COMBINED];
    await lab.load(A.alter(2, "add N number(3) default 7"), B.insert(1, { ID: 1 }));
    expect(await linesOf(lab)).toEqual(["1 7 A", "1 null B"]);
  });

  it("keeps a NULL that has overtaken its shard's default, and fills a row that comes late", async () => {
    const lab = labOf();
    await lab.load(A.insert(1, { ID: 1 }), B.insert(1, { ID: 1 }), B.insert(2, { ID: 2 }));
    await lab.load(A.alter(2, "add N number(3) default 7"), B.update(6, { ID: 1, N: null }), B.update(7, { ID: 2 }));
    await lab.load(B.alter(5, "add N number(3) default 7"));
    await lab.load(B.insert(3, { ID: 3 }));
    expect(await linesOf(lab)).toEqual(["1 7 A", "1 null B", "2 7 B", "3 7 B"]);
  });

  it("needs no earlier batch where the shards began before it", async () => {
    const lab = labOf();
    await lab.load(A.insert(1, { ID: 1, V: "a" }), B.insert(1, { ID: 1, V: "b" }));
    await lab.load(A.alter(2, "add N number(3) default 7"), A.alter(3, "rename column ID to K"));
    await lab.load(B.insert(2, { ID: 2, V: "b" }));
    await pastRetention(lab);
    await lab.load(B.alter(3, "add N number(3) default 7"), B.alter(4, "rename column ID to K"));
    expect(await linesOf(lab)).toEqual(["1 a 7 A", "1 b 7 B", "2 b 7 B"]);
  });

  it("drops and adds a column again in one shard at a time", async () => {
    const lab = labOf();
    await lab.load(A.insert(1, { ID: 1, V: "a" }), B.insert(1, { ID: 1, V: "b" }));
    await lab.load(A.alter(2, "drop column V"), A.alter(3, "add V varchar2(9)"), A.insert(4, { ID: 2, V: "new" }));
    expect(await linesOf(lab)).toEqual(["1 b B", "1 null A", "2 new A"]);
    await lab.load(B.alter(2, "drop column V"), B.alter(3, "add V varchar2(9)"));
    expect(await linesOf(lab)).toEqual(["1 null A", "1 null B", "2 new A"]);
  });

  it("holds the table at a rename that would make one column of another shard's two", async () => {
    const lab = labOf();
    await lab.load(A.insert(1, { ID: 1, V: "a" }), B.insert(1, { ID: 1, V: "v", W: "w" }));
    const [hold] = (await lab.tryLoad(A.alter(2, "rename column V to W"))).errors;
    await lab.use((stagemerge) => stagemerge.skipDdl(/ddl skip (\w+)/.exec(String(hold?.fix))?.[1] as string));
    await lab.load();
    expect(await linesOf(lab)).toEqual(["1 a null A", "1 v w B"]);
  });

  it("removes the rows of a shard that is renamed, and holds the table where one comes in with rows", async () => {
    const lab = labOf();
    await lab.load(A.insert(1, { ID: 1 }), B.insert(1, { ID: 1 }), A.alter(2, "rename to ARCHIVE"));
    expect(await linesOf(lab)).toEqual(["1 B"]);
    expect((await lab.tryLoad(B.alter(2, "rename to ITEM_C"))).errors[0]?.fix).toMatch(
      /ddl skip .* load the table again/,
    );
  });
});

describe("settings", () => {
  it.each(["mirror", "history"])("combine a %s table that one source has filled so far", async (mode) => {
    const lab = labOf({ mode, combine: false });
    await lab.load(A.insert(1, { ID: 1, V: "a" }), A.insert(2, { ID: 2, V: "a" }));
    const file = lab.write([
      A.update(4, { ID: 3, W: "w" }),
      B.insert(1, { ID: 1, V: "b" }),
      A.update(3, { ID: 3 }, { ID: 1 }),
    ]);
    expect((await lab.use((stagemerge) => stagemerge.load([file]))).errors[0]?.fix).toContain("`combine: true`");
    lab.settings = labOf({ mode }).settings;
    await lab.use((stagemerge) => stagemerge.load([file]));
    await lab.load(A.insert(1, { ID: 1, V: "a" }), A.remove(5, 2));
    const live = async () =>
      (await lab.rows(TABLE, ["_cdc_source", "_cdc_valid_to"])).filter((row) => !row._cdc_valid_to);
    const expected = [
      { ID: "1", V: "b", W: null, _cdc_source: "SHOP.ITEM_B" },
      { ID: "3", V: "a", W: "w", _cdc_source: "SHOP.ITEM_A" },
    ];
    expect(await live()).toMatchObject(expected);
    dropTable(lab);
    await remerge(lab);
    expect(await live()).toMatchObject(expected);
  });

  it.each([
    [{ mode: "history" }, "differ in `mode`"],
    [{ excludeColumns: ["V"] }, "differ in `excludeColumns`"],
    [{ combine: false }, "does not say so"],
  ])("of two entries for one table must agree: %j", async (other, cause) => {
    const lab = new Lab({
      map: [
        { ...COMBINED, source: "SHOP.ITEM_A" },
        { ...COMBINED, ...other },
      ],
    });
    await expect(lab.load(A.insert(1, { ID: 1, V: "a" }), B.insert(1, { ID: 1, V: "b" }))).rejects.toThrow(cause);
  });

  it("put the table in doubt when a shard's own entry changes, and not when entries come and go", async () => {
    const entry = (name: string, rule = {}) => ({
      ...COMBINED,
      source: `SHOP.ITEM_${name}`,
      addColumns: { SITE: `'${name}'` },
      ...rule,
    });
    const [a, b, c] = [entry("A"), entry("B", { target: TABLE }), entry("C")];
    const lab = new Lab({ map: [a, b] });
    await lab.load(A.insert(1, { ID: 1 }));
    await lab.load(B.insert(1, { ID: 1 }));
    lab.settings = { map: [b, c] };
    await lab.load(C.insert(1, { ID: 1 }));
    expect(await linesOf(lab)).toEqual(["1 A A", "1 B B", "1 C C"]);
    lab.settings = { map: [b, entry("C", { where: "ID > 1" })] };
    await lab.tryLoad(B.insert(2, { ID: 2 }));
    expect((await statusOf(lab))?.state).toBe("untrusted");
  });

  it("of a new stage hold the table at records that it may have had", async () => {
    const first = labOf();
    await first.load(A.insert(5, { ID: 1, V: "a" }), B.insert(1, { ID: 1, V: "b" }));
    const lab = await takenOver(first, COMBINED);
    expect((await lab.tryLoad(B.update(2, { ID: 1, V: "b2" }))).errors[0]?.fix).toContain("--no-overlap");
    await remerge(lab, { overlap: false });
    await lab.load();
    expect(await linesOf(lab)).toEqual(["1 a A", "1 b2 B"]);
  });
});
