import { expect, test } from "vitest";
import type { Dialect } from "../../../src/model/change.js";
import { spellingsOf } from "../../../src/sources/database/stream-spellings/spellings-of.js";

function meanings(dialect: Dialect, sqlType: string, cells: string[]): number {
  const column = { name: "c", type: undefined, sqlType };
  const { meaning } = spellingsOf(column, dialect, { typedBy: "values", storedType: "string" });
  return new Set(cells.map((cell) => meaning(cell) ?? expect.unreachable(cell))).size;
}

// The first of each pair is Debezium's, from the log.
test.each<[Dialect, string, string, string]>([
  ["mysql", "json", `[${BigInt(1e300)},1000000000000000,100000000]`, "[1e300, 1e15, 100000000.0]"],
  ["mysql", "json", "0.000010000000000000000818030539140313095458623138256371021270751953125", "0.00001"],
  ["mysql", "json", '["2020-01-02 10:00:00.5","10:00:00"]', '["2020-01-02 10:00:00.500000", "10:00:00.000000"]'],
  ["mysql", "json", '["yv4=","\\u001F"]', '["base64:type15:yv4=", "\\u001f"]'],
  ["postgresql", "hstore", '{"aa":"x","1":"2","b":null}', '{"1":"2","b":null,"aa":"x"}'],
  ["postgresql", "interval", "P0Y5M237DT0H0M3.685737999S", "P0Y5M237DT0H0M3.685738S"],
  ["postgresql", "double precision[]", "[1.9999999999999998E23]", "[2.0E23]"],
])("in %s, the %s %s means the same as %s", (dialect, sqlType, ...cells) => {
  expect(meanings(dialect, sqlType, cells)).toBe(1);
});

test.each<[Dialect, string, string, string]>([
  ["mysql", "json", "18446744073709551615", "18446744073709551614"],
  ["mysql", "json", "9007199254740993", "9007199254740992"],
  ["mysql", "json", "[1,2]", "[2,1]"],
  ["mysql", "json", '"1"', "1"],
  ["mysql", "json", '"1.50"', '"1.5"'],
  ["mysql", "point", '{"wkb":"AQ==","srid":4326}', '{"wkb":"AQ==","srid":null}'],
  ["postgresql", "interval", "P0Y0M0DT0H0M3.685737S", "P0Y0M0DT0H0M3.685738S"],
  ["postgresql", "numeric[]", "[0.10000000000000000001]", "[0.1]"],
])("in %s, the %s %s differs from %s", (dialect, sqlType, ...cells) => {
  expect(meanings(dialect, sqlType, cells)).toBe(2);
});
