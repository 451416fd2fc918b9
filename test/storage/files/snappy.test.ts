import { compressSync } from "snappy";
import { expect, test } from "vitest";
import { uncompressSnappy } from "../../../src/storage/files/snappy.js";

test.each([1, 127, 128, 70_000])("a block of %i bytes is unpacked only within the limit", (length) => {
  const bytes = Buffer.alloc(length, 0xff);
  expect(uncompressSnappy(compressSync(bytes), length).equals(bytes)).toBe(true);
  expect(() => uncompressSnappy(compressSync(bytes), length - 1)).toThrow("too long");
});
