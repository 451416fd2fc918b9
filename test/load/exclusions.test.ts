import { describe, expect, test } from "vitest";
import { dropTable, insert, labWith, remerge, takenOver, update } from "./records.js";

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

  test("is not seen in a table that only lacks the column, or has others like it", async () => {
    const lab = labWith({ excludeColumns: ["SSN", "PHONE2", "PAN", "PASSWORD", "PASSWORDS"], excludeIfPresent: "pin" });
    await lab.load(insert(1, ROW));
    expect(await lab.rows()).toEqual([{ ID: "1", CARD_NO: "4111", PHONE1: "555" }]);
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

  test("stays if another tool has filled it", async () => {
    const first = labWith({});
    await first.load(insert(1, { ID: 1, THEIRS: "x" }));
    const lab = await takenOver(first, { excludeColumns: "THEIRS" });
    await lab.load(update(2, { ID: 1, THEIRS: "y" }));
    expect(await lab.rows()).toEqual([{ ID: "1", THEIRS: "x" }]);
  });
});
