import { expect, test } from "vitest";
import { Lab, ogg } from "../../support/lab.js";
import { alter, exactly, insert, remerge, update, valuesOf } from "../records.js";

/** Each change is a batch, a merge takes four, and it reads them two at a time. */
const inGroups = () => new Lab({ stage: { maxBytes: "1B" }, merge: { maxBytes: "800B" } });
const merges = (lab: Lab) => lab.events.filter(({ type }) => type === "merged").length;

test("a merge that reads its batches in groups finds a repeat of an earlier group's change", async () => {
  const lab = inGroups();
  const first = insert(1, { ID: 1, V: "a" });
  const { tables } = await lab.load(first, update(2, { ID: 1, V: "b" }), first, insert(3, { ID: 2, V: "c" }));
  expect([merges(lab), tables["bronze.shop.item"].repeats]).toEqual([1, 1]);
  expect(await valuesOf(lab)).toEqual([
    ["1", "b"],
    ["2", "c"],
  ]);
});

test("a key that grows in a later group also counts for the earlier ones", async () => {
  const lab = inGroups();
  const wider = { primary_keys: ["ID", "PART"] };
  await lab.load(
    insert(1, { ID: 1, PART: 1, V: "a" }),
    insert(2, { ID: 2, PART: 1, V: "b" }),
    insert(3, { ID: 1, PART: 2, V: "c" }, wider),
    ogg("D", 4, { ...wider, before: { ID: 2, PART: 1 } }),
  );
  expect(merges(lab)).toBe(1);
  expect(await valuesOf(lab)).toEqual([
    ["1", "1", "a"],
    ["1", "2", "c"],
  ]);
});

test("what is unusual among many like records has its usual effect", async () => {
  const lab = new Lab({ map: [{ types: { AT: "timestamp" } }] });
  const row = (ID: number, more = {}) => ({ ID, N: "#1.5", AT: "2026-03-01 09:00:00", ...more });
  const cells = (ID: number, more = {}) => ({
    ID: `${ID}`,
    N: "1.5",
    AT: "2026-03-01T09:00:00.000000Z",
    X: null,
    ...more,
  });
  const usual = Array.from({ length: 600 }, (_, index) => index + 1);
  const records = [
    ...usual.map((ID) => insert(ID, row(ID))),
    update(601, row(1, { N: "#0.123456789012" })),
    update(602, row(2, { AT: "2024-02-29 23:59:59.5+01:00" })),
    update(603, row(3, { X: "new" })),
    update(604, row(3, { N: null })),
    update(605, { ID: 4, N: 7 }),
    update(606, row(1000), row(5)),
    alter(607, "rename column N to M"),
    update(608, { ID: 6, M: 8 }),
  ];
  await lab.load(...records.map(exactly));
  const changed = {
    1: { N: "0.123456789012" },
    2: { AT: "2024-02-29T22:59:59.500000Z" },
    3: { N: null, X: "new" },
    4: { N: "7" },
    6: { N: "8" },
  };
  const expected = [...usual.filter((ID) => ID !== 5), 1000].map((ID) => Object.values(cells(ID, changed[ID])));
  expect(await valuesOf(lab)).toEqual(expected);
  lab.settings.merge = { maxBytes: "20KB" };
  await remerge(lab);
  expect(await valuesOf(lab)).toEqual(expected);
});

test.each([
  ["timestamp", '"2026-03-01 09:15:02.000000"'],
  ["timestamp", '"2026-03-01 09:15:02.100000000"'],
  ["decimal(12,4)", "1.0100"],
  ["decimal(12,4)", '"100.00"'],
  ["double", "100.500"],
  ["string", '"a\\\\n\\u0041"'],
])("a row of 60 %s columns like %s that differs from the others only at its end", async (type, json) => {
  const names = Array.from({ length: 60 }, (_, index) => `C${index}`);
  const lab = new Lab({ map: [{ types: Object.fromEntries(names.map((name) => [name, type])) }] });
  const columns = Object.fromEntries(names.map((name) => [name, "@"]));
  const row = (ID: number, last: object) =>
    JSON.stringify(insert(ID, { ID, ...columns, ...last })).replaceAll('"@"', () => json);
  await lab.load(row(1, { N: 1 }), row(2, { N: 1 }), row(3, { N: 10 }), row(4, { N: 1, X: 1 }));
  expect((await lab.rows()).map(({ N }) => N)).toEqual(["1", "1", "10", "1"]);
});

test.each([
  ["metadata", { tags: ["x".repeat(33_000)] }, {}],
  ["a column name", {}, { ["x".repeat(33_000)]: 1 }],
])("records with %s too long for a pattern", async (_, metadata, columns) => {
  const lab = new Lab();
  await lab.load(...[1, 2, 3].map((ID) => insert(ID, { ID, ...columns }, metadata)));
  expect(await lab.rows()).toHaveLength(3);
});
