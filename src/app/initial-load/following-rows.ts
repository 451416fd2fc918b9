import type { FollowingRows } from "../../model/change.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import { TextColumn } from "../../model/values/text-column.js";
import { roomForText, writeText } from "../../model/values/text-slice.js";
import type { Value } from "../../model/values/value.js";
import type { SourceColumn, SourceRow } from "../../sources/database/source-rows.js";

const BLOCK_BYTES = 256 << 10;
const [SPACE, QUOTE, BACKSLASH, LAST_ASCII] = [0x20, 0x22, 0x5c, 0x7f];

/** Up to this many characters, a loop is quicker than a call into the runtime. */
const SHORT_TEXT = 48;

/** Spells the rows of an initial load as JSON images, straight into blocks of bytes. */
export class FollowingRowsWriter {
  /** Each column's name, with the punctuation around it. */
  private readonly labels: string[];
  private block = Buffer.alloc(0);
  /** Where the open text begins and ends in the block. */
  private start = 0;
  private end = 0;

  constructor(columns: SourceColumn[]) {
    this.labels = columns.map(({ name }, index) => `${index === 0 ? "{" : ","}${JSON.stringify(name)}:`);
  }

  add({ values, place }: SourceRow, { images, places }: FollowingRows): void {
    const { labels } = this;
    for (let index = 0; index < labels.length; index++) {
      this.write(labels[index] as string);
      this.writeValue(values[index] ?? null);
    }
    this.write("}");
    this.closeInto(images);
    this.write(place);
    this.closeInto(places);
  }

  private closeInto(column: TextColumn): void {
    column.push(this.block, this.start, this.end);
    this.start = this.end;
  }

  private writeValue(value: Value): void {
    if (typeof value !== "string" || !this.writeQuoted(value)) this.write(stringifyExact(value));
  }

  /** Writes nothing, and returns false, unless the text is short ASCII that needs no escape. */
  private writeQuoted(text: string): boolean {
    if (text.length > SHORT_TEXT) return false;
    this.makeRoom(text.length + 2);
    const { block, end } = this;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code < SPACE || code === QUOTE || code === BACKSLASH || code > LAST_ASCII) return false;
      block[end + 1 + at] = code;
    }
    block[end] = block[end + 1 + text.length] = QUOTE;
    this.end += text.length + 2;
    return true;
  }

  private write(text: string): void {
    this.makeRoom(roomForText(text));
    this.end = writeText(text, this.block, this.end);
  }

  /** The open text moves to the new block, since a text must lie in one. */
  private makeRoom(bytes: number): void {
    if (this.end + bytes <= this.block.length) return;
    const open = this.block.subarray(this.start, this.end);
    this.block = Buffer.allocUnsafe(Math.max(BLOCK_BYTES, 2 * open.length + bytes));
    [this.start, this.end] = [0, open.copy(this.block)];
  }
}

export function noFollowingRows(): FollowingRows {
  return { images: new TextColumn(), places: new TextColumn() };
}
