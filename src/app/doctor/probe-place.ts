import { existsSync } from "node:fs";
import { rm, rmdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { attemptId } from "../../model/digest.js";
import type { Store } from "../../model/store.js";
import { localFolder } from "../../settings/local-path.js";
import type { Settings } from "../../settings/settings.js";
import { openStore } from "../../storage/stores/open-store.js";

/** A store of the doctor's own inside a stage or a lake, so that it touches nothing that a worker may be using. */
export interface ProbePlace {
  store: Store;
  /** Removes the folders that probing has made on a local disk. Objects are for their writer to delete. */
  tidy(): Promise<void>;
}

export async function openProbePlace(url: string, settings: Settings): Promise<ProbePlace> {
  const name = `doctor-${attemptId()}`;
  const folder = localFolder(url, settings);
  if (folder === undefined) return { store: await openStore(`${url}/${name}`, settings), tidy: async () => {} };

  const missing: string[] = [];
  for (let path = folder; !existsSync(path) && path !== dirname(path); path = dirname(path)) missing.push(path);
  return {
    store: await openStore(join(folder, name), settings),
    async tidy() {
      // These fail where nothing could be made, or where a worker has since put files.
      await rm(join(folder, name), { recursive: true }).catch(() => {});
      for (const path of missing) await rmdir(path).catch(() => {});
    },
  };
}
