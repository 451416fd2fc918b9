import { describe, expect, test } from "vitest";
import { Lab } from "../../support/lab.js";
import { at, insert, keyed, mysql, postgres, remove, rowsOf, sent, TABLE, update } from "./records.js";

describe("the equal rows of one COPY", () => {
  const copy = [insert(1, "a"), insert(1, "a"), insert(2, "b"), insert(1, "a")].map((row) =>
    postgres(row, 1, [90, 100]),
  );
  const from = (first: number) =>
    copy.map((record, index) => ({ ...record, transaction: { id: "7:100", total_order: first + index } }));
  const numbered = from(1);
  const next = postgres(insert(3, "c"), 2, [110, 120]);
  const elsewhere = postgres(insert(9, "z"), 1, [90, 105], { table: "unmapped" });
  const unwrap = ({
    op,
    after,
    source: { schema, table, lsn, sequence },
  }: (typeof copy)[number] & { op?: string; after?: object }) => ({
    ...after,
    __deleted: "false",
    __op: op,
    __schema: schema,
    __table: table,
    __lsn: lsn,
    __sequence: sequence,
  });
  const unwrapped = [...copy, elsewhere, ...copy, next].map((record, index) => ({
    ...unwrap(record),
    __ts_us: at(1) * 1000 + 37 * index + 1,
  }));
  const ALL = ["1 a", "1 a", "1 a", "2 b", "3 c"];

  test.each([
    ["in one file, loaded twice", [[...copy, next], copy]],
    ["cut in the middle", [sent(1, copy).slice(0, 1), [...sent(1, copy).slice(1), next]]],
    ["sent again after a crash", [sent(1, [...copy, next]), sent(60, [...copy, next])]],
    ["cut, with times in milliseconds", [...copy, next].map((record, index) => [{ ...record, ts_ms: 1e12 + index }])],
    ["with a stall among equal rows", [[...sent(1, copy.slice(0, 1)), ...sent(3, [...copy.slice(1), next])]]],
    ["sent again after a quick restart", [[...sent(1, copy.slice(0, 3)), ...sent(3, [...copy, next])]]],
    ["sent in part, and then whole", [sent(1, copy.slice(0, 2)), sent(60, [...copy, next])]],
    ["with each message doubled", [sent(1, [...copy, next]).flatMap((record) => [record, record])]],
    ["numbered, in any order", [numbered.slice(2), [next], numbered, numbered.slice(1, 2)]],
    ["numbered anew after a restart", [sent(1, from(5).slice(0, 2)), sent(60, [...from(1), next]), sent(90, from(1))]],
    ["numbered anew, and the old ones late", [sent(60, [...from(1), next]), sent(1, from(3))]],
    ["sent again at once, as a skipped table shows", [sent(1, [...copy, elsewhere, ...copy, next])]],
    ["sent again at once, unwrapped and without the connector's name", [unwrapped]],
  ])("all count once: %s", async (_, loads) => {
    const lab = new Lab({ map: [{ source: "shop.item", mode: "append" }] });
    for (const records of loads) await lab.load(...records);
    expect(await rowsOf(lab)).toEqual(ALL);
    await lab.use((stagemerge) => stagemerge.remerge(TABLE));
    expect(await rowsOf(lab)).toEqual(ALL);
  });
});

describe("a compressed transaction, whose statements share a position and count their rows anew", () => {
  const statements = [
    [insert(1, "a"), insert(2, "a")],
    [update(2, "a", "b")],
    [update(1, "a", "b"), update(2, "b", "a")],
    [update(2, "a", "b")],
    [remove(1, "b")],
  ];
  const records = statements.flatMap((rows) => rows.map((change, row) => mysql(change, 1, { pos: 500, row })));

  test.each([1, 2, 4, 5])("keeps its order when it is cut after %i records, and sent again", async (cut) => {
    const lab = keyed({ mode: "history" });
    await lab.load(...sent(1, records).slice(0, cut));
    await lab.load(...sent(1, records).slice(cut));
    await lab.load(...sent(60, records));
    const versions = await lab.rows(TABLE, ["_cdc_valid_to"]);
    expect(versions).toHaveLength(6);
    expect(versions.filter((row) => row._cdc_valid_to === null)).toMatchObject([{ id: "2", v: "b" }]);
  });

  const unwrapped = (v: string, row: number, micros?: number) => ({
    ...{ id: 2, v, __op: "u", __deleted: "false", __db: "shop", __table: "item" },
    ...{ __file: "b.000001", __pos: 500, __row: row, __ts_us: micros && at(1) * 1000 + micros },
  });

  test.each([
    ["in one load", [[unwrapped("old", 1, 1), unwrapped("new", 0, 2)]]],
    ["in two loads", [[unwrapped("old", 1, 1)], [unwrapped("new", 0, 2)]]],
    ["without times of sending", [[unwrapped("old", 1), unwrapped("new", 0)]]],
    ["and the first again", [[unwrapped("old", 1, 1), unwrapped("new", 0, 2)], [unwrapped("old", 1, 1)]]],
    ["unless the lower row was sent first", [[unwrapped("new", 1, 2)], [unwrapped("old", 0, 1)]]],
  ])("keeps the order of updates that have no before image: %s", async (_, loads) => {
    const lab = keyed();
    for (const some of loads) await lab.load(...some);
    expect(await rowsOf(lab)).toEqual(["2 new"]);
    await lab.use((stagemerge) => stagemerge.remerge(TABLE));
    expect(await rowsOf(lab)).toEqual(["2 new"]);
  });
});

test("SQL Server's key change, a delete and an insert with serial numbers 1 and 2, takes the row along", async () => {
  const source = (lsn: number, event_serial_no: number) => ({
    connector: "sqlserver",
    db: "db",
    schema: "shop",
    table: "item",
    commit_lsn: `00000031:0000000${lsn}:0002`,
    change_lsn: `00000031:0000000${lsn}:0001`,
    event_serial_no,
  });
  const lab = keyed();
  await lab.load({ ...insert(1, "a long text"), source: source(1, 1) });
  await lab.load(
    { ...remove(1, "__debezium_unavailable_value"), source: source(2, 1) },
    { ...insert(2, "__debezium_unavailable_value"), source: source(2, 2) },
  );
  expect(await rowsOf(lab)).toEqual(["2 a long text"]);
});
