import { StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";

export function putJson(store: Store, path: string, value: unknown): Promise<boolean> {
  return store.putIfAbsent(path, Buffer.from(`${JSON.stringify(value)}\n`));
}

export async function getJson<T>(store: Store, path: string): Promise<T | undefined> {
  const bytes = await store.get(path);
  try {
    return bytes && (JSON.parse(bytes.toString()) as T);
  } catch (cause) {
    throw new StagemergeError("damaged", `${store.locate(path)} is damaged: it is not JSON`, {
      fix: "Restore that file from a backup or an earlier object version.",
      cause,
    });
  }
}

/** Every object below `folder`, in the order of their paths. */
export async function* listJson<T>(store: Store, folder: string): AsyncIterable<{ path: string; value: T }> {
  for await (const path of store.list(folder)) {
    const value = await getJson<T>(store, path);
    if (value !== undefined) yield { path, value };
  }
}

/** Pads a number for use in a path, so that listings are in numeric order. */
export function sortable(number: number): string {
  return String(number).padStart(12, "0");
}
