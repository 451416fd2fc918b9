import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseExact, stringifyExact } from "../../src/model/values/exact-json.js";
import { MAX_DEPTH, RefusedJsonError } from "../../src/model/values/json-scanner.js";
import { ExactNumber, type Value } from "../../src/model/values/value.js";

/** JSON as tokens, beside the value that it must give. */
interface Sample {
  tokens: string[];
  value: Value;
}

const number = fc
  .oneof(
    fc.stringMatching(/^-?(0|[1-9]\d{0,19})(\.0{0,7}\d{1,18})?([eE][+-]?\d{1,3})?$/),
    fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
    fc.nat(99).map(String),
  )
  .map(
    (text): Sample => ({ tokens: [text], value: String(Number(text)) === text ? Number(text) : new ExactNumber(text) }),
  );
const text = fc.string({ unit: fc.constantFrom(...'a1"\\/:,{}[]. \n\0é😀'), maxLength: 6 });
const name = fc.oneof(text, fc.constantFrom("__proto__", "constructor", "toJSON", "text", "0", "7"));
const literal = fc
  .oneof(text, fc.boolean(), fc.constant(null))
  .map((value): Sample => ({ tokens: [JSON.stringify(value)], value }));

function listed(open: string, parts: string[][], close: string): string[] {
  return [open, ...parts.flatMap((part, index) => (index === 0 ? part : [",", ...part])), close];
}

function objectOf(members: [string, Sample][]): Sample {
  const parts = members.map(([key, { tokens }]) => [JSON.stringify(key), ":", ...tokens]);
  return {
    tokens: listed("{", parts, "}"),
    value: Object.fromEntries(members.map(([key, { value }]) => [key, value])),
  };
}

function arrayOf(items: Sample[]): Sample {
  return {
    tokens: listed(
      "[",
      items.map(({ tokens }) => tokens),
      "]",
    ),
    value: items.map(({ value }) => value),
  };
}

const { sample, members } = fc.letrec<{ sample: Sample; members: [string, Sample][] }>((tie) => ({
  sample: fc.oneof(
    { maxDepth: 3 },
    number,
    literal,
    fc.array(tie("sample"), { maxLength: 4 }).map(arrayOf),
    tie("members").map(objectOf),
  ),
  members: fc.uniqueArray(fc.tuple(name, tie("sample")), { selector: ([key]) => key, maxLength: 5 }),
}));

/** Compares without `toEqual`, which gives members called `constructor` a meaning of their own. */
function spelled(value: Value): unknown {
  if (value instanceof ExactNumber) return `exact ${value.text}`;
  if (typeof value !== "object" || value === null) return [value];
  return {
    isArray: Array.isArray(value),
    members: Object.entries(value).map(([key, member]) => [key, spelled(member)]),
  };
}

describe("exact JSON", () => {
  test("any JSON keeps its values and its numbers' text, in and out", () => {
    const property = fc.property(sample, fc.constantFrom("", " ", "\r\n\t"), ({ tokens, value }, space) => {
      expect(spelled(parseExact(space + tokens.join(space) + space))).toEqual(spelled(value));
      expect(spelled(parseExact(stringifyExact(value)))).toEqual(spelled(value));
    });
    fc.assert(property, { numRuns: 2000 });
  });

  test("a repeated name is refused wherever it is", () => {
    const property = fc.property(members, name, sample, sample, fc.nat(5), (others, key, first, second, at) => {
      const { tokens } = objectOf([...others.toSpliced(at, 0, [key, first]), [key, second]]);
      expect(() => parseExact(`[${tokens.join("")},1.0]`)).toThrow(RefusedJsonError);
    });
    fc.assert(property, { numRuns: 1000 });
    expect(() => parseExact('{"a":1,"\\u0061":2}')).toThrow('"a" occurs twice');
  });

  test.each([
    '{"a":10.50,"b":10.5,"c":[-0,1E+60,9007199254740993,0.0000001,1e400]}',
    '{"__proto__":1.0,"\\u0000":"1.0"}',
  ])("%s prints back", (json) => {
    expect(stringifyExact(parseExact(json))).toBe(json);
  });

  test.each(["", "{", "01", "1.", '{"a":1}x', "[1,]"])("%j is not JSON", (json) => {
    expect(() => parseExact(json)).toThrow(SyntaxError);
  });

  test.each(["a", "1"])(
    "a 50 MB string with escapes, in a member called %s",
    (key) => {
      const json = `{"${key}":"${'a \\"line\\" of text\\n'.repeat(2_500_000)}","n":1.50}`;
      expect(stringifyExact(parseExact(json)) === json).toBe(true);
    },
    60_000,
  );

  test("nesting has a limit", () => {
    const nested = (depth: number): string => "[".repeat(depth) + "]".repeat(depth);
    expect(stringifyExact(parseExact(nested(MAX_DEPTH)))).toBe(nested(MAX_DEPTH));
    expect(() => parseExact(nested(100_000))).toThrow(RefusedJsonError);
    expect(() => parseExact(`{"1":${nested(100_000)}}`)).toThrow(RefusedJsonError);
  });
});
