import { compress } from "snappy";
import type { RawCell } from "../../model/raw-cell.js";
import type { TextColumn } from "../../model/values/text-column.js";
import { type Encoding, roomFor, writeWord } from "./parquet-values.js";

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

  /** Does what `add` would for each of these rows of a `string` column, without a slice for each. */
  addTexts(column: TextColumn, start: number, end: number): void {
    for (let row = start; row < end; row++) {
      const size = column.sizeAt(row);
      if (size >= 0) {
        if (this.length + 4 + size > this.values.length) this.grow(this.length + 4 + size);
        this.length = column.copyTo(row, this.values, writeWord(size, this.values, this.length));
        setBit(this.defined, this.rowCount);
      }
      if (++this.rowCount === PAGE_ROWS || this.length >= PAGE_BYTES) this.closePage();
    }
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
    const size = page.length;
    this.pages.push(compress(page).then((compressed) => ({ rowCount, size, compressed })));
    defined.fill(0);
    this.length = this.rowCount = 0;
  }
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
