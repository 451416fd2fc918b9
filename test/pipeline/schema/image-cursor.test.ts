import fc from "fast-check";
import { expect, test } from "vitest";
import { parseExact, stringifyExact } from "../../../src/model/values/exact-json.js";
import { ImageCursor } from "../../../src/pipeline/schema/image-cursor.js";

const name = fc.oneof(fc.constantFrom("ID", "I", 'a"b', "\\", "__proto__", "7"), fc.string({ unit: "binary" }));
const value = fc.oneof(fc.jsonValue(), fc.constantFrom('"}', ",", "\\"), fc.string({ unit: "binary" }));

test("a staged image gives its columns back, whatever the image before it had", () => {
  const cursor = new ImageCursor();
  const property = fc.property(fc.dictionary(name, value), (row) => {
    const image = parseExact(JSON.stringify(row));
    const read = [];
    for (cursor.open(stringifyExact(image)); cursor.next(); ) read.push([cursor.name, stringifyExact(cursor.value)]);
    expect(read).toEqual(Object.entries(image).map(([column, cell]) => [column, stringifyExact(cell)]));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
