import fc from "fast-check";
import { expect, test } from "vitest";
import { daysOf, formatDate } from "../../src/model/values/calendar.js";
import { formatTimestamp } from "../../src/model/values/time.js";

const isoDate = (days: number): string => new Date(days * 86_400_000).toISOString().slice(0, -14);

test("every day of a 400-year cycle, and days far from it, are as JavaScript's Date has them", () => {
  const cycle = Array.from({ length: 146_100 }, (_, at) => at - 30_000);
  const far = fc.sample(fc.integer({ min: -99_000_000, max: 99_000_000 }), { seed: 1, numRuns: 5000, unbiased: true });
  const isWrong = (days: number): boolean => {
    const [, year, month, day] = /^(.+)-(\d\d)-(\d\d)$/.exec(isoDate(days)).map(Number);
    return formatDate(days) !== isoDate(days) || daysOf(year, month, day) !== days;
  };
  expect([...cycle, ...far, -719_528, -719_529, 2_932_896, 2_932_897].filter(isWrong)).toEqual([]);
});

test.each([
  [1900, 2, 29],
  [2023, 2, 29],
  [2024, 4, 31],
  [2024, 0, 1],
  [2024, 13, 1],
  [2024, 1, 0],
])("there is no day %i-%i-%i", (year, month, day) => {
  expect(daysOf(year, month, day)).toBeUndefined();
});

test("a time is spelled the same from a number and from a bigint, also before 1970", () => {
  const property = fc.property(fc.maxSafeInteger(), (micros) => {
    const below = ((micros % 1000) + 1000) % 1000;
    const millis = Number((BigInt(micros) - BigInt(below)) / 1000n);
    const expected = new Date(millis).toISOString().replace("Z", `${String(below).padStart(3, "0")}Z`);
    expect([formatTimestamp(micros), formatTimestamp(BigInt(micros))]).toEqual([expected, expected]);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});
