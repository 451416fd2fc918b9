import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, StagemergeError } from "../model/errors.js";
import { usesEngine } from "./engine-choice.js";
import type { Settings } from "./settings.js";

/** Matches a URL's scheme, also in `dbfs:/x` and `jdbc:hive2://x`. A single letter is a Windows drive. */
const SCHEME = /^\s*([a-z][\w+.:-]+?):[/\\]/i;

/** Resolves a path or a `file:` URL. Any other URL is refused with `fix`, so it cannot become a folder's name. */
export function localPath(written: string, base: string, fix: string): string {
  if (/^file:/i.test(written)) {
    try {
      return resolve(fileURLToPath(written));
    } catch (cause) {
      throw new StagemergeError("config", `A file: URL names no path on this machine: ${messageOf(cause)}`, { fix });
    }
  }
  const scheme = SCHEME.exec(written)?.[1];
  if (scheme === undefined) return resolve(base, written);
  // The rest of the URL may hold a secret.
  throw new StagemergeError("config", `${scheme}:// is not a kind of store that stagemerge can use here`, { fix });
}

/** The folder that a setting names; undefined if it names a bucket. */
export function localFolder(url: string, { folder }: Settings): string | undefined {
  if (/^(oci|s3):\/\//.test(url)) return undefined;
  return localPath(url, folder, "Give a folder, oci://bucket@namespace/prefix or s3://bucket/prefix.");
}

/** Where the embedded engine keeps its tables; undefined for a bucket. A lake that no table uses may have any name. */
export function lakeFolder(settings: Settings): string | undefined {
  try {
    return localFolder(settings.lake, settings);
  } catch (error) {
    if (usesEngine(settings, "embedded")) throw error;
    return resolve(settings.folder, settings.lake);
  }
}
