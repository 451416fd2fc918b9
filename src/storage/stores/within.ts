import type { Store } from "../../model/store.js";

/** A store of what another has below a folder. */
export function within(store: Store, folder: string): Store {
  const outer = (path: string): string => (path === "" ? folder : `${folder}/${path}`);
  const inner = (path: string): string => path.slice(folder.length + 1);
  return {
    putIfAbsent: (path, bytes) => store.putIfAbsent(outer(path), bytes),
    put: (path, bytes) => store.put(outer(path), bytes),
    putFile: (path, file) => store.putFile(outer(path), file),
    get: (path) => store.get(outer(path)),
    getRange: (path, start, length) => store.getRange(outer(path), start, length),
    async *list(below) {
      for await (const path of store.list(outer(below))) yield inner(path);
    },
    async *listObjects(below) {
      for await (const object of store.listObjects(outer(below))) yield { ...object, path: inner(object.path) };
    },
    delete: (path) => store.delete(outer(path)),
    locate: (path) => store.locate(outer(path)),
  };
}
