import type { Store } from "../../model/store.js";
import { localFolder } from "../../settings/local-path.js";
import { ociSettings } from "../../settings/oci-settings.js";
import type { Settings } from "../../settings/settings.js";
import type { BucketStore } from "./bucket-store.js";
import { FolderStore } from "./folder-store.js";

/** Opens the folder or the bucket that a setting names. */
export async function openStore(url: string, settings: Settings): Promise<Store> {
  const folder = localFolder(url, settings);
  return folder === undefined ? openBucket(url, settings) : new FolderStore(folder);
}

/** Opens an `oci://` or `s3://` URL. A bucket's SDK is loaded only here. */
export async function openBucket(url: string, settings: Settings): Promise<BucketStore> {
  if (url.startsWith("s3://")) return (await import("./s3-store.js")).openS3Store(url);
  return (await import("./oci-store.js")).openOciStore(url, ociSettings(settings));
}
