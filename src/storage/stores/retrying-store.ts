import type { RetryPolicy } from "../../model/retry.js";
import type { Store } from "../../model/store.js";

/** Wraps a store to retry its calls after `transient` errors. Each is safe to repeat, so its callers need not know. */
export function retryingStore(store: Store, withRetry: RetryPolicy): Store {
  return {
    putIfAbsent: (path, bytes) => withRetry(() => store.putIfAbsent(path, bytes)),
    get: (path) => withRetry(() => store.get(path)),
    delete: (path) => withRetry(() => store.delete(path)),
    locate: (path) => store.locate(path),
    async *list(folder) {
      let paths: AsyncIterator<string> | undefined;
      let last = "";
      const next = async (): Promise<IteratorResult<string>> => {
        paths ??= store.list(folder)[Symbol.asyncIterator]();
        return paths.next().catch((error: unknown) => {
          // A listing that has failed starts over.
          paths = undefined;
          throw error;
        });
      };
      for (let step = await withRetry(next); !step.done; step = await withRetry(next)) {
        if (step.value <= last) continue;
        last = step.value;
        yield last;
      }
    },
  };
}
