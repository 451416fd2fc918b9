import { uncompressSync } from "snappy";

/** Unpacks one snappy block. A block that would grow beyond `maxBytes` is refused before memory is taken for it. */
export function uncompressSnappy(block: Uint8Array, maxBytes = Number.POSITIVE_INFINITY): Buffer {
  // A block begins with its unpacked length: seven bits a byte, lowest first, up to the first byte below 128.
  const header = block.subarray(0, block.findIndex((byte) => byte < 128) + 1);
  const length = header.reduceRight((sum, byte) => sum * 128 + (byte & 127), 0);
  if (length > maxBytes) throw new Error("too long");
  return uncompressSync(block, { asBuffer: true }) as Buffer;
}
