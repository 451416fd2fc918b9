import { readFile } from "node:fs/promises";

/** Thrown for bytes that are not UTF-8. No other encoding is tried, and no character is replaced. */
export class EncodingError extends Error {
  /** `linesBefore` counts the lines that precede the bad one, and that the caller has not been given. */
  constructor(readonly linesBefore: number) {
    super("the text is not UTF-8");
  }
}

const STRICT = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Decodes a value or a message, keeping a leading byte order mark. Undefined if it is not UTF-8. */
export function utf8Text(bytes: Uint8Array): string | undefined {
  try {
    return STRICT.decode(bytes);
  } catch {
    return undefined;
  }
}

/** Decodes a file's chunks, dropping its byte order mark. */
export async function* utf8Chunks(input: AsyncIterable<Uint8Array>): AsyncIterable<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const decode = (bytes?: Uint8Array): string => {
    try {
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      throw new EncodingError(linesBeforeError(bytes));
    }
  };
  for await (const bytes of input) yield decode(bytes);
  yield decode();
}

/** Reads a file of settings. A NUL is refused, since UTF-16 without its byte order mark would pass for UTF-8. */
export async function readTextFile(path: string): Promise<string> {
  const bytes = await readFile(path);
  const text = utf8Text(bytes);
  if (text === undefined || text.includes("\0")) throw new EncodingError(linesBeforeError(bytes));
  return text.replace(/^\ufeff/, "");
}

/** Finds the bad line for the message, as the decoder does not report it. A chunk may begin within a character. */
function linesBeforeError(bytes: Uint8Array = new Uint8Array()): number {
  const shown = Buffer.from(bytes.subarray(bytes.findIndex((byte) => byte >> 6 !== 2))).toString();
  return shown.slice(0, Math.max(shown.indexOf("\ufffd"), 0)).split(/\r\n?|\n/).length - 1;
}
