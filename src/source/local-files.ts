import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { codeOf, messageOf, StagemergeError } from "../core/errors.js";
import type { InputFile } from "./loaded-files.js";

const CHUNK_BYTES = 256 * 1024;

/** What lies beside change files, and files that their writer has not finished. */
const NOT_CHANGES =
  /^[._]|~$|^thumbs\.db$|^desktop\.ini$|^readme\b|\.(md|ya?ml|prm|props|properties|crc|md5|sha256|tmp|part|active|crdownload)$/i;

/** With 9 before 10, which matters where records have no positions. */
export const byNameAndNumber = new Intl.Collator("en", { numeric: true }).compare;

export interface FoundFiles {
  files: InputFile[];
  /** Files in the folders that were not taken for change files. */
  passedOver: string[];
}

/** The named files, and those in the named folders at any depth but not in `ownFolders`. `-` is standard input. */
export async function findFiles(paths: string[], ownFolders: string[]): Promise<FoundFiles> {
  const found: FoundFiles = { files: [], passedOver: [] };
  const visit = async (path: string): Promise<void> => {
    const info = await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
    if (!info.isDirectory()) found.files.push(localFile(path, info.isFile()));
    else if (!ownFolders.includes(resolve(path))) {
      const names = await readdir(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
      for (const name of names.sort(byNameAndNumber)) {
        if (mayHoldChanges(name)) await visit(join(path, name));
        else if (!name.startsWith(".")) found.passedOver.push(join(path, name));
      }
    }
  };
  for (const path of paths) {
    if (path === "-") found.files.push({ name: "stdin", location: undefined, open: () => process.stdin });
    else await visit(path);
  }
  return found;
}

export function mayHoldChanges(name: string): boolean {
  return !NOT_CHANGES.test(name);
}

export function localFile(path: string, canBeReadTwice = true): InputFile {
  return {
    name: path,
    location: canBeReadTwice ? resolve(path) : undefined,
    open: () => readBytes(path),
  };
}

export async function* readBytes(path: string, start?: number): AsyncIterable<Uint8Array> {
  try {
    yield* createReadStream(path, { highWaterMark: CHUNK_BYTES, start });
  } catch (error) {
    throw unreadable(path, error);
  }
}

export function unreadable(path: string, cause: unknown): StagemergeError {
  const reason = codeOf(cause) === "ENOENT" ? "there is no such file or folder" : messageOf(cause);
  return new StagemergeError("input", `Cannot read ${path}: ${reason}`, {
    fix: "Check the path and its permissions.",
    cause,
  });
}
