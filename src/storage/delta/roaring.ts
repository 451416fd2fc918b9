// The bytes of a deletion vector: Delta's magic number, then a 64-bit Roaring bitmap in the portable format of
// https://github.com/RoaringBitmap/RoaringFormatSpec. It stores each block of 65,536 rows in a "container", which is a
// sorted array, plain bits, or runs. All numbers are little-endian.
import { countBits, RowSet } from "./row-set.js";

const MAGIC = 1681511377;
const COOKIE_WITHOUT_RUNS = 12346;
const COOKIE_WITH_RUNS = 12347;

const BLOCK_ROWS = 65_536;
const BLOCK_BYTES = BLOCK_ROWS / 8;
/** A container with more rows than this is stored as bits. */
const MAX_ARRAY_ROWS = 4096;
/** A bitmap with runs has no table of offsets if it has fewer containers than this. */
const MIN_CONTAINERS_WITH_OFFSETS = 4;

/** The magic number, the count of 32-bit bitmaps in eight bytes, and the upper half of the first one's values. */
const PREFIX_BYTES = 16;

export function encodeRoaring(rows: RowSet): Buffer {
  const blocks: { key: number; count: number; container: Buffer }[] = [];
  for (let key = 0; key * BLOCK_BYTES < rows.bits.length; key++) {
    const bits = rows.bits.subarray(key * BLOCK_BYTES, (key + 1) * BLOCK_BYTES);
    const count = countBits(bits);
    if (count === 0) continue;
    const container = count > MAX_ARRAY_ROWS ? Buffer.concat([bits], BLOCK_BYTES) : arrayContainer(bits, count);
    blocks.push({ key, count, container });
  }

  const header = Buffer.alloc(PREFIX_BYTES + 8 + 8 * blocks.length);
  header.writeUInt32LE(MAGIC, 0);
  header.writeBigUInt64LE(1n, 4);
  let at = header.writeUInt32LE(COOKIE_WITHOUT_RUNS, PREFIX_BYTES);
  at = header.writeUInt32LE(blocks.length, at);
  for (const { key, count } of blocks) at = header.writeUInt16LE(count - 1, header.writeUInt16LE(key, at));
  let offset = header.length - PREFIX_BYTES;
  for (const { container } of blocks) {
    at = header.writeUInt32LE(offset, at);
    offset += container.length;
  }
  return Buffer.concat([header, ...blocks.map(({ container }) => container)]);
}

export function decodeRoaring(bytes: Buffer): RowSet {
  if (bytes.readUInt32LE(0) !== MAGIC) throw new Error("it is not in Delta's portable format");
  const rows = new RowSet();
  const bitmaps = bytes.readBigUInt64LE(4);
  if (bitmaps === 0n) return rows;
  if (bitmaps > 1n || bytes.readUInt32LE(12) !== 0) throw new Error("it has row numbers of more than 32 bits");

  const { containers, runFlags, descriptions, start } = readHeader(bytes);
  let at = start;
  for (let index = 0; index < containers; index++) {
    const firstRow = bytes.readUInt16LE(descriptions + 4 * index) * BLOCK_ROWS;
    const count = bytes.readUInt16LE(descriptions + 4 * index + 2) + 1;
    if (((runFlags[index >> 3] ?? 0) >> (index & 7)) & 1) {
      const end = at + 2 + 4 * bytes.readUInt16LE(at);
      for (at += 2; at < end; at += 4) {
        const first = firstRow + bytes.readUInt16LE(at);
        const last = first + bytes.readUInt16LE(at + 2);
        for (let row = first; row <= last; row++) rows.add(row);
      }
    } else if (count > MAX_ARRAY_ROWS) {
      rows.setBits(firstRow, bytes.subarray(at, at + BLOCK_BYTES));
      at += BLOCK_BYTES;
    } else {
      for (const end = at + 2 * count; at < end; at += 2) rows.add(firstRow + bytes.readUInt16LE(at));
    }
  }
  return rows;
}

interface Header {
  containers: number;
  /** One bit for each container, which is set if it holds runs. */
  runFlags: Uint8Array;
  /** Where the containers' keys and counts begin. */
  descriptions: number;
  /** Where the first container begins. */
  start: number;
}

function readHeader(bytes: Buffer): Header {
  const afterCookie = PREFIX_BYTES + 4;
  if (bytes.readUInt32LE(PREFIX_BYTES) === COOKIE_WITHOUT_RUNS) {
    const containers = bytes.readUInt32LE(afterCookie);
    const descriptions = afterCookie + 4;
    return { containers, runFlags: new Uint8Array(), descriptions, start: descriptions + 8 * containers };
  }
  if (bytes.readUInt16LE(PREFIX_BYTES) !== COOKIE_WITH_RUNS) throw new Error("it is not a Roaring bitmap");
  const containers = bytes.readUInt16LE(PREFIX_BYTES + 2) + 1;
  const descriptions = afterCookie + Math.ceil(containers / 8);
  const start = descriptions + (containers < MIN_CONTAINERS_WITH_OFFSETS ? 4 : 8) * containers;
  return { containers, runFlags: bytes.subarray(afterCookie, descriptions), descriptions, start };
}

function arrayContainer(bits: Buffer, count: number): Buffer {
  const container = Buffer.alloc(2 * count);
  for (let index = 0, at = 0; index < bits.length; index++) {
    for (let rest = bits[index] as number; rest !== 0; rest &= rest - 1) {
      const lowestBit = 31 - Math.clz32(rest & -rest);
      at = container.writeUInt16LE(8 * index + lowestBit, at);
    }
  }
  return container;
}
