import { existsSync } from "node:fs";
import { join } from "node:path";
import { StagemergeError } from "../../model/errors.js";
import type { Store } from "../../model/store.js";

const MANIFESTS = "manifests";

/**
 * Keeps a worker from taking a stage that has been moved or unmounted for a new one. Once there have been manifests,
 * their absence is an outage, in which every call fails and nothing is written. `folder` is that of a local stage, which
 * is looked at before each call. A bucket is judged by the listings that the worker makes anyway.
 */
export function refusingVanished(store: Store, folder: string | undefined): Store {
  let hasManifests = false;
  let isGone = false;

  async function* manifests(): AsyncIterable<string> {
    // The first manifest may be committed while this listing is under way.
    let isMissed = hasManifests;
    for await (const path of store.list(MANIFESTS)) {
      [hasManifests, isGone, isMissed] = [true, false, false];
      yield path;
    }
    if (!isMissed) return;
    isGone = true;
    throw new StagemergeError("transient", `${folder ?? store.locate("")} is gone, or has lost its manifests`, {
      fix: "Put it back or mount it again, and the worker goes on. If it is lost for good, restart the worker, which then takes over the tables as they are.",
    });
  }

  async function check(): Promise<void> {
    const isInDoubt = isGone || (hasManifests && folder !== undefined && !existsSync(join(folder, MANIFESTS)));
    if (isInDoubt) for await (const _ of manifests()) return;
  }

  async function* checked<Item>(items: AsyncIterable<Item>): AsyncIterable<Item> {
    await check();
    yield* items;
  }

  return {
    async putIfAbsent(path, bytes) {
      await check();
      const isWritten = await store.putIfAbsent(path, bytes);
      hasManifests ||= path.startsWith(`${MANIFESTS}/`);
      return isWritten;
    },
    put: (path, bytes) => check().then(() => store.put(path, bytes)),
    putFile: (path, file) => check().then(() => store.putFile(path, file)),
    get: (path) => check().then(() => store.get(path)),
    getRange: (path, start, length) => check().then(() => store.getRange(path, start, length)),
    list: (path) => (path === MANIFESTS ? manifests() : checked(store.list(path))),
    listObjects: (path) => checked(store.listObjects(path)),
    delete: (path) => check().then(() => store.delete(path)),
    locate: (path) => store.locate(path),
  };
}
