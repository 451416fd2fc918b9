import { uncompressSync } from "snappy";

/** Unpacks one snappy block. A block that would grow beyond `maxBytes` is refused before memory is taken for it. */
export function uncompressSnappy(block: Uint8Array, maxBytes = Number.POSITIVE_INFINITY): Buffer {
  // A block begins with its unpacked length, as a varint.
  let length = 0;
  for (const [index, byte] of block.entries()) {
    length += (byte & 127) * 128 ** index;
    if (byte < 128) break;
  }
  if (length > maxBytes) throw new Error("too long");
  return uncompressSync(block, { asBuffer: true }) as Buffer;
}
