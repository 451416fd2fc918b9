import type { RetryPolicy } from "../../model/retry.js";
import type { Store } from "../../model/store.js";

/** Wraps a store to retry its calls after `transient` errors. Each is safe to repeat, so its callers need not know. */
export function retryingStore(store: Store, withRetry: RetryPolicy): Store {
  async function* retried<Item>(list: () => AsyncIterable<Item>, pathOf: (item: Item) => string): AsyncIterable<Item> {
    let items: AsyncIterator<Item> | undefined;
    // Not just the last path, which would skip objects on a server whose pages are not quite in order.
    const given = new Set<string>();
    const next = async (): Promise<IteratorResult<Item>> => {
      items ??= list()[Symbol.asyncIterator]();
      return items.next().catch((error: unknown) => {
        // A listing that has failed starts over.
        items = undefined;
        throw error;
      });
    };
    for (let step = await withRetry(next); !step.done; step = await withRetry(next)) {
      if (given.has(pathOf(step.value))) continue;
      given.add(pathOf(step.value));
      yield step.value;
    }
  }
  return {
    putIfAbsent: (path, bytes) => withRetry(() => store.putIfAbsent(path, bytes)),
    put: (path, bytes) => withRetry(() => store.put(path, bytes)),
    putFile: (path, file) => withRetry(() => store.putFile(path, file)),
    get: (path) => withRetry(() => store.get(path)),
    getRange: (path, start, length) => withRetry(() => store.getRange(path, start, length)),
    list: (folder) => retried(() => store.list(folder), String),
    listObjects: (folder) =>
      retried(
        () => store.listObjects(folder),
        ({ path }) => path,
      ),
    delete: (path) => withRetry(() => store.delete(path)),
    locate: (path) => store.locate(path),
  };
}
