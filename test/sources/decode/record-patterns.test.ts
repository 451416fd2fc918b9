import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { createDecoder } from "../../../src/sources/decode/decoder.js";
import { withParsedImages } from "./records.js";

// A pattern is made from the first record, so that the second can meet it.
vi.mock("../../../src/model/values/learner.js", async (original) =>
  (await import("../../support/quick-learner.js")).withQuickLearner(original),
);

const SAMPLE =
  '{"table":"SHOP.ITEM","op_type":"U","op_ts":"2026-03-01 09:15:02.000001","pos":"0012","xid":"1.2","csn":77,' +
  '"primary_keys":["ID"],"tokens":{"R":"a"},"before":{"ID":7,"A.(":"x","B":null},"after":{"ID":7,"A.(":"y\\n","B":1.50}}';

const PIECES = [
  ...'{}[]",:\\ \t0-.eIUDTé',
  ...["null", "true", "1e5", '"ID":8,', '"B":2,', '"C":3,', "\\u00e9", "\\ud83d", "\\ude00", '\\"', "\\x", "{}", "DDL"],
];

const edit = fc.record({ at: fc.nat(SAMPLE.length), removed: fc.nat(9), added: fc.constantFrom("", ...PIECES) });

function afterSample(text: string) {
  const decoder = createDecoder({ timeZone: "UTC" });
  decoder.decode(SAMPLE, "here");
  return decoder.decode(text, "here");
}

test("a record is decoded alike with and without a pattern, however it differs from the sample", () => {
  let matched = 0;
  const property = fc.property(fc.array(edit, { minLength: 1, maxLength: 2 }), fc.boolean(), (edits, keepsAll) => {
    const text = edits.reduce(
      (sofar, { at, removed, added }) => sofar.slice(0, at) + added + sofar.slice(at + (keepsAll ? 0 : removed)),
      SAMPLE,
    );
    const record = afterSample(text);
    if (typeof record.changes[0]?.after === "string") matched++;
    expect(withParsedImages(record)).toEqual(createDecoder({ timeZone: "UTC" }).decode(text, "here"));
  });
  fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 10_000), unbiased: true });
  expect(matched).toBeGreaterThan(100);
});

test.each([
  ["an insert", '"I"', ',"after":{"ID":1,"B":2}', [undefined, '{"ID":1,"B":2}']],
  ["an insert with an empty before image", '"I"', ',"before":{},"after":{"ID":1}', [undefined, '{"ID":1}']],
  ["a delete with a null after image", '"D"', ',"before":{"ID":1},"after":null', ['{"ID":1}', undefined]],
  ["a truncate, whose images mean nothing", '"T"', ',"after":{"ID":1}', [undefined, undefined]],
])("the pattern of a full update also serves %s", (_, operation, images, texts) => {
  const [change] = afterSample(SAMPLE.replace('"U"', operation).replace(/,"before".*/, `${images}}`)).changes;
  expect([change.before, change.after]).toEqual(texts);
});

test("tables that take turns each keep their pattern", () => {
  const decoder = createDecoder({ timeZone: "UTC" });
  const other = SAMPLE.replace("ITEM", "OTHER").replaceAll('"B"', '"C"');
  const changes = [SAMPLE, other, SAMPLE, other].map((text) => decoder.decode(text, "here").changes[0]);
  expect(changes.map(({ table, after }) => `${table.name} ${typeof after}`)).toEqual([
    "ITEM object",
    "OTHER object",
    "ITEM string",
    "OTHER string",
  ]);
});
