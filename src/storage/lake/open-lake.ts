import { lakeFolder } from "../../settings/local-path.js";
import type { Settings } from "../../settings/settings.js";
import { openStore } from "../stores/open-store.js";
import { FolderLake } from "./folder-lake.js";
import type { Lake } from "./lake.js";

/** Opens the folder or the bucket that `lake` names. It sends no request yet. */
export async function openLake(settings: Settings): Promise<Lake> {
  const folder = lakeFolder(settings);
  if (folder !== undefined) return new FolderLake(folder);
  const [{ BucketLake }, { removeAbandonedCaches }] = await Promise.all([
    import("./bucket-lake.js"),
    import("./file-cache.js"),
  ]);
  await removeAbandonedCaches();
  return new BucketLake(await openStore(settings.lake, settings), settings.lakeCache);
}
