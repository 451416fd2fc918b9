import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { compareRanks } from "../../src/model/rank.js";
import { parseDeclaredType } from "../../src/model/types/declared-type.js";
import { ConversionError, converterFor } from "../../src/model/types/to-cell.js";
import { parseExact } from "../../src/model/values/exact-json.js";
import { KeyRanges } from "../../src/pipeline/commit/key-ranges.js";

const convert = (type: string, json: string, zone = "UTC") =>
  converterFor(parseDeclaredType(type), zone)(parseExact(json));

test.each([
  ["tinyint", "-128", "-128"],
  ["int", "17520.00", "17520"],
  ["bigint", '"-9223372036854775808"', "-9223372036854775808"],
  ["DECIMAL(5, 2)", "-0.50", "-0.5"],
  ["decimal(5,2)", '".5"', "0.5"],
  ["number(4,-3)", "9.999e6", "9999000"],
  ["decimal(1,0)", "-0.0", "0"],
  ["float", "3.140000104904175", "3.14"],
  ["double", "1E+60", "1e+60"],
  // As Java prints them.
  ["float", "2841415.2", "2841415.3"],
  ["float", "2.4414062E-4", "0.00024414063"],
  ["float", "9.6714065E24", "9.671407e+24"],
  ["double", "3.7881667856223202E25", "3.7881667856223203e+25"],
  ["binary", '"AP_-EA=="', "AP/+EA=="],
  ["date", '"2026-03-01Z"', "2026-03-01"],
  ["date", '"2026-03-01 00:00:00 Europe/London"', "2026-03-01"],
  ["double", "0.10000000000000001", "0.1"],
  ["double", '"NaN"', "NaN"],
  ["double(round)", "0.33333333333333333333333333333333333333", "0.3333333333333333"],
  ["boolean", "0", "false"],
  ["binary", '"AP8"', "AP8="],
  ["binary", '""', ""],
  ["date", '"2026-03-01:00:00:00"', "2026-03-01"],
  ["date", "19439", "2023-03-23"],
  ["timestamp", '"2026-03-01"', "2026-03-01T00:00:00.000000Z"],
  ["timestamp", '"2026-07-01 12:00:00.5 Europe/Berlin"', "2026-07-01T10:00:00.500000Z"],
  ["timestamp", '"1969-12-31T23:59:59.999999-00:30"', "1970-01-01T00:29:59.999999Z"],
  ["timestamp(millis)", "-2208988801000", "1899-12-31T23:59:59.000000Z"],
  ["timestamp(nanos)", "1679581805123456000", "2023-03-23T14:30:05.123456Z"],
])("%s takes %s as %s", (type, json, cell) => {
  expect(convert(type, json)).toBe(cell);
});

test.each([
  ["tinyint", "128"],
  ["bigint", "9223372036854775808"],
  ["bigint", "1.5"],
  ["bigint", "1E+999999999"],
  ["decimal(5,2)", "1.239"],
  ["decimal(5,2)", "1000"],
  ["decimal(5,2)", '"1,5"'],
  ["double", "9007199254740993"],
  ["double", "1e-400"],
  ["float", "16777217"],
  ["boolean", '"Y"'],
  ["binary", '"not base64!"'],
  ["date", '"2026-03-01 00:00:01"'],
  ["date", '"2026-02-30"'],
  ["date", '"2026-03-01 00:00:00 +02:00"'],
  ["date", '"2026-03-01 19:00:00 America/New_York"'],
  ["date", '"2026-03-01 05:30:00+05:30"'],
  ["date", '"2026-03-01 19:00-05"'],
  ["float", "2841415.1"],
  ["binary", '"550e8400e29b41d4a716446655440000"'],
  ["date", "20260301"],
  ["timestamp", '"01/02/2026"'],
  ["timestamp", '"0000-00-00 00:00:00"'],
  ["timestamp", '"2026-03-01 09:00:00 IST"'],
  ["timestamp", "1772355600000"],
  ["timestamp(nanos)", "1679581805123456789"],
])("%s refuses %s", (type, json) => {
  expect(convert(type, json)).toBeInstanceOf(ConversionError);
});

test("a time that a zone has twice is the first, and one that it skipped is refused", () => {
  expect(convert("timestamp", '"2026-10-25 02:30:00"', "Europe/Berlin")).toBe("2026-10-25T00:30:00.000000Z");
  expect(convert("timestamp", '"2026-03-29 02:30:00"', "Europe/Berlin")).toBeInstanceOf(ConversionError);
});

test("ranks compare as numbers, part by part", () => {
  const ranks = ["0", "0.2", "0.10", "1.9", "1.9.0", "1.9.1", "1.10", "1.90000000070000012345", "2.1"];
  expect(ranks.toReversed().sort(compareRanks)).toEqual(ranks);
});

test.each([
  ["string", ["￥", "😀", "a"], "a", "😀"],
  ["bigint", ["9007199254740993", "-1", "9007199254740992"], "-1", "9007199254740993"],
  ["decimal(38,2)", ["10", "9.5", "-0.25"], "-0.25", "10"],
] as const)("%s keys are bounded in the engines' order", (type, cells, low, high) => {
  const ranges = new KeyRanges([{ name: "K", type }]);
  for (const cell of [...cells, null]) ranges.add(0, cell);
  expect(ranges.result()).toEqual([{ name: "K", hasNull: true, range: { low, high } }]);
});

test.each(["Europe/Berlin", "Pacific/Apia", "America/St_Johns"])("every hour of a year in %s", (zone) => {
  for (let hour = 0; hour < 366 * 24; hour++) {
    const local = DateTime.fromMillis(Date.UTC(2011, 0, 2, hour), { zone });
    if (local.getPossibleOffsets()[0].offset !== local.offset) continue;
    const cell = convert("timestamp", `"${local.toFormat("yyyy-MM-dd HH:mm:ss")}"`, zone);
    expect(cell).toBe(local.toUTC().toISO().replace("Z", "000Z"));
  }
});
