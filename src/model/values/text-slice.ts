const LONE_SURROGATE = /\p{Surrogate}/gu;

/** Up to this many bytes, a loop is quicker than a call into the runtime. */
const SHORT_COPY = 40;

/** UTF-8 text that stays in the buffer where it lies, so that passing it on costs no decoding and no copy. */
export class TextSlice {
  constructor(
    readonly bytes: Buffer,
    readonly start = 0,
    readonly end = bytes.length,
  ) {}

  /** UTF-8 cannot hold half of a character, so that becomes a JSON escape instead of being lost. */
  static ofJson(json: string): TextSlice {
    const escaped = json.isWellFormed()
      ? json
      : json.replace(LONE_SURROGATE, (half) => JSON.stringify(half).slice(1, -1));
    return new TextSlice(Buffer.from(escaped));
  }

  /** In bytes. */
  get length(): number {
    return this.end - this.start;
  }

  /** The same bytes as a buffer of their own length. They are not copied. */
  view(): Uint8Array {
    return new Uint8Array(this.bytes.buffer, this.bytes.byteOffset + this.start, this.end - this.start);
  }

  /** Whether these are the bytes of `text`, and that is ASCII. */
  isAscii(text: string): boolean {
    const { bytes, start } = this;
    if (text.length !== this.length) return false;
    // Times and positions differ at their ends.
    for (let at = text.length - 1; at >= 0; at--) {
      const code = text.charCodeAt(at);
      if (code > 0x7f || bytes[start + at] !== code) return false;
    }
    return true;
  }

  includes(text: string): boolean {
    return this.bytes.subarray(this.start, this.end).includes(text);
  }

  /** Returns where the copy ends. */
  copyTo(target: Buffer, at: number): number {
    const { bytes, start, end } = this;
    if (end - start > SHORT_COPY) target.set(this.view(), at);
    else for (let from = start, to = at; from < end; ) target[to++] = bytes[from++] as number;
    return at + end - start;
  }

  toString(): string {
    return textBetween(this.bytes, this.start, this.end);
  }
}

/** `Buffer.toString` without its handling of arguments, which takes longer than decoding a short text. */
export function textBetween(bytes: Buffer, start: number, end: number): string {
  return (bytes as Buffer & { utf8Slice(start: number, end: number): string }).utf8Slice(start, end);
}

const FIRST_BLOCK = 1 << 10;
const LARGEST_BLOCK = 256 << 10;

/** Packs copies of slices into blocks. A slice keeps its whole buffer in memory, so one that is kept long is copied. */
export class TextPool {
  private block = Buffer.alloc(0);
  private used = 0;

  copy(text: TextSlice): TextSlice {
    if (text.length > LARGEST_BLOCK / 4) return new TextSlice(Buffer.from(text.view()));
    if (this.used + text.length > this.block.length) {
      const next = Math.min(Math.max(this.block.length * 2, FIRST_BLOCK), LARGEST_BLOCK);
      this.block = Buffer.allocUnsafeSlow(Math.max(next, text.length));
      this.used = 0;
    }
    const start = this.used;
    this.used = text.copyTo(this.block, start);
    return new TextSlice(this.block, start, this.used);
  }
}
