import fc from "fast-check";
import { expect, test } from "vitest";
import { parsedImage } from "../../src/model/change.js";
import { stringifyExact, valueAt } from "../../src/model/values/exact-json.js";
import { JsonScanner, JsonSyntaxError, RefusedJsonError, ROOT } from "../../src/model/values/json-scanner.js";
import { editImage, type ImageEdit, ScannedImage } from "../../src/sources/decode/scanned-image.js";

const runs = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 4000) };

/** Few names, of lengths around that of a word, so that the scanner often expects one and meets a similar one. */
const names = fc.constantFrom("", "a", "ab", "abc", "abd", "abcd", "abcde", "abcdefgh", "abcdefgX", 'q"', "é", "😀");
const texts = fc.string({ unit: fc.constantFrom(...'ab "\\/\n\0\x1f\x7fé😀\u2028'), maxLength: 11 });
const scalars = fc.oneof(texts, fc.integer(), fc.double({ noNaN: true }), fc.constantFrom(true, false, null));
const { value: values, object: objects } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, scalars, fc.array(tie("value"), { maxLength: 3 }), tie("object")),
  object: fc.dictionary(names, tie("value"), { maxKeys: 5, noNullPrototype: true }),
}));
const documents = fc
  .tuple(fc.oneof(objects, values), fc.constantFrom("", "", " ", "\t"))
  .map(([value, indent]) => JSON.stringify(value, undefined, indent));

const marks = fc.constantFrom(...'"{}[],:\\ \n\0\x1f-+.eE019uantf', "", "\\u", "\\ud83d", "\\ude00", "\u00a0");
const damage = fc.array(fc.tuple(fc.nat(), fc.nat(2), marks), { maxLength: 2 });

function outcomeOf(parse: () => unknown): unknown {
  try {
    return { value: parse() };
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    return error instanceof RefusedJsonError ? "has a name twice" : "is not JSON";
  }
}

test("it takes what JSON.parse takes, with the same values, whatever it has scanned before", () => {
  const scanner = new JsonScanner();
  const seen = { valid: 0, broken: 0 };
  const property = fc.property(documents, damage, (clean, edits) => {
    const characters = [...clean];
    for (const [at, length, mark] of edits) characters.splice(at % (characters.length + 1), length, mark);
    const text = characters.join("");
    const outcome = outcomeOf(() => {
      scanner.scanWhole(Buffer.from(text));
      return JSON.parse(stringifyExact(valueAt(scanner, ROOT)));
    });
    fc.pre(outcome !== "has a name twice");
    expect(outcome).toEqual(outcomeOf(() => JSON.parse(text)));
    seen[outcome === "is not JSON" ? "broken" : "valid"]++;
  });
  fc.assert(property, runs);
  expect(Math.min(seen.valid, seen.broken)).toBeGreaterThan(runs.numRuns / 5);
});

test("an object that is cut short fails at the end of the text, so that a reader waits for more", () => {
  const scanner = new JsonScanner();
  const property = fc.property(objects, fc.nat(), (object, at) => {
    const whole = Buffer.from(JSON.stringify(object));
    const start = whole.subarray(0, 1 + (at % (whole.length - 1)));
    expect(() => scanner.scan(start, 0)).toThrow(new JsonSyntaxError(start.length));
    expect(scanner.scan(whole, 0)).toBe(whole.length);
  });
  fc.assert(property, runs);
});

test("an image that is edited as bytes equals one that is parsed and then edited", () => {
  const scanner = new JsonScanner();
  const property = fc.property(objects, fc.array(names), fc.array(names), (object, dropped, replaced) => {
    fc.pre(Object.keys(object).length > 0);
    const edit: ImageEdit = {
      concerns: (name) => dropped.includes(name) || replaced.includes(name),
      apply: (name, value) => (dropped.includes(name) ? undefined : replaced.includes(name) ? `é"${name}` : value),
    };
    scanner.scanWhole(Buffer.from(JSON.stringify(object)));
    const scanned = new ScannedImage(scanner, ROOT);
    const [asBytes, asValues] = [editImage(scanned, edit), editImage(scanned.parse(), edit)];
    expect(asBytes && stringifyExact(parsedImage(asBytes))).toBe(asValues && stringifyExact(asValues));
  });
  fc.assert(property, runs);
});
