import { describe, expect, test } from "vitest";
import { Lab, ogg } from "../../support/lab.js";
import { alter, insert, labWith, mysqlInsert, mysqlStatement, update } from "../records.js";

const GOLDENGATE = { source: "SHOP.ITEM", excludeColumns: ["CARD_NO"] };
const DEBEZIUM = { source: "shop.item", keys: ["id"], excludeColumns: ["card_no"] };
const UNSENT = "__debezium_unavailable_value";
const WHOLE = { ID: 1, NAME: "a", CARD_NO: "4111" };
const FIRST = mysqlInsert(1, { id: 1, card_no: "4111" });

const mysqlUpdate = (pos: number, after: object) => ({ ...mysqlInsert(pos, after), op: "u" });
const on = (table: string, record: object) => ({
  ...record,
  source: { ...(record as { source: object }).source, table },
});
const stopOf = async (lab: Lab, ...records: object[]) => (await lab.tryLoad(...records)).errors[0]?.message;

describe("a renamed column stops the run", () => {
  test.each([
    [
      "an insert without the excluded one",
      GOLDENGATE,
      [insert(1, WHOLE), insert(2, { ID: 2 }), insert(3, { ID: 3, PAN: "4" })],
    ],
    [
      "a placeholder in an insert",
      DEBEZIUM,
      [FIRST, mysqlInsert(2, { id: 2, card_no: UNSENT }), mysqlUpdate(3, { id: 2, PAN: "4" })],
    ],
    [
      "a partial update that has staged it",
      GOLDENGATE,
      [insert(1, WHOLE), update(2, { ID: 1, PAN: "4" }), insert(3, { ID: 3, PAN: "4" })],
    ],
    [
      "DDL has dropped and added the excluded one",
      GOLDENGATE,
      [
        insert(1, WHOLE),
        alter(2, "drop column CARD_NO"),
        alter(3, "add (CARD_NO varchar2(9))"),
        insert(4, { ID: 3, PAN: "4" }),
      ],
    ],
    [
      "a skipped table with a shadow table's name",
      DEBEZIUM,
      [
        FIRST,
        on("_item_old", mysqlStatement(2, "CREATE TABLE _item_old (id int primary key)")),
        mysqlInsert(3, { id: 2, PAN: "4" }),
      ],
    ],
  ])("after %s", async (_, rule, records) => {
    expect(await stopOf(labWith(rule), ...records)).toContain("PAN is new");
  });

  test("after an unrelated table with a shadow table's name, whose own stop is answered in its own entry", async () => {
    const lab = new Lab({ map: [DEBEZIUM, { source: "shop.*", keys: ["id"] }] });
    const records = [FIRST, on("_item_new", mysqlInsert(2, { id: 1, qty: 1 }))];
    expect((await lab.tryLoad(...records)).errors[0]).toMatchObject({
      message: expect.stringMatching(/_item_new.*shadow table of bronze.shop.item/),
      fix: expect.stringContaining("{ qty: qty }` in the entry for shop.*"),
    });
    lab.settings.map[1].renameColumns = { qty: "qty" };
    await lab.load(...records);
    expect(await stopOf(lab, mysqlInsert(3, { id: 2, qty: "4" }))).toContain("qty is new");
  });
});

test("a column stays excluded when its letter case changes within a run", async () => {
  const lab = labWith(DEBEZIUM);
  await lab.load(FIRST, mysqlInsert(2, { id: 2, CARD_NO: "4222" }));
  expect(await lab.rows()).toEqual([{ id: "1" }, { id: "2" }]);
});

describe("correct input does not stop", () => {
  const wildcard = { ...GOLDENGATE, source: "SHOP.*" };
  const cart = (pos: number, fields = {}) =>
    ogg("I", pos, { after: { ID: 1, CART_NO: 5 }, table: "SHOP.CART", ...fields });

  test.each([
    ["a placeholder in the first update", DEBEZIUM, [[mysqlUpdate(1, { id: 1, card_no: UNSENT })]]],
    ["a placeholder beside a new column", DEBEZIUM, [[FIRST, mysqlUpdate(2, { id: 1, card_no: UNSENT, note: "n" })]]],
    ["a similar column, after another table had the name", wildcard, [[insert(1, WHOLE)], [cart(2)]]],
    [
      "a similar column, just before a record has the name",
      wildcard,
      [[update(1, { ID: 1, CART_NO: 5 }), insert(2, WHOLE)]],
    ],
    ["a similar key", wildcard, [[cart(1, { primary_keys: ["CART_NO"] })]]],
    [
      "a new column that a nearby row has beside the excluded one",
      GOLDENGATE,
      [[insert(1, WHOLE), insert(2, { ID: 2, NOTE: "n" }), insert(3, { ...WHOLE, ID: 3, NOTE: "n" })]],
    ],
    [
      "a new column after a repeat from before a drop",
      GOLDENGATE,
      [
        [insert(1, WHOLE), alter(2, "drop column CARD_NO")],
        [insert(1, WHOLE), insert(3, { ID: 3, NOTE: "n" })],
      ],
    ],
    [
      "a first delete, where no key is known",
      { ...DEBEZIUM, keys: undefined, mode: "append" },
      [[{ ...FIRST, op: "d", after: null, before: { id: 9 } }]],
    ],
  ])("at %s", async (_, rule, runs) => {
    const lab = labWith(rule);
    for (const records of runs) expect(await stopOf(lab, ...records)).toBeUndefined();
  });
});

test("a column that an earlier run or a nearby row has is not called stray", async () => {
  const lab = labWith({ source: "SHOP.ITEM", types: { N: "int" } });
  await lab.load(insert(1, { ID: 1 }), insert(2, { ID: 2, N: 1 }));
  await lab.load(insert(3, { ID: 3 }));
  expect(lab.events.filter(({ type }) => type === "notice")).toEqual([]);
});
