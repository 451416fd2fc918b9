import fc from "fast-check";
import { expect, test } from "vitest";
import { cellOf } from "../../../src/model/raw-cell.js";
import { smallUnscaled, toUnscaled } from "../../../src/model/values/decimal.js";
import { parseExact } from "../../../src/model/values/exact-json.js";
import { JsonScanner, ROOT } from "../../../src/model/values/json-scanner.js";
import { TextSlice } from "../../../src/model/values/text-slice.js";
import { formatTimestamp } from "../../../src/model/values/time.js";
import { microsIn } from "../../../src/model/values/time-bytes.js";
import { CellReader } from "../../../src/pipeline/schema/cell-reader.js";
import { PlainValues } from "../../../src/pipeline/schema/plain-values.js";
import type { SchemaColumn } from "../../../src/pipeline/schema/schema.js";

const runs = { seed: 1, numRuns: Number(process.env.RUNS ?? 3000) };
const matching = (pattern: RegExp) => fc.stringMatching(pattern, { size: "max" });
const quoted = (texts: fc.Arbitrary<string>) => texts.map((text) => JSON.stringify(text));

const numbers = fc.oneof(
  matching(/^-?(0|[1-9][09]{0,3})(\.[05]{1,4})?$/),
  matching(/^-?[19][0-9]{0,19}(\.[0-9]{1,12})?(e-?[0-2])?$/),
  quoted(matching(/^[-+]?[015.]{0,5}$/)),
);
const times = quoted(
  matching(
    /^(0000|0001|2023|2024|9999)-(02|04|12|13)-(00|01|28|29|30|31)([T :](00|23|24):(00|59|60):(00|59|60)(\.[0-9]{0,6}[01]{0,3})?Z?)?$/,
  ),
);
const counts = matching(/^-?(0|900719925474099[0-9]|[1-9][0-9]{0,18})$/);
const texts = fc.oneof(quoted(fc.string({ unit: "grapheme" })), fc.constantFrom('"\\u00e9\\/"', '"null"', '"\\""'));
const any = fc.oneof(numbers, texts, fc.constantFrom("null", "true", "false", "[1]"));

test.each<[Partial<SchemaColumn>, fc.Arbitrary<string>, string?]>([
  [{ type: "string", origin: "unknown" }, any],
  [{ type: "bigint", origin: "inferred", digits: { whole: 0, fraction: 0 } }, numbers],
  ...["tinyint", "int", "bigint", "decimal(4,2)", "decimal(3,3)", "double"].map((type) => [{ type }, numbers]),
  [{ type: "decimal(38,10)", origin: "table" }, numbers],
  [{ type: "string" }, texts],
  [{ type: "boolean" }, any],
  [{ type: "date" }, times],
  [{ type: "timestamp" }, times],
  [{ type: "timestamp" }, times, "Europe/Berlin"],
  [{ type: "timestamp", reading: "micros" }, counts],
  [{ type: "timestamp", reading: "millis" }, counts],
  [{ type: "timestamp", reading: "micros" }, fc.oneof(counts, times), "Europe/Berlin"],
])("a plain value of a column %j is what the reader gives, and changes nothing", (start, values, zone = "UTC") => {
  let matched = 0;
  const property = fc.property(fc.array(values, { maxLength: 4 }), fc.array(values), (earlier, later) => {
    const column = { id: 0, name: "V", source: "V", origin: "declared", ...structuredClone(start) } as SchemaColumn;
    const reader = new CellReader(zone);
    for (const json of earlier) reader.read(column, parseExact(json));
    const scanner = new JsonScanner();
    for (const json of later) {
      const known = structuredClone(column);
      scanner.scanWhole(Buffer.from(json));
      const plain = json === "null" ? undefined : new PlainValues(column, zone).read(scanner, ROOT);
      const cell = reader.read(column, parseExact(json));
      if (plain === undefined) continue;
      matched++;
      expect([cellOf(plain), column]).toEqual([cell, known]);
    }
  });
  fc.assert(property, { ...runs, numRuns: runs.numRuns / 3 });
  expect(matched).toBeGreaterThan(20);
});

test("a time as a number is exact, or is not given", () => {
  const property = fc.property(fc.bigInt(-12_000_000_000_000_000n, 12_000_000_000_000_000n), (micros) => {
    const cell = formatTimestamp(micros);
    const small = microsIn(new TextSlice(Buffer.from(cell)), false);
    if (small !== undefined || (cell > "1700" && cell < "2251")) expect(BigInt(small)).toBe(micros);
  });
  fc.assert(property, { ...runs, unbiased: true });
});

test("an unscaled decimal as a number is exact, or is not given", () => {
  const plain = matching(/^-?(900719925474099[0-9]|[1-9][0-9]{0,17})(\.[0-9]{0,2}[1-9])?$/);
  const property = fc.property(plain, fc.nat(8), (text, spare) => {
    const scale = (text.split(".")[1]?.length ?? 0) + spare;
    const exact = Number(toUnscaled(text, scale));
    expect(smallUnscaled(new TextSlice(Buffer.from(text)), scale)).toBe(
      Number.isSafeInteger(exact) ? exact : undefined,
    );
  });
  fc.assert(property, runs);
});
