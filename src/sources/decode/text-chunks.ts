import { checkedChunks } from "../../model/values/text.js";
import { byMagic } from "./by-magic.js";
import { gunzip } from "./gunzip.js";

const LINE_FEED = 0x0a;
const RETURN = 0x0d;

/** The checked bytes of UTF-8 text, which may be gzipped, with `\n` for every kind of line end. */
export async function* textChunks(input: AsyncIterable<Uint8Array>, name: string): AsyncIterable<Buffer> {
  const unpacked = byMagic(input, 2, (magic, bytes) => (magic === "1f8b" ? gunzip(bytes, name) : bytes));
  let afterReturn = false;
  for await (const chunk of checkedChunks(unpacked)) {
    if (chunk.length === 0) continue;
    yield withLineFeeds(afterReturn && chunk[0] === LINE_FEED ? chunk.subarray(1) : chunk);
    afterReturn = chunk.at(-1) === RETURN;
  }
}

export function withLineFeeds(bytes: Buffer): Buffer {
  return bytes.includes(RETURN) ? Buffer.from(bytes.toString("latin1").replace(/\r\n?/g, "\n"), "latin1") : bytes;
}
