import { describe, expect, test } from "vitest";
import { ogg } from "../../support/lab.js";
import { alter, backUp, dropTable, insert, labWith, remerge, TABLE, takenOver, update } from "../records.js";

const ROW = { ID: 1, CARD_NO: "4111", PHONE1: "555", PASSWORD: "secret", PIN: 7 };

describe("a misspelled exclusion", () => {
  test.each([
    ["*.*", "CARDNO", "CARD_NO"],
    ["*.*", "crad_no", "CARD_NO"],
    ["SHOP.*", "PASWORDS", "PASSWORD"],
    ["SHOP.ITEM", "PAN", "no such column"],
  ])("stops an entry for %s before a value is staged: %s", async (source, name, meant) => {
    const lab = labWith({ source, excludeColumns: ["pin", name] });
    const { staged, errors } = await lab.tryLoad(insert(1, ROW));
    expect([staged, errors[0].message]).toEqual([0, expect.stringMatching(`names ${name}.*${meant}`)]);
    lab.settings.map = [{ source, excludeColumns: ["pin"], excludeIfPresent: [name] }];
    await lab.load(insert(1, ROW));
    expect(Object.keys((await lab.rows())[0])).toEqual(["ID", "CARD_NO", "PHONE1", "PASSWORD"]);
  });

  test("stops also at an update, and at a column that comes later", async () => {
    const lab = labWith({ excludeColumns: ["CARDNO"] });
    const { staged, errors } = await lab.tryLoad(insert(1, { ID: 1 }), update(2, { ID: 1, CARD_NO: "4111" }));
    expect([staged, errors[0].message]).toEqual([1, expect.stringContaining("but CARD_NO")]);
  });

  test.each([{ excludeColumns: "CARD_NR" }, { excludeColumns: "CARD", renameColumns: { CARD_NO: "CARD" } }])(
    "stops an update of a loaded table under %j",
    async (rule) => {
      const lab = labWith({});
      await lab.load(insert(1, { ID: 1 }));
      lab.settings.map = [rule];
      expect((await lab.tryLoad(update(2, { ID: 1, CARD_NO: "4111" }))).errors[0]?.message).toContain("but CARD_NO");
    },
  );

  test("stops a partial update that precedes the first insert", async () => {
    const lab = labWith({ source: "SHOP.ITEM", excludeColumns: "PAN" });
    const { staged, errors } = await lab.tryLoad(update(1, { ID: 1, CARD_NO: "4111" }), insert(2, ROW));
    expect([staged, errors[0]?.message]).toEqual([0, expect.stringMatching(/jsonl:1.*names PAN.*CARD_NO/)]);
    expect(errors[0].fix).toContain("excludeIfPresent");
  });

  test.each([update(2, { ID: 1, CARD_NO: "4222" }), insert(2, ROW)])(
    "stops a loaded table at $op_type",
    async (row) => {
      const lab = labWith({ source: "SHOP.ITEM" });
      await lab.load(insert(1, ROW));
      lab.settings.map[0].excludeColumns = "PAN";
      const { staged, errors } = await lab.tryLoad(row);
      expect([staged, errors[0]?.message]).toEqual([0, expect.stringContaining("names PAN")]);
    },
  );

  test("is pointed out where no table of a wildcard entry has the name", async () => {
    const lab = labWith({ source: "SHOP.*", excludeColumns: ["PAN", "SSN"] });
    await lab.load(insert(1, ROW), insert(2, { ID: 1, SSN: 1 }, { table: "SHOP.PERSON" }));
    const notices = lab.events.filter(({ type }) => type === "notice").map(({ message }) => message);
    expect(notices).toEqual([expect.stringMatching(/SHOP\.\*.*PAN/)]);
  });

  test("is not seen in a table that only lacks the column, or has others like it", async () => {
    const lab = labWith({ excludeColumns: ["SSN", "PHONE2", "PAN", "PASSWORD", "PASSWORDS"], excludeIfPresent: "pin" });
    await lab.load(insert(1, ROW));
    expect(await lab.rows()).toEqual([{ ID: "1", CARD_NO: "4111", PHONE1: "555" }]);
  });
});

describe("a correct exclusion does not stop", () => {
  const rule = { source: "SHOP.ITEM", excludeColumns: "PIN" };

  test("at a delete, or at a partial update before a record that has the column", async () => {
    const lab = labWith(rule);
    await lab.load(ogg("D", 1, { before: { ID: 9 } }));
    await lab.load(update(2, { ID: 2, PHONE1: "1" }), insert(3, ROW));
    expect((await lab.load(update(4, { ID: 1, PHONE1: "2" }))).staged).toBe(1);
  });

  test.each(["merged", "held"])("at a partial update of a table whose %s rows have the column", async (state) => {
    const lab = labWith({ source: "SHOP.ITEM", types: state === "held" ? { PASSWORD: "int" } : {} });
    await lab.tryLoad(insert(1, ROW));
    lab.settings.map = [rule];
    await lab.load(update(2, { ID: 1, PHONE1: "1" }));
    expect(await lab.rows()).toEqual([{ ID: "1", CARD_NO: "4111", PHONE1: "1", PASSWORD: "secret" }]);
  });

  test("after the column was dropped", async () => {
    const lab = labWith(rule);
    await lab.load(insert(1, { ID: 1, PIN: 7 }));
    for (const record of [alter(2, "drop column PIN"), insert(3, { ID: 2, PINS: 1 })])
      expect((await lab.tryLoad(record)).errors).toEqual([]);
  });

  test("more than once after the column was dropped without DDL, which looks like a NULL and then a rename", async () => {
    const lab = labWith(rule);
    await lab.load(insert(1, { ID: 1, PIN: 7 }));
    expect((await lab.tryLoad(insert(2, { ID: 2 }))).errors).toEqual([]);
    expect((await lab.tryLoad(insert(3, { ID: 3, NOTE: "a" }))).errors[0]?.fix).toContain("{ NOTE: NOTE }");
    lab.settings.map = [{ ...rule, renameColumns: { NOTE: "NOTE" } }];
    for (const record of [insert(3, { ID: 3, NOTE: "a" }), insert(4, { ID: 4, MORE: "b" })])
      expect((await lab.tryLoad(record)).errors).toEqual([]);
  });
});

test.each([
  ["SHOP.ITEM", ["`renameColumns` names NAM", "`types` names PRCE"]],
  ["SHOP.*", []],
])("other names that %s lacks are pointed out if the entry is one table's", async (source, strays) => {
  const lab = labWith({ source, renameColumns: { NM: "NAME", NAM: "N" }, types: { PRCE: "int", name: "string" } });
  const row = { NM: "a", PRICE: 1 };
  await lab.load(update(1, { ID: 1, PRICE: 2 }), insert(2, { ID: 2, ...row }), insert(3, { ID: 3, ...row }));
  const notices = lab.events.filter(({ type }) => type === "notice").map(({ message }) => message);
  expect(notices).toEqual(strays.map((stray) => expect.stringContaining(stray)));
});

describe("a column that is excluded later", () => {
  test.each(["mirror", "history", "append"])(
    "leaves a quiet %s table, and no re-merge brings it back",
    async (mode) => {
      const lab = labWith({ mode, renameColumns: { NM: "NAME" } });
      await lab.load(insert(1, { ID: 1, PIN: 1234, NM: "a" }));
      lab.settings.map[0].excludeColumns = ["pin", "NM"];
      const columns = async () => Object.keys((await lab.rows())[0]).filter((name) => name === name.toUpperCase());
      await lab.load();
      expect(await columns()).toEqual(["ID"]);
      dropTable(lab);
      await remerge(lab);
      expect(await columns()).toEqual(["ID"]);
    },
  );

  test("is not taken for its twin in another letter case, or for a column that is renamed to it", async () => {
    const lab = labWith({ excludeColumns: ["pin", "A"], renameColumns: { B: "A" } });
    await lab.load(insert(1, { ID: 1, pin: 1, PIN: 2, A: 3, B: 4 }));
    await lab.load(update(2, { ID: 1 }));
    expect(await lab.rows()).toEqual([{ ID: "1", PIN: "2", A: "4" }]);
  });

  test.each([{}, { NM: "LABEL" }])(
    "leaves under its earlier name when the renames become %j",
    async (renameColumns) => {
      const lab = labWith({ source: "SHOP.ITEM", renameColumns: { NM: "NAME" } });
      await lab.load(insert(1, { ID: 1, NM: "a" }));
      lab.settings.map = [{ source: "SHOP.ITEM", excludeColumns: "nm", renameColumns }];
      await lab.load();
      expect(await lab.rows()).toEqual([{ ID: "1" }]);
      dropTable(lab);
      await remerge(lab);
      expect(await lab.rows()).toEqual([{ ID: "1" }]);
      await lab.load(update(2, { ID: 1, NAME: "another column" }));
      await lab.load(update(3, { ID: 1 }));
      expect(await lab.rows()).toEqual([{ ID: "1", NAME: "another column" }]);
    },
  );

  test("leaves under its own name too, if it was renamed after its first load", async () => {
    const lab = labWith({});
    await lab.load(insert(1, { ID: 1, NM: "a" }));
    lab.settings.map = [{ renameColumns: { NM: "NAME" } }];
    await lab.load(insert(2, { ID: 2, NM: "b" }));
    lab.settings.map[0].excludeColumns = "NM";
    await lab.load();
    expect(await lab.rows()).toEqual([{ ID: "1" }, { ID: "2" }]);
  });

  test.each(["with", "after"])("leaves when it is excluded %s the loss of the stage", async (when) => {
    const first = labWith({});
    await first.load(insert(1, { ID: 1, PIN: 7, "CARD NO": "4111" }));
    const lab = await takenOver(first, {});
    if (when === "after") await lab.load(update(2, { ID: 1 }));
    lab.settings.map = [{ excludeColumns: ["pin", "CARD NO"] }];
    await lab.load(update(3, { ID: 1 }));
    expect(await lab.rows()).toEqual([{ ID: "1" }]);
  });

  test("leaves when the stage is restored to before it came", async () => {
    const lab = labWith({});
    await lab.load(insert(1, { ID: 1 }));
    const restore = backUp(lab, ".stagemerge");
    await lab.load(update(2, { ID: 1, PIN: 7 }));
    restore();
    lab.settings.map = [{ excludeColumns: "PIN" }];
    await lab.load(insert(3, { ID: 2, PIN: 8 }));
    expect(await lab.rows()).toEqual([{ ID: "1" }, { ID: "2" }]);
  });

  test("stays if it was in a table that another tool made", async () => {
    const lab = labWith({ excludeColumns: "THEIRS" });
    await lab.use(async (stagemerge) => {
      const { engine } = await stagemerge.withEngine();
      await engine.create(
        TABLE,
        ["ID", "THEIRS"].map((name) => ({ name, type: "string" })),
      );
    });
    await lab.load(insert(1, { ID: 1, THEIRS: "y" }));
    await lab.load(update(2, { ID: 1, THEIRS: "z" }));
    expect(await lab.rows()).toEqual([{ ID: "1", THEIRS: null }]);
  });
});
