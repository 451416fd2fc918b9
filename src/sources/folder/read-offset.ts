import type { ListedFile } from "./folder.js";

const LINE_FEED = 0x0a;
const OPENING_BRACE = 0x7b;
const WITNESS_BYTES = 1024;

/** The end of the last whole line that was read from a file, so that a growing file is not read from its start. */
export class Bookmark {
  /** Whether the latest reading has been given all the bytes. */
  atEnd = false;
  /** Whether the bytes so far end with a line end. */
  endsLine = true;
  private offset = 0;
  private lines = 0;
  /** Gzip and arrays can only be read from their start. */
  private isPlainRecords: boolean | undefined;
  /** The bytes just before `offset`, by which a file that was written anew is told from one that has grown. */
  private witness = Buffer.alloc(0);
  private afterOffset: Uint8Array[] = [];

  /** Empty lines stand for the lines read before, so that records keep their line numbers. */
  async *readOn(file: ListedFile): AsyncIterable<Uint8Array> {
    [this.atEnd, this.afterOffset] = [false, []];
    yield Buffer.alloc(this.lines, LINE_FEED);
    for await (const chunk of file.growth?.openAt(this.offset) ?? file.open()) {
      this.pass(chunk);
      yield chunk;
    }
    this.atEnd = true;
  }

  /** Whether all before the bookmark, and nothing after it, was delivered, given the text that was kept back. */
  isBetweenRecords(keptBack = ""): boolean {
    return this.isPlainRecords === true && Buffer.concat(this.afterOffset).toString().trim() === keptBack;
  }

  async stillFits({ growth }: ListedFile): Promise<boolean> {
    for await (const chunk of growth?.openAt(this.offset - this.witness.length) ?? [])
      return this.witness.equals(chunk.subarray(0, this.witness.length));
    return false;
  }

  private pass(chunk: Uint8Array): void {
    this.endsLine = chunk.at(-1) === LINE_FEED;
    this.isPlainRecords ??= chunk[0] === OPENING_BRACE;
    if (!this.isPlainRecords) return;
    const end = chunk.lastIndexOf(LINE_FEED) + 1;
    if (end > 0) {
      const passed = Buffer.concat([...this.afterOffset.splice(0), chunk.subarray(0, end)]);
      for (let at = passed.indexOf(LINE_FEED); at >= 0; at = passed.indexOf(LINE_FEED, at + 1)) this.lines++;
      this.offset += passed.length;
      this.witness = Buffer.from(passed.subarray(-WITNESS_BYTES));
    }
    this.afterOffset.push(Uint8Array.from(chunk.subarray(end)));
  }
}
