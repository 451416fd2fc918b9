import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { StagemergeError } from "../../../src/model/errors.js";
import type { SourceRecord } from "../../../src/model/source.js";
import { readRecords } from "../../../src/sources/decode/read-records.js";
import { decoder, goldenGate, withParsedImages } from "./records.js";

/** Reads the input in chunks whose sizes go round `sizes`. */
async function read(
  input: string | Buffer,
  sizes = [65_536],
): Promise<{ records: SourceRecord[]; error?: StagemergeError }> {
  const bytes = Buffer.from(input);
  async function* chunks(): AsyncIterable<Uint8Array> {
    for (let at = 0, turn = 0; at < bytes.length; turn++) {
      const size = sizes[turn % sizes.length] as number;
      yield bytes.subarray(at, at + size);
      at += size;
    }
  }
  const records: SourceRecord[] = [];
  try {
    for await (const group of readRecords(chunks(), "in", decoder)) records.push(...group.map(withParsedImages));
    return { records };
  } catch (error) {
    return { records, error: error as StagemergeError };
  }
}

function outcomes(records: SourceRecord[]): unknown[] {
  return records.map(({ changes, fault }) => (fault ? "fault" : (changes[0]?.after?.ID ?? "noise")));
}

const row = (ID: number, V: unknown = 'é😀 "}{\\\n'): object => goldenGate({ after: { ID, V } });
const line = (id: number): string => JSON.stringify(row(id));
const pretty = (record: unknown): string => JSON.stringify(record, null, 2);
const chunkSizes = fc.array(fc.integer({ min: 1, max: 400 }), { minLength: 1, maxLength: 6 });

const FORMS: Record<string, (records: object[]) => string> = {
  lines: (records) => records.map((record) => `${JSON.stringify(record)}\n`).join(""),
  "blank lines and byte order marks": (records) =>
    records.map((record) => `\ufeff${JSON.stringify(record)} `).join("\n\n"),
  "back to back": (records) => records.map((record) => JSON.stringify(record)).join(""),
  array: (records) => JSON.stringify(records),
  "array of lines": (records) => `[\n${records.map((record) => JSON.stringify(record)).join(",\n")}\n]\n`,
  "several arrays": (records) => records.map((record) => `${JSON.stringify([record])}[]`).join("\n"),
  pretty: (records) => records.map(pretty).join("\n"),
  "pretty, back to back": (records) => records.map(pretty).join(""),
  "pretty array": pretty,
  "pretty without indentation": (records) => pretty(records).replace(/^ +/gm, ""),
};

describe("forms", () => {
  test.each(Object.entries(FORMS))("%s, with any line ends, gzip and chunks", async (_, write) => {
    const values = fc.array(fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.string({ unit: "binary" })), { maxLength: 4 });
    const lineEnds = fc.constantFrom("\n", "\r\n", "\r");
    const property = fc.asyncProperty(
      values,
      lineEnds,
      fc.boolean(),
      chunkSizes,
      async (cells, lineEnd, zip, sizes) => {
        const written = cells.map((cell, id) => row(id, cell));
        const text = write(written);
        const saved = text.replaceAll("\n", lineEnd);
        const { records, error } = await read(zip ? gzipSync(saved) : saved, sizes);
        const starts = [...text.matchAll(/\{\s*"table": ?"SHOP/g)];
        expect(error).toBeUndefined();
        expect(outcomes(records)).toEqual(cells.map((_, id) => id));
        expect(records.map((record) => JSON.stringify(JSON.parse(record.text)))).toEqual(
          written.map((record) => JSON.stringify(record)),
        );
        expect(records.map(({ place }) => place)).toEqual(
          starts.map(({ index }) => `in:${text.slice(0, index).split("\n").length}`),
        );
      },
    );
    await fc.assert(property, { numRuns: 40 });
  });

  test("tombstones are noise", async () => {
    expect(outcomes((await read(`null\n${line(1)}\n[null,${line(2)}]null`, [3])).records)).toEqual([
      "noise",
      1,
      "noise",
      2,
      "noise",
    ]);
  });

  test("an endless array gives records as it comes, and is closed when the reader stops", async () => {
    let closed = false;
    async function* endless(): AsyncIterable<Uint8Array> {
      try {
        for (let id = 0; ; id++) yield Buffer.from((id === 0 ? "[" : ",") + line(id));
      } finally {
        closed = true;
      }
    }
    for await (const group of readRecords(endless(), "in", decoder))
      if (outcomes(group.map(withParsedImages)).includes(100)) break;
    expect(closed).toBe(true);
  });

  test("a 50 MB value", async () => {
    const { records } = await read(`${line(1)}\n${JSON.stringify(row(2, "x".repeat(50e6)))}\n${line(3)}`);
    expect(outcomes(records)).toEqual([1, 2, 3]);
    expect(String(records[1]?.changes[0]?.after?.V).length).toBe(50e6);
  }, 60_000);
});

describe("broken records", () => {
  const nested = row(2, [{ ts_ms: 1 }, null, row(99)]);

  test.each([
    [
      "lines",
      JSON.stringify(nested).replace(/,null,\{.*\}\]/, "]"),
      (cut: string) => `${line(1)}\n${cut}\n${line(3)}\n${line(4)}\n`,
    ],
    ["array of lines", line(2), (cut: string) => `[\n${line(1)},\n${cut}\n${line(3)},\n${line(4)}\n]`],
    ["pretty", pretty(nested), (cut: string) => [pretty(row(1)), cut, pretty(row(3)), pretty(row(4))].join("\n")],
    [
      "pretty, back to back",
      pretty(nested),
      (cut: string) => `${pretty(row(1))}{\n  "${cut.slice(5)}${pretty(row(3))}${pretty(row(4))}`,
    ],
  ])("%s: one cut short anywhere is one fault", async (_, whole, write) => {
    for (let length = 1; length < whole.length; length++) {
      const { records } = await read(write(whole.slice(0, length)), [length, 7]);
      expect(outcomes(records), whole.slice(0, length)).toEqual([1, "fault", 3, 4]);
    }
  });

  test.each([JSON.stringify(row(2)), pretty(nested)])(
    "no lost quote or bracket yields a record or noise: %#",
    async (whole) => {
      for (const { index } of whole.matchAll(/(?<!\\)"|[{}[\]](?![{\\])/g)) {
        const damaged = whole.slice(0, index) + whole.slice(index + 1);
        const found = outcomes((await read(`${line(1)}\n${damaged}\n${line(3)}\n`)).records);
        expect(
          found.filter((outcome) => outcome !== "fault"),
          damaged,
        ).toEqual([1, 3]);
        expect(found[1]).toBe("fault");
      }
    },
  );

  test("damage of any kind reads the same in any chunks", async () => {
    const edits = fc.array(fc.tuple(fc.nat(600), fc.nat(30), fc.constantFrom(...'"{}[],:\n\\x', "")), { maxLength: 3 });
    const property = fc.asyncProperty(
      fc.constantFrom(...Object.values(FORMS)),
      edits,
      chunkSizes,
      async (write, cuts, sizes) => {
        const clean = write([1, 2, 3, 4].map((id) => row(id, [{ a: "b" }])));
        const text = cuts.reduce(
          (kept, [at, length, mark]) => kept.slice(0, at) + mark + kept.slice(at + length),
          clean,
        );
        expect(await read(text, sizes)).toEqual(await read(text));
      },
    );
    await fc.assert(property, { numRuns: 500 });
  });

  test.each([
    [`not json\nnor this\n${line(1)}`, ["fault", "fault", 1]],
    [`[${line(1)},{"table":"cut,${line(2)}]`, [1, "fault", 2]],
    [`{"table":"S.T","op_type":"I","after":{"ID":1}},"V":2}}\n${line(2)}`, ["fault", 2]],
    [`{"a":${"[".repeat(100_000)}\n${line(1)}`, ["fault", 1]],
  ])("reading goes on: %#", async (text, expected) => {
    expect(outcomes((await read(text)).records)).toEqual(expected);
  });

  test.each([`${line(1)}\n${line(2).slice(0, 20)}`, `${line(1)}\n${line(2).slice(0, -1)}\n`, `[${line(1)},\n`])(
    "the end is cut off: %#",
    async (text) => {
      const { records } = await read(text);
      expect(outcomes(records)).toEqual([1, "fault"]);
      expect(records[1]).toMatchObject({ place: "in:2", fault: { message: expect.stringContaining("cut off") } });
    },
  );
});

describe("unreadable input", () => {
  const lines = Array.from({ length: 2000 }, (_, id) => `${line(id)}\n`).join("");

  test.each([
    ["cut off", gzipSync(lines).subarray(0, -4)],
    ["damaged", Buffer.concat([gzipSync(lines), Buffer.from(line(1))])],
    ["damaged", Buffer.concat([gzipSync(lines), Buffer.alloc(9), gzipSync(lines)])],
  ])("gzip that is %s fails after its records: %#", async (says, bytes) => {
    const { records, error } = await read(bytes);
    expect(records.length).toBeGreaterThan(says === "cut off" ? 1999 : 1000);
    expect(error).toMatchObject({ kind: "input", message: expect.stringContaining(`in: the gzip data is ${says}`) });
  });

  test("gzip files that were joined", async () => {
    expect(outcomes((await read(Buffer.concat([gzipSync(line(1)), gzipSync(line(2))]), [5])).records)).toEqual([1, 2]);
  });

  test.each([1, 65_536])("Latin-1 fails at its line, in chunks of %i", async (size) => {
    const bytes = Buffer.concat([
      Buffer.from(`${line(1)}\r\n\r\n`),
      Buffer.from(JSON.stringify(row(2, "é")), "latin1"),
    ]);
    const { records, error } = await read(bytes, [size]);
    expect(outcomes(records)).not.toContain(2);
    expect(error?.message).toBe("in:3: the text is not UTF-8");
  });

  test("UTF-16 stops the reading, or is named where it passes for UTF-8", async () => {
    expect((await read(Buffer.from(`\ufeff${line(1)}`, "utf16le"))).error?.message).toBe("in:1: the text is not UTF-8");
    const { records } = await read(Buffer.from('{"a":1}', "utf16le"));
    expect(records.map(({ fault }) => fault?.message.includes("UTF-16"))).toEqual([true, true]);
  });

  test("a record that never ends is refused at the limit", async () => {
    async function* endless(): AsyncIterable<Uint8Array> {
      yield Buffer.from('\n{"after":{"V":"');
      for (const filler = Buffer.alloc(2 ** 20, "x"); ; ) yield filler;
    }
    const first = readRecords(endless(), "in", decoder)[Symbol.asyncIterator]().next();
    await expect(first).rejects.toThrow("in:2: the record is longer than the limit of 256 MiB");
  }, 60_000);
});
