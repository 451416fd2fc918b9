import fc from "fast-check";
import { expect, test } from "vitest";
import type { Column, ColumnType } from "../../../src/model/column.js";
import { KeyRanges } from "../../../src/pipeline/commit/key-ranges.js";
import { Lake, put, TABLE } from "./lake.js";

const LONG = "x".repeat(30);

/** Each type's keys rise, and lie as close together as statistics find it hard to tell apart. */
const KEYS: Partial<Record<ColumnType, string[]>> = {
  bigint: [-9007199254740993n, -1n, 0n, 7n, 2n ** 53n, 2n ** 53n + 1n, 2n ** 63n - 2n, 2n ** 63n - 1n].map(String),
  "decimal(38,20)": [
    "-1.5",
    "0",
    "0.00000000000000000001",
    "1",
    "1.00000000000000000001",
    "2",
    "99999999999999999.5",
    "100000000000000000",
  ],
  string: ["", "a", `${LONG}a`, `${LONG}aaaa`, `${LONG}aaab`, `${LONG}￥`, `${LONG}😀`, "😀"],
  date: [
    "0001-01-01",
    "1582-10-04",
    "1969-12-31",
    "1970-01-01",
    "2026-03-01",
    "2026-03-02",
    "9999-12-30",
    "9999-12-31",
  ],
  timestamp: [
    "0001-01-01T00:00:00.000000",
    "1969-12-31T23:59:59.999999",
    "1970-01-01T00:00:00.000001",
    "2026-03-01T09:00:00.000001",
    "2026-03-01T09:00:00.000999",
    "2026-03-01T09:05:00.000000",
    "9999-12-31T23:59:59.999998",
    "9999-12-31T23:59:59.999999",
  ].map((time) => `${time}Z`),
};

test.each(Object.entries(KEYS))("no file that holds a changed %s key is skipped", async (type, keys) => {
  const columns = [
    { name: "id", type },
    { name: "round", type: "int" },
  ] as Column[];
  const lake = await Lake.open(undefined, { deletionVectors: true });
  await lake.engine.create(TABLE, columns);
  const merge = (changed: string[], round: number) => {
    const ranges = new KeyRanges(columns.slice(0, 1));
    for (const key of changed) ranges.add(0, key);
    return lake.merge(
      columns,
      changed.map((key) => put(key, String(round))),
      { keys: ranges.result() },
    );
  };
  for (let at = 0; at < keys.length; at += 2) await merge(keys.slice(at, at + 2), 0);
  for (const [round, changed] of fc
    .sample(fc.subarray(keys, { minLength: 1, maxLength: 3 }), { seed: 1, numRuns: 12 })
    .entries())
    expect(await merge(changed, round), changed.join()).toMatchObject({ updated: changed.length, inserted: 0 });
});
