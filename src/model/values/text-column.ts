import { equalsAscii, roomForText, TextSlice, textBetween, writeText, writeWord } from "./text-slice.js";

/** A row takes three numbers: its buffer's place in the list, counted from 1, and then its start and its end. */
const ROW_SIZE = 3;
const NULL = 0;

const LENGTH_BYTES = 4;
const FIRST_BLOCK = 256;
const LARGEST_BLOCK = 256 << 10;

/**
 * Appended texts, each after its length, which is how a page of Parquet has them. The bytes before `start` are free,
 * so that a writer can finish the page where it lies.
 */
export interface TextBlock {
  bytes: Buffer;
  start: number;
  end: number;
  firstRow: number;
}

export const NO_BLOCK: TextBlock = { bytes: Buffer.alloc(0), start: 0, end: 0, firstRow: 0 };
const NO_ROWS = new Int32Array(0);

/** A list of texts that lie in buffers. However long it is, the garbage collector sees only a few objects. */
export class TextColumn {
  length = 0;
  /** The bytes of all its texts. */
  size = 0;
  readonly blocks: TextBlock[] = [];
  private readonly buffers: Buffer[] = [];
  /** It ends with the last row that is not NULL, or later. */
  private rows = NO_ROWS;
  private block = NO_BLOCK;
  private lastRead = "";

  constructor(private readonly expectedLength = 4) {}

  /** Adds a copy of a text, or NULL. A slice that was not copied would keep all of its buffer in memory. */
  append(text: string | TextSlice | undefined): void {
    if (text === undefined) this.length++;
    else if (typeof text === "string") {
      const start = this.makeRoom(roomForText(text));
      this.close(start, writeText(text, this.block.bytes, start));
    } else {
      const start = this.makeRoom(text.length);
      this.close(start, text.copyTo(this.block.bytes, start));
    }
  }

  /** Adds a text that stays where it is, and so is in none of the `blocks`. */
  push(bytes: Buffer, start: number, end: number): void {
    const { buffers } = this;
    if (buffers.length === 0 || buffers[buffers.length - 1] !== bytes) buffers.push(bytes);
    const at = this.length++ * ROW_SIZE;
    if (at >= this.rows.length) this.grow();
    const { rows } = this;
    rows[at] = buffers.length;
    rows[at + 1] = start;
    rows[at + 2] = end;
    this.size += end - start;
  }

  has(row: number): boolean {
    return row * ROW_SIZE < this.rows.length && this.rows[row * ROW_SIZE] !== NULL;
  }

  /** Undefined for a NULL. */
  slice(row: number): TextSlice | undefined {
    if (!this.has(row)) return undefined;
    const { rows } = this;
    const at = row * ROW_SIZE;
    return new TextSlice(this.buffers[(rows[at] as number) - 1] as Buffer, rows[at + 1], rows[at + 2]);
  }

  /** Undefined for a NULL. Equal neighbours share one string. */
  text(row: number): string | undefined {
    if (!this.has(row)) return undefined;
    const { rows } = this;
    const bytes = this.buffers[(rows[row * ROW_SIZE] as number) - 1] as Buffer;
    const start = rows[row * ROW_SIZE + 1] as number;
    const end = rows[row * ROW_SIZE + 2] as number;
    if (!equalsAscii(bytes, start, end, this.lastRead)) this.lastRead = textBetween(bytes, start, end);
    return this.lastRead;
  }

  /** Returns where the text is to begin. */
  private makeRoom(bytes: number): number {
    const needed = LENGTH_BYTES + bytes;
    if (this.block.end + needed > this.block.bytes.length) this.addBlock(needed);
    return this.block.end + LENGTH_BYTES;
  }

  private addBlock(needed: number): void {
    const usual = Math.min(Math.max(this.block.bytes.length * 2, FIRST_BLOCK), LARGEST_BLOCK);
    // This leaves a bit for each text that can fit, and a few bytes more.
    const start = 16 + Math.ceil(usual / LENGTH_BYTES / 8);
    const bytes = Buffer.allocUnsafeSlow(start + Math.max(usual, needed));
    this.block = { bytes, start, end: start, firstRow: this.blocks.length === 0 ? 0 : this.length };
    this.blocks.push(this.block);
  }

  private close(start: number, end: number): void {
    writeWord(end - start, this.block.bytes, start - LENGTH_BYTES);
    this.block.end = end;
    this.push(this.block.bytes, start, end);
  }

  private grow(): void {
    const longer = new Int32Array(Math.max(this.length * 2, this.expectedLength) * ROW_SIZE);
    longer.set(this.rows);
    this.rows = longer;
  }
}
