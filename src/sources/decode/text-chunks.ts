import { utf8Chunks } from "../../model/values/text.js";
import { byMagic } from "./by-magic.js";
import { gunzip } from "./gunzip.js";

/** The text of UTF-8 bytes, which may be gzipped, with `\n` for every kind of line end. */
export async function* textChunks(input: AsyncIterable<Uint8Array>, name: string): AsyncIterable<string> {
  const unpacked = byMagic(input, 2, (magic, bytes) => (magic === "1f8b" ? gunzip(bytes, name) : bytes));
  let afterReturn = false;
  for await (const chunk of utf8Chunks(unpacked)) {
    if (chunk === "") continue;
    yield withLineFeeds(afterReturn && chunk.startsWith("\n") ? chunk.slice(1) : chunk);
    afterReturn = chunk.endsWith("\r");
  }
}

export function withLineFeeds(text: string): string {
  return text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text;
}
