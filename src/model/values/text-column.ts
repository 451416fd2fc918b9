import { TextSlice, textBetween } from "./text-slice.js";

/** A row takes three numbers: its buffer's place in the list, or NULL, and then its start and its end. */
const ROW_SIZE = 3;
const NULL = -1;

/** A list of texts that stay in their buffers. However long it is, the garbage collector sees only a few objects. */
export class TextColumn {
  length = 0;
  /** The bytes of all its texts. */
  size = 0;
  private readonly buffers: Buffer[] = [];
  private rows: Int32Array;
  private lastText = "";

  constructor(expectedLength = 64) {
    this.rows = new Int32Array(Math.max(expectedLength, 1) * ROW_SIZE);
  }

  static of(texts: Iterable<TextSlice>): TextColumn {
    const column = new TextColumn();
    for (const { bytes, start, end } of texts) column.push(bytes, start, end);
    return column;
  }

  push(bytes: Buffer, start: number, end: number): void {
    const { buffers } = this;
    if (buffers.length === 0 || buffers[buffers.length - 1] !== bytes) buffers.push(bytes);
    this.add(buffers.length - 1, start, end);
    this.size += end - start;
  }

  pushNull(): void {
    this.add(NULL, 0, 0);
  }

  /** Undefined for a NULL. */
  slice(row: number): TextSlice | undefined {
    const { rows } = this;
    const at = row * ROW_SIZE;
    if (rows[at] === NULL) return undefined;
    return new TextSlice(this.buffers[rows[at] as number] as Buffer, rows[at + 1], rows[at + 2]);
  }

  /** Undefined for a NULL. Equal neighbours share one string. */
  text(row: number): string | undefined {
    const slice = this.slice(row);
    if (!slice) return undefined;
    if (!slice.isAscii(this.lastText)) this.lastText = textBetween(slice.bytes, slice.start, slice.end);
    return this.lastText;
  }

  *[Symbol.iterator](): Iterator<TextSlice | undefined> {
    for (let row = 0; row < this.length; row++) yield this.slice(row);
  }

  private add(buffer: number, start: number, end: number): void {
    const at = this.length++ * ROW_SIZE;
    if (at === this.rows.length) {
      const longer = new Int32Array(at * 2);
      longer.set(this.rows);
      this.rows = longer;
    }
    this.rows[at] = buffer;
    this.rows[at + 1] = start;
    this.rows[at + 2] = end;
  }
}
