const LONE_SURROGATE = /\p{Surrogate}/gu;

/** Up to this many bytes, a loop is quicker than a call into the runtime. */
const SHORT_COPY = 32;
const LARGE_TEXT = 1 << 14;

/** What `Buffer`'s own methods call once they have handled their arguments, which takes longer than a short text does. */
interface NodeBuffer extends Buffer {
  utf8Slice(start: number, end: number): string;
  utf8Write(text: string, at: number, most: number): number;
}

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

  /** A slice keeps its whole buffer in memory, and its copy does not. */
  copy(): TextSlice {
    return new TextSlice(Buffer.from(this.view()));
  }

  equalsAscii(text: string): boolean {
    return equalsAscii(this.bytes, this.start, this.end, text);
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

/** `writeInt32LE` without its checks. */
export function writeWord(value: number, bytes: Buffer, at: number): number {
  bytes[at] = value;
  bytes[at + 1] = value >> 8;
  bytes[at + 2] = value >> 16;
  bytes[at + 3] = value >> 24;
  return at + 4;
}

/** Whether these are the bytes of `text`, and that is ASCII. */
export function equalsAscii(bytes: Buffer, start: number, end: number, text: string): boolean {
  if (text.length !== end - start) return false;
  // Times and positions differ at their ends.
  for (let at = text.length - 1; at >= 0; at--) {
    const code = text.charCodeAt(at);
    if (code > 0x7f || bytes[start + at] !== code) return false;
  }
  return true;
}

/** The bytes must be valid UTF-8. */
export function textBetween(bytes: Buffer, start: number, end: number): string {
  if (end - start === 1) return String.fromCharCode(bytes[start] as number);
  return (bytes as NodeBuffer).utf8Slice(start, end);
}

/** Enough bytes for a text. Three for each UTF-16 unit always suffice, but are too many for a large value. */
export function roomForText(text: string): number {
  return text.length < LARGE_TEXT ? text.length * 3 : Buffer.byteLength(text);
}

/** Writes a text as UTF-8, and returns where it ends. `bytes` must have `roomForText(text)` free. */
export function writeText(text: string, bytes: Buffer, at: number): number {
  if (text.length > SHORT_COPY) return at + (bytes as NodeBuffer).utf8Write(text, at, bytes.length - at);
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > 0x7f) return at + bytes.write(text, at);
    bytes[at + index] = code;
  }
  return at + text.length;
}
