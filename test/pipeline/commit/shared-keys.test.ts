import { describe, expect, test, vi } from "vitest";
import { LoadLab } from "../../app/initial-load/support.js";
import { Lab, ogg } from "../../support/lab.js";
import { dropTable, insert, labWith, remerge, takenOver, update } from "../records.js";

const UNNAMED = { primary_keys: undefined };
const row = (ID: number, R: string) => ({ ID, R });
const remove = (pos: number, before: object) => ogg("D", pos, { before });
const move = (pos: number, ID: number, from: string, to: string, xid = "t") => ({
  ...update(pos, row(ID, to), row(ID, from)),
  xid,
  csn: xid,
});
const snapshotRow = (scn: number, after: object) => ({
  op: "r",
  after,
  source: { connector: "oracle", schema: "SHOP", table: "ITEM", scn: String(scn), snapshot: "true" },
});

const valuesOf = async (lab: Lab) => (await lab.rows()).map(({ ID, R }) => [ID, R]).sort();

async function holdOf(lab: Lab, ...records: object[]) {
  const { errors } = await lab.tryLoad(...records);
  expect(errors).toMatchObject([{ kind: "held" }]);
  return `${errors[0].message} ${errors[0].fix}`;
}

describe.each(["mirror", "soft-delete", "history"])("in mode %s", (mode) => {
  test.each([{}, UNNAMED])(
    "keys that are changed to a shared column hold the table until set back: %j",
    async (named) => {
      const lab = labWith({ mode, keys: "ID" });
      await lab.load(insert(1, row(1, "x"), named), insert(2, row(2, "x"), named));
      lab.settings.map = [{ mode, keys: "R" }];
      expect(await holdOf(lab, insert(3, row(3, "y"), named))).toContain("2 rows have R = x");
      expect(await lab.rows()).toHaveLength(2);
      lab.settings.map = [{ mode, keys: "ID" }];
      await lab.load();
      expect(await lab.rows()).toHaveLength(3);
    },
  );

  test("rows that are gone do not count", async () => {
    const lab = labWith({ mode });
    await lab.load(insert(1, row(1, "x")), remove(2, row(1, "x")), insert(3, row(2, "x")));
    lab.settings.map = [{ mode, keys: "R" }];
    await lab.load(remove(4, row(2, "x")));
    await lab.load(insert(5, row(3, "x")));
    expect(await valuesOf(lab)).toContainEqual(["3", "x"]);
  });
});

test("keys that the rows of a table share hold it when it is taken over", async () => {
  const first = new Lab();
  await first.load(insert(1, row(1, "x")), insert(2, row(2, "x")));
  const lab = await takenOver(first, { keys: "R" });
  expect(await holdOf(lab, update(3, row(1, "x")))).toMatch(/2 rows have R = x.*`keys: \[ID\]`/);
  expect(await lab.rows()).toEqual(await first.rows());
});

test("the rows that a wrong key left behind are removed by the printed fix", async () => {
  const lab = labWith({ keys: ["ID", "R"] });
  await lab.load(insert(1, row(1, "x")), update(2, row(1, "y")));
  lab.settings.map = [{ keys: "ID" }];
  expect(await holdOf(lab, insert(3, row(2, "z")))).toMatch(/`stagemerge drop \S+` and run `stagemerge remerge/);
  dropTable(lab);
  await remerge(lab);
  await lab.load();
  expect((await valuesOf(lab)).join(" ")).toBe("1,y 2,z");
});

describe.each([
  ["in one merge", (records: object[]) => [records]],
  ["in a merge each", (records: object[]) => records.map((record) => [record])],
])("%s", (_, cut) => {
  test.each([
    ["an insert", [insert(1, row(1, "x")), insert(2, row(2, "x"))]],
    ["an insert without a position", [1, 2].map((id) => insert(id, row(id, "x"), { pos: undefined }))],
    ["an update of another row", [insert(1, row(1, "x")), update(2, row(2, "x"))]],
    ["a second row of one snapshot", [snapshotRow(5, row(1, "x")), snapshotRow(5, row(2, "x"))]],
    ["a second insert at one position", [1, 2].map((id) => insert(1, row(id, "x"), UNNAMED))],
  ])("%s onto a live key holds the table, and the right key loses nothing", async (name, records) => {
    const lab = labWith({ keys: "R" });
    const loads = cut(records);
    for (const load of loads.slice(0, -1)) await lab.load(...load);
    const hold = await holdOf(lab, ...(loads.at(-1) as object[]));
    expect(hold, name).toMatch(/ID = 1 has R = x, and so has the row with ID = 2 at .*\.jsonl:\d/);
    lab.settings.map = [{ keys: "ID" }];
    await lab.load();
    expect((await valuesOf(lab)).join(" ")).toBe("1,x 2,x");
  });

  const [one, two] = [insert(1, row(1, "x")), insert(2, row(2, "y"))];
  test.each([
    ["repeats", [one, remove(2, row(1, "x")), insert(3, row(2, "x")), one], "2,x"],
    ["late records", [insert(3, row(2, "x")), remove(2, row(1, "x")), one], "2,x"],
    ["a key shift", [one, two, move(3, 1, "x", "y"), move(4, 2, "y", "z"), insert(5, row(3, "x"))], "1,y 2,z 3,x"],
    ["a change of the records' own key", [one, update(2, row(2, "x"), row(1, "x"))], "2,x"],
    ["a truncate", [one, ogg("T", 2), insert(3, row(2, "x"))], "2,x"],
    [
      "a second snapshot",
      [snapshotRow(5, row(1, "x")), snapshotRow(5, row(1, "x")), snapshotRow(9, row(2, "x"))],
      "2,x",
    ],
    [
      "records that name all columns as their key",
      [one, update(2, row(2, "x"))].map((record) => ({ ...record, primary_keys: ["ID", "R"] })),
      "2,x",
    ],
  ])("a unique key meets %s without a hold", async (_, records, expected) => {
    const lab = labWith({ keys: "R" });
    for (const load of cut(records)) await lab.load(...load);
    expect((await valuesOf(lab)).join(" ")).toBe(expected);
  });

  test.each(["an export", "a table that is taken over"])("a stream may begin before %s", async (start) => {
    const rule = { keys: "R", types: { ID: "bigint" } };
    const records = [one, remove(2, row(1, "x")), insert(3, row(2, "x"))];
    const first = new LoadLab({ map: [rule] });
    if (start === "an export") await first.snapshot({ exports: [first.file("SHOP.ITEM.csv", "ID,R\n2,x\n")] });
    else await first.load(...records);
    const lab = start === "an export" ? first : await takenOver(first, rule);
    for (const load of cut(records)) await lab.load(...load);
    expect(await valuesOf(lab)).toEqual([["2", "x"]]);
  });
});

test("a row that was loaded before a change was committed collides with it", async () => {
  const lab = new LoadLab({ map: [{ keys: "R", types: { ID: "bigint" } }] });
  await lab.snapshot({ exports: [lab.file("SHOP.ITEM.csv", "ID,R\n1,x\n")] });
  expect(await holdOf(lab, insert(1, row(2, "x"), { op_ts: "2999-01-01 00:00:00" }))).toContain("ID = 1 has R = x");
});

test("a row that is moved onto a live key holds the table once its transaction has ended", async () => {
  const lab = labWith({ keys: "R" });
  await lab.load(insert(1, row(1, "x")), insert(2, row(2, "y")));
  expect(await holdOf(lab, move(3, 2, "y", "x"), insert(4, row(3, "z")))).toContain("ID = 1 has R = x");
});

test("a hold for a delete that is only late ends when it comes", async () => {
  const lab = labWith({ keys: "R" });
  await holdOf(lab, insert(1, row(1, "x")), insert(3, row(2, "x")));
  await lab.load(remove(2, row(1, "x")));
  expect(await valuesOf(lab)).toEqual([["2", "x"]]);
});

test("a table whose keys are those of its records is not read", async () => {
  const lab = labWith({ keys: "ID" });
  await lab.load(insert(1, row(1, "x")));
  await lab.use(async (stagemerge) => {
    const { engine } = await stagemerge.withEngine();
    const spies = [vi.spyOn(engine, "query"), vi.spyOn(engine, "lookUp"), vi.spyOn(engine, "merge")];
    await stagemerge.load([lab.write([insert(2, row(2, "x"))])]);
    expect(spies.map(({ mock }) => mock.calls.length > 0)).toEqual([false, false, true]);
  });
});
