import type { Store } from "../../model/store.js";
import { localFolder } from "../../settings/local-path.js";
import { ociSettings } from "../../settings/oci-settings.js";
import type { Settings } from "../../settings/settings.js";
import { FolderStore } from "./folder-store.js";

/** Opens the folder or the bucket that a setting names. A bucket's SDK is loaded only here. */
export async function openStore(url: string, settings: Settings): Promise<Store> {
  const folder = localFolder(url, settings);
  if (folder !== undefined) return new FolderStore(folder);
  return (await import("./oci-store.js")).openOciStore(url, ociSettings(settings));
}
