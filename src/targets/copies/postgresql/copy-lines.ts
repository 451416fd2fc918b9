const [TAB, NEWLINE, SPACE, BACKSLASH, LAST_ASCII] = [0x09, 0x0a, 0x20, 0x5c, 0x7f];
const ESCAPES: Record<string, string> = { "\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r" };

/** Up to this length, a loop copies a text faster than a call into Node does. */
const LONGEST_PLAIN = 100;

/** Collects lines in the text format of COPY, as bytes. Each field is followed by a tab, until the line ends. */
export class CopyLines {
  private bytes = Buffer.allocUnsafe(2 ** 16);
  private length = 0;

  /** Adds a short text that needs no escape. For any other it adds nothing, and returns false. */
  addPlain(text: string): boolean {
    const count = text.length;
    if (count > LONGEST_PLAIN) return false;
    const bytes = this.withRoom(count + 1);
    let at = this.length;
    for (let index = 0; index < count; index++) {
      const code = text.charCodeAt(index);
      if (code < SPACE || code > LAST_ASCII || code === BACKSLASH) return false;
      bytes[at++] = code;
    }
    bytes[at++] = TAB;
    this.length = at;
    return true;
  }

  add(text: string): void {
    const escaped = text.replace(/[\\\t\n\r]/g, (special) => ESCAPES[special] as string);
    const bytes = this.withRoom(Buffer.byteLength(escaped) + 1);
    this.length += bytes.write(escaped, this.length);
    bytes[this.length++] = TAB;
  }

  addNull(): void {
    const bytes = this.withRoom(3);
    bytes[this.length++] = BACKSLASH;
    bytes[this.length++] = 0x4e; // N
    bytes[this.length++] = TAB;
  }

  endLine(): void {
    this.bytes[this.length - 1] = NEWLINE;
  }

  /** Hands over the lines that have been added since the last call. */
  take(): Buffer {
    const lines = Buffer.from(this.bytes.subarray(0, this.length));
    this.length = 0;
    return lines;
  }

  private withRoom(count: number): Buffer {
    if (this.length + count > this.bytes.length) this.bytes = Buffer.concat([this.bytes], 2 * (this.length + count));
    return this.bytes;
  }
}
