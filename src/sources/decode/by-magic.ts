/** Picks a reader by a stream's magic number: `choose` gets the first `length` bytes in hex, and the whole input. */
export async function* byMagic<Item>(
  input: AsyncIterable<Uint8Array>,
  length: number,
  choose: (magic: string, bytes: AsyncIterable<Uint8Array>) => AsyncIterable<Item>,
): AsyncIterable<Item> {
  const chunks = input[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  async function* whole(): AsyncIterable<Uint8Array> {
    yield head;
    for (let next = await chunks.next(); !next.done; next = await chunks.next()) yield next.value;
  }
  try {
    while (head.length < length) {
      const next = await chunks.next();
      if (next.done) break;
      head = Buffer.concat([head, next.value]);
    }
    yield* choose(head.toString("hex", 0, length), whole());
  } finally {
    await chunks.return?.();
  }
}
