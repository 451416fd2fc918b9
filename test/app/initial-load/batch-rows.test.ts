import fc from "fast-check";
import { expect, test } from "vitest";
import { BatchRows } from "../../../src/app/initial-load/batch-rows.js";
import { stringifyExact } from "../../../src/model/values/exact-json.js";
import { TextSlice } from "../../../src/model/values/text-slice.js";
import { ExactNumber } from "../../../src/model/values/value.js";
import { ChangeColumns } from "../../../src/pipeline/stage/change-columns.js";
import { loadedChanges } from "../../../src/pipeline/stage/loaded-changes.js";
import { valueSegments } from "../../../src/sources/segments/value-segments.js";
import { withSharedDatabase } from "../../../src/storage/duckdb/shared-database.js";

test("values of any kind come back from a batch's columns as the images that they would have made", async () => {
  const texts = fc.tuple(fc.string({ unit: fc.constantFrom(...'a1"\\\n\0\ufeffé😀') }), fc.constantFrom(1, 9, 30_000));
  const usual = fc.oneof(
    texts.map(([text, times]) => text.repeat(times)),
    fc.constantFrom(null, "NaN", "null"),
  );
  const odd = fc.constantFrom(true, -1.5, new ExactNumber("1.50"), "\ud83d", [1, "a"]);
  const values = fc.oneof({ arbitrary: usual, weight: 8 }, { arbitrary: odd, weight: 1 });
  const columns = [
    { name: "A", type: "string" },
    { name: 'é"', type: "number" },
  ] as const;

  const property = fc.asyncProperty(fc.array(fc.tuple(values, values), { minLength: 1 }), async (pairs) => {
    const rows = pairs.map((pair, at) => ({ place: `7.csv:${at * 7}`, values: pair }));
    const [batch, standIns] = [new BatchRows([...columns], 1000), new ChangeColumns(1)];
    for (const segment of valueSegments([...columns], rows, 700)) {
      batch.add(segment);
      standIns.append({
        operation: "insert",
        rank: "0",
        place: segment.place,
        after: TextSlice.ofJson('{"A":0,"é\\"":1}'),
      });
    }
    const encoded = await batch.encode();
    const changes = (await loadedChanges(standIns, encoded, Buffer.from(encoded.bytes))).all();
    expect(changes.map(({ place, after }) => [place, String(after)])).toEqual(
      rows.map(({ place, values: [a, b] }) => [place, stringifyExact({ A: a, 'é"': b })]),
    );
  });
  await withSharedDatabase(() => fc.assert(property, { seed: 1, numSegments: 100 }));
});
