import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, StagemergeError } from "../core/errors.js";

/** Also `dbfs:/x` and `jdbc:hive2://x`. A single letter is a Windows drive. */
const SCHEME = /^\s*([a-z][\w+.:-]+?):[/\\]/i;

/** The path that a setting or a `file:` URL names. Any other URL is refused with `fix`, lest it become a folder's name. */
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
