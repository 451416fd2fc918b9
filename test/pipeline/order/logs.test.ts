import { describe, expect, test } from "vitest";
import { Lab, ogg } from "../../support/lab.js";
import { at, insert, keyed, mysql, read, rowsOf, sent, TABLE, update } from "./records.js";

const beginEpoch = (lab: Lab, options = {}) => lab.use((stagemerge) => stagemerge.beginEpoch(options));

/** The nth transaction sets row 1 to n. */
const nth = (n: number) => (n === 1 ? insert(1, "1") : update(1, String(n - 1), String(n)));

describe("a MySQL failover with GTIDs", () => {
  const gtid = (server_id: number, number: number) => ({ server_id, gtid: `0000-000${server_id}:${number}` });
  const onPrimary = (n: number) => mysql(nth(n), n, { file: "bin.000007", pos: n * 100, ...gtid(1, n) });
  /** The replica has the first three from the primary, and makes the others itself. */
  const onReplica = (n: number) =>
    mysql(nth(n), n, { file: "bin.000002", pos: n * 90, ...(n <= 3 ? gtid(1, n) : gtid(2, n - 3)) });

  test("goes on by itself, passes over what the replica sends again, and fails back", async () => {
    const lab = keyed({ mode: "append" });
    await lab.load(...sent(1, [1, 2].map(onPrimary)));
    await lab.load(...sent(60, [2, 3, 4, 5].map(onReplica)));
    await lab.load(...sent(120, [mysql(nth(6), 6, { file: "bin.000008", pos: 4, ...gtid(1, 4) })]));
    await lab.load(...sent(1, [1, 2].map(onPrimary)), ...sent(60, [4, 5].map(onReplica)));
    expect(await rowsOf(lab)).toEqual(["1 1", "1 2", "1 3", "1 4", "1 5", "1 6"]);
  });

  test("leaves a late record of the old primary below the new one's changes", async () => {
    const lab = keyed();
    const [first, late, third] = sent(1, [1, 2, 3].map(onPrimary));
    await lab.load(first, third, ...sent(60, [onReplica(4)]));
    await lab.load(late);
    expect(await rowsOf(lab)).toEqual(["1 4"]);
  });

  test("takes an incremental snapshot as the table's first records from the replica", async () => {
    const lab = keyed();
    const source = { ...onReplica(4).source, snapshot: "incremental" };
    await lab.load(...sent(1, [1, 2, 3].map(onPrimary)));
    await lab.load(...sent(60, [mysql(read(1, "4"), 60, source)]));
    expect(await rowsOf(lab)).toEqual(["1 4"]);
    await lab.load(...sent(1, [1, 2, 3].map(onPrimary)), ...sent(70, [onReplica(5)]));
    expect(await rowsOf(lab)).toEqual(["1 5"]);
  });

  test("takes the rest of a transaction that the primary sent in part", async () => {
    const lab = keyed({ mode: "append" });
    const rest = { ...onReplica(3), ...insert(2, "rest") };
    await lab.load(...sent(1, [1, 2, 3].map(onPrimary)));
    await lab.load(...sent(60, [onReplica(3), { ...rest, source: { ...rest.source, row: 1 } }]));
    expect(await rowsOf(lab)).toEqual(["1 1", "1 2", "1 3", "2 rest"]);
  });

  test("knows a transaction that the replica has further on in a file of the same name", async () => {
    const lab = keyed({ source: "shop.item", mode: "append" });
    const withSource = (n: number, source: object) => ({
      ...onPrimary(n),
      source: { ...onPrimary(n).source, ...source },
    });
    const from = (pos: number) => [withSource(1, { pos, table: "unmapped" }), withSource(2, { pos: pos + 10 })];
    await lab.load(...sent(1, [...from(100), ...from(900), withSource(3, { pos: 950 })]));
    expect(await rowsOf(lab)).toEqual(["1 2", "1 3"]);
  });

  test("stops where the GTIDs were reset", async () => {
    const lab = keyed();
    await lab.load(...[1, 2, 3].map(onPrimary));
    const reset = mysql(nth(4), 600, { pos: 4, ...gtid(1, 1) });
    expect((await lab.tryLoad(reset)).errors[0]?.fix).toContain("`stagemerge epoch`");
    await beginEpoch(lab);
    await lab.load(reset);
    expect(await rowsOf(lab)).toEqual(["1 4"]);
  });
});

test("without GTIDs a failover stops before its first change, even within the same second", async () => {
  const lab = keyed();
  await lab.load(...[1, 2].map((n) => mysql(nth(n), 1, { file: "bin.000007", pos: n * 100 })));
  const replica = [3, 4].map((n) => mysql(nth(n), 1, { pos: n * 100, server_id: 2 }));
  expect(await lab.tryLoad(...replica)).toMatchObject({
    staged: 0,
    errors: [{ message: expect.stringContaining("on server 2, and not on 1") }],
  });
  await beginEpoch(lab);
  await lab.load(...replica);
  expect(await rowsOf(lab)).toEqual(["1 4"]);
});

test("two connectors are not mixed in one table", async () => {
  const lab = keyed();
  await lab.load(mysql(insert(1, "east"), 1, { pos: 100, name: "east" }));
  const { errors } = await lab.tryLoad(mysql(insert(1, "west"), 2, { pos: 200, name: "west" }));
  expect(errors[0]?.message).toContain(`the connector west, and ${TABLE} is filled by east`);
  expect(await rowsOf(lab)).toEqual(["1 east"]);
});

describe("a wrong time", () => {
  const YEAR = 365 * 86_400;
  const change = (pos: number, second: number) =>
    ogg("U", pos, { after: { ID: 1, V: String(pos) }, op_ts: new Date(at(second)).toISOString() });
  const log = (wrongBy: number) => [10, 20, 30, 40, 50].map((pos) => change(pos, pos + (pos === 50 ? wrongBy : 0)));

  test.each([-YEAR, 86_400, 100 * YEAR])("of %i seconds neither invents a new log nor hides one", async (wrongBy) => {
    const lab = new Lab();
    await lab.load(...log(wrongBy));
    await lab.load(change(45, 45), change(15, 15));
    expect((await lab.tryLoad(change(1, 600))).errors[0]?.message).toContain("falls back from 50 to 1");
    expect(await lab.rows()).toEqual([{ ID: "1", V: "50" }]);
  });

  test("that nothing outvotes stops a late record, and `epoch --same` lets it in until the log moves on", async () => {
    const lab = new Lab();
    await lab.load(change(20, -YEAR));
    expect((await lab.tryLoad(change(10, 10))).errors[0]?.fix).toContain(`stagemerge epoch ${TABLE} --same`);
    await beginEpoch(lab, { table: TABLE, same: true });
    await lab.load(change(10, 10));
    expect(await lab.rows()).toEqual([{ ID: "1", V: "20" }]);
    await lab.load(change(30, 30));
    expect((await lab.tryLoad(change(1, 600))).errors).toHaveLength(1);
  });

  test("on a truncate leaves the ends of earlier versions alone", async () => {
    const lab = new Lab({ map: [{ mode: "history" }] });
    await lab.load(change(10, 10), change(20, 20));
    await lab.load(ogg("T", 30, { op_ts: new Date(at(-YEAR)).toISOString() }));
    expect(await lab.rows(TABLE, ["_cdc_valid_to"])).toMatchObject([
      { V: "10", _cdc_valid_to: "2026-03-01T09:00:20.000000Z" },
      { V: "20", _cdc_valid_to: "2025-03-01T09:00:00.000000Z" },
    ]);
  });
});

test("a statement that waited for its commit is late, and no new log", async () => {
  const lab = keyed();
  await lab.load(mysql(insert(1, "a"), 1, { pos: 100 }), mysql(insert(3, "long"), 2, { pos: 300 }));
  await lab.load(mysql(insert(2, "quick"), 40, { pos: 200 }));
  expect(await rowsOf(lab)).toEqual(["1 a", "2 quick", "3 long"]);
});

test("a new binlog within the hour stops at a row that a higher position has changed", async () => {
  const lab = keyed();
  await lab.load(mysql(insert(1, "a"), 1, { file: "bin.000004", pos: 100 }));
  const { errors } = await lab.tryLoad(mysql({ ...update(1, "a", "z"), before: null }, 600, { pos: 100 }));
  expect(errors[0]?.fix).toContain("`stagemerge epoch`");
});

test("in the hour that a zone has twice, the positions tell which pass a time is of", async () => {
  const lab = new Lab({ timeZone: "Europe/Berlin", map: [{ mode: "history" }] });
  for (const [index, time] of ["02:10", "02:50", "02:05", "02:55"].entries())
    await lab.load(ogg("U", index + 1, { after: { ID: 1, V: index }, op_ts: `2025-10-26 ${time}:00.000000` }));
  const versions = await lab.rows(TABLE, ["_cdc_valid_from"]);
  expect(versions.map((row) => row._cdc_valid_from?.slice(11, 16))).toEqual(["00:10", "00:50", "01:05", "01:55"]);
});
