import { compressionsAlgorithms } from "@platformatic/kafka";
import { decompress } from "fzstd";
import { uncompressSnappy } from "../../storage/files/snappy.js";

const FRAMED_SNAPPY = Buffer.from("\x82SNAPPY\0", "latin1");
const FRAME_HEADER_BYTES = 16;

/** Fills the client's gaps: Node has zstd only from version 22 on, and Java's producers send snappy in frames. */
export function completeCodecs(): void {
  Object.assign(compressionsAlgorithms.snappy, { decompressSync: uncompressFramedSnappy });
  if (compressionsAlgorithms.zstd.available) return;
  Object.assign(compressionsAlgorithms.zstd, { decompressSync: (data: Buffer) => Buffer.from(decompress(data)) });
}

function uncompressFramedSnappy(data: Buffer): Buffer {
  if (!data.subarray(0, FRAMED_SNAPPY.length).equals(FRAMED_SNAPPY)) return uncompressSnappy(data);
  const parts: Buffer[] = [];
  for (let start = FRAME_HEADER_BYTES; start < data.length; ) {
    const end = start + 4 + data.readUInt32BE(start);
    parts.push(uncompressSnappy(data.subarray(start + 4, end)));
    start = end;
  }
  return Buffer.concat(parts);
}
