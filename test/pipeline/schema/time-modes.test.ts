import { expect, test } from "vitest";
import { Lab } from "../../support/lab.js";
import { mysqlInsert, mysqlStatement } from "../records.js";

const create = mysqlStatement(1, "CREATE TABLE item (id int PRIMARY KEY, d date, at datetime(6), t time(6))");
const times = (...counts: number[]) => counts.map((t, index) => mysqlInsert(index + 2, { id: index, t }));
/** 14:30:05 in seconds. */
const AFTERNOON = 52_205;

test.each([
  ["connect", 1e3, "14:30:05.000"],
  ["microseconds", 1e6, "14:30:05.000000"],
  ["adaptive_time_microseconds", 1e6, "14:30:05.000000"],
  ["nanoseconds", 1e9, "14:30:05.000000000"],
] as const)("records without schemas are read in the unit of the mode %s", async (timePrecisionMode, unit, t) => {
  const lab = new Lab({ format: { timePrecisionMode } });
  await lab.load(create, mysqlInsert(2, { id: 1, d: 20513, at: (86_400 + AFTERNOON) * unit, t: AFTERNOON * unit }));
  expect(await lab.rows()).toEqual([{ id: "1", d: "2026-03-01", at: "1970-01-02T14:30:05.000000Z", t }]);
});

test.each([
  [1e3, "may be in milliseconds"],
  [1e9, "is too large for a time of day"],
])("without the mode, a time of day in units of 1/%i s holds the table", async (unit, reason) => {
  await expect(new Lab().load(create, ...times(AFTERNOON * unit))).rejects.toMatchObject({
    kind: "held",
    message: expect.stringContaining(reason),
    fix: expect.stringContaining("timePrecisionMode"),
  });
});

test("without the mode, short and long times in the usual unit load", async () => {
  const lab = new Lab();
  await lab.load(create, ...times(0, 1, -500_000, 30e6, -3_020_399e6, 52_205_000));
  expect((await lab.rows()).map(({ t }) => t)).toEqual([
    "00:00:00.000000",
    "00:00:00.000001",
    "-00:00:00.500000",
    "00:00:30.000000",
    "-838:59:59.000000",
    "00:00:52.205000",
  ]);
});

test.each([{ format: { timePrecisionMode: "connect" } }, { map: [{ types: { at: "timestamp(millis)" } }] }] as const)(
  "%j also corrects the rows from before the hold",
  async (settings) => {
    const lab = new Lab();
    await lab.load(create, mysqlInsert(2, { id: 1, at: 631_152_000_000 }));
    await expect(lab.load(mysqlInsert(3, { id: 2, at: 1_772_355_600_000 }))).rejects.toThrow("may be in milliseconds");
    lab.settings = settings;
    await lab.load();
    expect((await lab.rows()).map(({ at }) => at)).toEqual([
      "1990-01-01T00:00:00.000000Z",
      "2026-03-01T09:00:00.000000Z",
    ]);
  },
);

test("without the mode, a timestamp in too fine a unit names the setting", async () => {
  await expect(new Lab().load(create, mysqlInsert(2, { id: 1, at: 1_772_355_600e9 }))).rejects.toMatchObject({
    fix: expect.stringContaining("timePrecisionMode"),
  });
});
