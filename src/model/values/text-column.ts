import { copyBytes, roomForText, TextSlice, textBetween, writeText } from "./text-slice.js";

/** A row takes three numbers: its buffer's place in the list, or NULL, and then its start and its end. */
const ROW_SIZE = 3;
const NULL = -1;

const FIRST_BLOCK = 256;
const LARGEST_BLOCK = 256 << 10;

/** A list of texts that lie in buffers. However long it is, the garbage collector sees only a few objects. */
export class TextColumn {
  length = 0;
  /** The bytes of all its texts. */
  size = 0;
  private readonly buffers: Buffer[] = [];
  private rows: Int32Array;
  /** Where copies go. */
  private block = Buffer.alloc(0);
  private used = 0;
  /** The last row as a string, if it was given as one. */
  private lastAppended: string | undefined = undefined;
  private lastRead = "";

  constructor(expectedLength = 4) {
    this.rows = new Int32Array(Math.max(expectedLength, 1) * ROW_SIZE);
  }

  /** Adds a copy of a text, or NULL. A slice that was not copied would keep all of its buffer in memory. */
  append(text: string | TextSlice | undefined): void {
    if (text === undefined) this.add(NULL, 0, 0);
    else if (typeof text !== "string") {
      const start = this.makeRoom(text.length);
      this.used = text.copyTo(this.block, start);
      this.push(this.block, start, this.used);
    } else {
      if (text === this.lastAppended) this.repeat();
      else {
        const start = this.makeRoom(roomForText(text));
        this.used = writeText(text, this.block, start);
        this.push(this.block, start, this.used);
      }
      this.lastAppended = text;
    }
  }

  /** Adds a text that stays where it is. */
  push(bytes: Buffer, start: number, end: number): void {
    const { buffers } = this;
    if (buffers.length === 0 || buffers[buffers.length - 1] !== bytes) buffers.push(bytes);
    this.add(buffers.length - 1, start, end);
  }

  pushAll(other: TextColumn): void {
    for (let row = 0; row < other.length; row++) {
      const text = other.slice(row);
      if (text) this.push(text.bytes, text.start, text.end);
      else this.append(undefined);
    }
  }

  /** Adds the last row again. */
  repeat(): void {
    const { rows } = this;
    const at = (this.length - 1) * ROW_SIZE;
    this.add(rows[at] as number, rows[at + 1] as number, rows[at + 2] as number);
  }

  /** Undefined for a NULL. */
  slice(row: number): TextSlice | undefined {
    const { rows } = this;
    const at = row * ROW_SIZE;
    if (rows[at] === NULL) return undefined;
    return new TextSlice(this.buffers[rows[at] as number] as Buffer, rows[at + 1], rows[at + 2]);
  }

  /** The bytes of a row's text, or -1 for a NULL. */
  sizeAt(row: number): number {
    const at = row * ROW_SIZE;
    return this.rows[at] === NULL ? -1 : (this.rows[at + 2] as number) - (this.rows[at + 1] as number);
  }

  /** Copies a text that is not NULL, and returns where the copy ends. */
  copyTo(row: number, target: Buffer, at: number): number {
    const { rows } = this;
    const first = row * ROW_SIZE;
    const bytes = this.buffers[rows[first] as number] as Buffer;
    return copyBytes(bytes, rows[first + 1] as number, rows[first + 2] as number, target, at);
  }

  /** Undefined for a NULL. Equal neighbours share one string. */
  text(row: number): string | undefined {
    const slice = this.slice(row);
    if (!slice) return undefined;
    if (!slice.equalsAscii(this.lastRead)) this.lastRead = textBetween(slice.bytes, slice.start, slice.end);
    return this.lastRead;
  }

  private makeRoom(bytes: number): number {
    if (this.used + bytes > this.block.length) {
      const next = Math.min(Math.max(this.block.length * 2, FIRST_BLOCK), LARGEST_BLOCK);
      this.block = Buffer.allocUnsafeSlow(Math.max(next, bytes));
      this.used = 0;
    }
    return this.used;
  }

  private add(buffer: number, start: number, end: number): void {
    const at = this.length++ * ROW_SIZE;
    if (at === this.rows.length) {
      const longer = new Int32Array(at * 4);
      longer.set(this.rows);
      this.rows = longer;
    }
    this.rows[at] = buffer;
    this.rows[at + 1] = start;
    this.rows[at + 2] = end;
    this.size += end - start;
    this.lastAppended = undefined;
  }
}
