import type { Patience } from "../core/patience.js";
import type { Store } from "./store.js";

/** A store whose calls outlast `transient` faults. Each is safe to repeat, so its callers need not know. */
export function patientStore(store: Store, patiently: Patience): Store {
  return {
    putIfAbsent: (path, bytes) => patiently(() => store.putIfAbsent(path, bytes)),
    get: (path) => patiently(() => store.get(path)),
    delete: (path) => patiently(() => store.delete(path)),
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
      for (let step = await patiently(next); !step.done; step = await patiently(next)) {
        if (step.value <= last) continue;
        last = step.value;
        yield last;
      }
    },
  };
}
