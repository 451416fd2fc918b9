import pLimit from "p-limit";
import { allEnded } from "../../model/all-ended.js";
import type { Store } from "../../model/store.js";

const DELETES_AT_ONCE = 16;

/** Reads a listing to its end. */
export async function listed<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Deletes objects in no certain order, several at a time, since a bucket takes tens of milliseconds for one. */
export async function deleteAll(store: Store, paths: Iterable<string>): Promise<void> {
  const limit = pLimit(DELETES_AT_ONCE);
  await allEnded(Array.from(paths, (path) => limit(() => store.delete(path))));
}
