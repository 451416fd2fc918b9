import { compress } from "snappy";
import type { RawCell } from "../../model/raw-cell.js";
import { NO_BLOCK, type TextColumn } from "../../model/values/text-column.js";
import { type Encoding, roomFor } from "./parquet-values.js";

/** A data page of version 1: which rows are NULL, and then the other values. */
export interface Page {
  rowCount: number;
  /** The page's size before compression. */
  size: number;
  compressed: Buffer;
}

const PAGE_BYTES = 256 << 10;
const PAGE_ROWS = 8192;

/** Gathers one column's cells into pages. Full ones are compressed on other threads while the next are filled. */
export class PageWriter {
  private readonly pages: Promise<Page>[] = [];
  private readonly defined = Buffer.allocUnsafe(PAGE_ROWS / 8).fill(0);
  private values = Buffer.allocUnsafe(1024);
  private length = 0;
  private rowCount = 0;

  constructor(private readonly encoding: Encoding) {}

  add(cell: RawCell | undefined): void {
    if (cell !== undefined && cell !== null) {
      const needed = this.length + roomFor(cell);
      if (needed > this.values.length) this.grow(needed);
      this.length = this.encoding.write(cell, this.values, this.length);
      setBit(this.defined, this.rowCount);
    }
    if (++this.rowCount === PAGE_ROWS || this.length >= PAGE_BYTES) this.closePage();
  }

  /** The pages of the cells since the last call. */
  take(): Promise<Page[]> {
    if (this.rowCount > 0) this.closePage();
    return Promise.all(this.pages.splice(0));
  }

  private grow(needed: number): void {
    const larger = Buffer.allocUnsafe(Math.max(needed, this.values.length * 2));
    this.values.copy(larger, 0, 0, this.length);
    this.values = larger;
  }

  private closePage(): void {
    const { rowCount } = this;
    const values = this.values.subarray(0, this.length);
    const defined = this.defined.subarray(0, Math.ceil(rowCount / 8));
    const isBits = this.encoding.element.type === "BOOLEAN";
    const page = Buffer.concat([levelsHeader(defined.length), defined, isBits ? asBits(values) : values]);
    this.pages.push(compressed(page, rowCount));
    defined.fill(0);
    this.length = this.rowCount = 0;
  }
}

/** Makes a page of each of a column's blocks. Its values are not copied, unless there are too many NULLs among them. */
export function textPages(column: TextColumn): Promise<Page[]> {
  const blocks = column.blocks.length > 0 ? column.blocks : [NO_BLOCK];
  return Promise.all(
    blocks.map(({ bytes, start, end, firstRow }, index) => {
      const rowCount = (blocks[index + 1]?.firstRow ?? column.length) - firstRow;
      const defined = Buffer.alloc(Math.ceil(rowCount / 8));
      for (let row = 0; row < rowCount && end > start; row++) if (column.has(firstRow + row)) setBit(defined, row);
      const levels = Buffer.concat([levelsHeader(defined.length), defined]);
      if (levels.length > start) return compressed(Buffer.concat([levels, bytes.subarray(start, end)]), rowCount);
      levels.copy(bytes, start - levels.length);
      return compressed(bytes.subarray(start - levels.length, end), rowCount);
    }),
  );
}

async function compressed(page: Buffer, rowCount: number): Promise<Page> {
  return { rowCount, size: page.length, compressed: await compress(page) };
}

/** The length of the definition levels, and the varint that opens their one bit-packed run. */
function levelsHeader(runBytes: number): Buffer {
  const header = [0, 0, 0, 0];
  for (let rest = runBytes * 2 + 1; rest > 0; rest >>>= 7) header.push((rest & 0x7f) | (rest > 0x7f ? 0x80 : 0));
  const bytes = Buffer.from(header);
  bytes.writeUInt32LE(header.length - 4 + runBytes);
  return bytes;
}

function asBits(flags: Buffer): Buffer {
  const bits = Buffer.alloc(Math.ceil(flags.length / 8));
  for (let index = 0; index < flags.length; index++) if (flags[index]) setBit(bits, index);
  return bits;
}

function setBit(bits: Buffer, index: number): void {
  (bits[index >>> 3] as number) |= 1 << (index & 7);
}
