import { isUtf8, transcode } from "node:buffer";
import { byMagic } from "./by-magic.js";
import { gunzip } from "./gunzip.js";

const LF = 0x0a;
const CR = 0x0d;

/** A byte order mark, or ASCII beside a zero byte. The latter is valid UTF-8, and would come out as broken records. */
const UTF16_MAGIC = /^(fffe|feff|00(?!00)..|(?!00)..00)$/;

/** The bytes after the text given so far are not UTF-8. */
export class EncodingError extends Error {}

/** The text of UTF-8 bytes, which may be gzipped, with `\n` for every kind of line end. */
export async function* textChunks(input: AsyncIterable<Uint8Array>, name: string): AsyncIterable<string> {
  let rest: Uint8Array = new Uint8Array();
  for await (const chunk of plainBytes(input, name)) {
    const bytes = rest.length === 0 ? chunk : Buffer.concat([rest, chunk]);
    const whole = bytes.subarray(0, wholeLength(bytes));
    rest = Uint8Array.from(bytes.subarray(whole.length));
    if (!isUtf8(whole)) {
      yield decode(soundLines(whole));
      throw new EncodingError("the text is not UTF-8");
    }
    yield decode(whole);
  }
  if (!isUtf8(rest)) throw new EncodingError("the text is not UTF-8, or is cut off in the middle of a character");
  yield decode(rest);
}

async function* plainBytes(input: AsyncIterable<Uint8Array>, name: string): AsyncIterable<Uint8Array> {
  const unpacked = byMagic(input, 2, (magic, bytes) => (magic === "1f8b" ? gunzip(bytes, name) : bytes));
  yield* byMagic(unpacked, 2, (magic, bytes) => {
    if (UTF16_MAGIC.test(magic)) throw new EncodingError("the text is UTF-16, not UTF-8");
    return bytes;
  });
}

/** Three times as fast as `TextDecoder`. */
function decode(utf8: Uint8Array): string {
  return withLineFeeds(transcode(utf8, "utf8", "utf16le").toString("utf16le"));
}

/** Leaves out a last character or CRLF that the next chunk may complete. */
function wholeLength(bytes: Uint8Array): number {
  if (bytes.at(-1) === CR) return bytes.length - 1;
  for (let back = 1; back <= 3; back++) {
    const byte = bytes.at(-back) ?? 0;
    if (byte < 0x80) break;
    if (byte >= 0xc0) return bytes.length - back;
  }
  return bytes.length;
}

/** The lines before the first that is not UTF-8. */
function soundLines(bytes: Uint8Array): Uint8Array {
  let start = 0;
  for (let at = 0; at < bytes.length; at++) {
    if (bytes[at] !== LF && bytes[at] !== CR) continue;
    if (!isUtf8(bytes.subarray(start, at))) break;
    start = at + 1;
  }
  return bytes.subarray(0, start);
}

function withLineFeeds(text: string): string {
  return text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text;
}
