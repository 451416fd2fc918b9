/**
 * Goes on reading up to `count` items while the caller works on earlier ones, so that a server need not wait for it.
 * An error comes only after the items that preceded it.
 */
export async function* readAhead<Item>(items: AsyncIterable<Item>, count: number): AsyncIterable<Item> {
  const iterator = items[Symbol.asyncIterator]();
  const ahead: Promise<IteratorResult<Item>>[] = [];
  let last: Promise<unknown> = Promise.resolve();
  let hasLeft = false;
  try {
    for (;;) {
      while (ahead.length < count) {
        const next = last.then((): Promise<IteratorResult<Item>> | IteratorResult<Item> =>
          hasLeft ? { done: true, value: undefined } : iterator.next(),
        );
        ahead.push(next);
        last = next.catch(() => {});
      }
      const { done, value } = await (ahead.shift() as Promise<IteratorResult<Item>>);
      if (done) return;
      yield value;
    }
  } finally {
    hasLeft = true;
    await iterator.return?.();
  }
}
