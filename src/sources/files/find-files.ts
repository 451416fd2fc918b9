import type { Stats } from "node:fs";
import { open, readdir, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";
import type { InputFile } from "./fingerprints.js";
import { byLog, byNameAndNumber, parseRotatedName } from "./rotated-names.js";

const CHUNK_BYTES = 256 * 1024;

/** The names of files that are not change files, or that their writer has not finished. */
const NOT_CHANGES =
  /^[._]|~$|^thumbs\.db$|^desktop\.ini$|^readme\b|\.(md|ya?ml|prm|props|properties|crc|md5|sha256|tmp|part|active|crdownload)$/i;

interface FoundFiles {
  files: InputFile[];
  /** The files in the folders that were skipped because of their names. */
  skipped: string[];
}

/** The named files, and those in the named folders at any depth but not in `ownFolders`. `-` is standard input. */
export async function findFiles(paths: string[], ownFolders: string[]): Promise<FoundFiles> {
  const found: FoundFiles = { files: [], skipped: [] };
  const visit = async (path: string): Promise<void> => {
    const info = await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
    if (!info.isDirectory()) found.files.push(localFile(path, info));
    else if (!ownFolders.includes(resolve(path))) {
      const names = await readdir(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
      const first = found.files.length;
      for (const name of names.sort(byNameAndNumber)) {
        if (mayHoldChanges(name)) await visit(join(path, name));
        else if (!name.startsWith(".")) found.skipped.push(join(path, name));
      }
      addRotationChecks(resolve(path), found.files.slice(first));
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

export function localFile(path: string, info: Stats): InputFile {
  if (!info.isFile()) return { name: path, location: undefined, open: () => readBytes(path) };
  return {
    name: path,
    location: resolve(path),
    // An inode's number alone is soon used again.
    identity: info.birthtimeMs > 0 ? `${info.ino} ${info.birthtimeMs}` : undefined,
    modified: info.mtimeMs,
    open: () => readBytes(path, info.ino),
  };
}

/**
 * Lets the logs among a folder's listed files tell if they have been rotated since. Their names and contents would then
 * no longer match the listing, so that records without positions could be skipped or read out of order.
 */
export function addRotationChecks(folder: string, listed: InputFile[]): void {
  const logs = byLog(listed.filter(({ location = "" }) => dirname(location) === folder));
  for (const [log, members] of logs) {
    if (!members.some(({ location }) => location === log)) continue;
    const check = async (): Promise<void> => {
      const paths = (await readdir(folder)).filter(mayHoldChanges).map((name) => join(folder, name));
      const siblings = paths.filter((path) => parseRotatedName(path).log === log);
      const now = await Promise.all(siblings.map(async (path) => localFile(path, await stat(path))));
      if (identitiesOf(now) !== identitiesOf(members)) throw new Replaced("it was rotated while it was read");
    };
    for (const file of members)
      file.checkNotRotated = () => check().catch((error) => Promise.reject(unreadable(file.name, error)));
  }
}

function identitiesOf(files: InputFile[]): string {
  return files
    .flatMap(({ location, identity }) => (location ? `${location} ${identity}` : []))
    .sort()
    .join();
}

/** With `inode`, a file that has been moved away counts as gone, even if another has taken its name. */
export async function* readBytes(
  path: string,
  inode?: number,
  start?: number,
  end = Number.POSITIVE_INFINITY,
): AsyncIterable<Uint8Array> {
  const handle = await open(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
  try {
    if (inode !== undefined && (await handle.stat()).ino !== inode)
      throw new Replaced("another file has taken its name since it was listed");
    if ((start ?? 0) < end) yield* handle.createReadStream({ highWaterMark: CHUNK_BYTES, start, end: end - 1 });
  } catch (error) {
    throw unreadable(path, error);
  } finally {
    await handle.close();
  }
}

/** Whether a file was moved, removed or replaced between being listed and being read. */
export function hasVanished(error: unknown): boolean {
  const cause = error instanceof StagemergeError ? error.cause : error;
  return cause instanceof Replaced || codeOf(cause) === "ENOENT";
}

class Replaced extends Error {}

export function unreadable(path: string, cause: unknown): StagemergeError {
  const reason = codeOf(cause) === "ENOENT" ? "there is no such file or folder" : messageOf(cause);
  return new StagemergeError("input", `Cannot read ${path}: ${reason}`, {
    fix: cause instanceof Replaced ? "Run again." : "Check the path and its permissions.",
    cause,
  });
}
